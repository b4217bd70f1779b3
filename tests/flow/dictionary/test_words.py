import numpy as np
import pytest

from ridgeflow.flow.dictionary import Dictionary
from ridgeflow.flow.dictionary import words as words_module
from ridgeflow.flow.dictionary.build import DEFAULT_PATCH_SIZES
from ridgeflow.flow.dictionary.words import FORMAT_KEY, WordSet, load_default_dictionary
from ridgeflow.types.errors import FormatError

RANDOM = np.random.default_rng(0)
SMALL = Dictionary(
    {n: WordSet(RANDOM.integers(0, 64, (4, n, n), np.uint8), np.arange(1, 5, dtype="u4")) for n in (3, 7)}
)


@pytest.fixture
def path(tmp_path):
    SMALL.save(tmp_path / "own.dictionary")
    return tmp_path / "own.dictionary"


def list_contents(dictionary):
    return {size: (words.levels.tolist(), words.counts.tolist()) for size, words in dictionary.words.items()}


def rewrite_file(path, **changes):
    with np.load(path) as file:
        arrays = dict(file) | changes
    with path.open("wb") as file:
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


def test_a_saved_dictionary_loads_unchanged(path):
    assert list_contents(Dictionary.load(path)) == list_contents(SMALL)


def test_the_shipped_dictionary_has_every_size():
    assert load_default_dictionary().sizes == list(DEFAULT_PATCH_SIZES)


def test_the_shipped_dictionary_has_about_the_word_count_of_the_paper():
    assert len(load_default_dictionary().words[10].counts) == pytest.approx(23_000, rel=0.15)


def test_corruption_anywhere_is_refused_or_harmless(path):
    data = path.read_bytes()
    for at in range(0, len(data), 3):
        path.write_bytes(data[:at] + bytes([data[at] ^ (1 << at % 8)]) + data[at + 1 :])
        try:
            assert list_contents(Dictionary.load(path)) == list_contents(SMALL)
        except FormatError as error:
            assert path.name in str(error)


@pytest.mark.parametrize("length", [0, 3, 400, -1])
def test_a_truncated_file_is_refused(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(FormatError, match="corrupt" if length else "the file is empty"):
        Dictionary.load(path)


@pytest.mark.parametrize(
    "changes",
    [
        {FORMAT_KEY: None},
        {FORMAT_KEY: np.array([1])},
        {FORMAT_KEY: np.array(1)},
        {"steps_3": np.zeros((4, 3, 4), np.uint8)},
        {"steps_3": np.zeros((4, 5, 5), np.uint8)},
        {"steps_3": np.zeros((4, 3, 3))},
        {"steps_3": np.zeros(4, np.uint8)},
        {"counts_3": np.zeros(4, np.uint32)},
        {"counts_3": np.array([None] * 4)},
    ],
)
def test_foreign_arrays_are_refused(path, changes):
    rewrite_file(path, **changes)
    with pytest.raises(FormatError, match="not a Ridgeflow dictionary"):
        Dictionary.load(path)


def test_a_newer_format_is_named(path):
    rewrite_file(path, **{FORMAT_KEY: np.array([2, 3])})
    with pytest.raises(FormatError, match="format 2"):
        Dictionary.load(path)


def test_a_file_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(words_module, "MAX_FILE_BYTES", 100)
    with pytest.raises(FormatError, match="limit"):
        Dictionary.load(path)


def test_a_missing_file_or_directory_is_named(tmp_path):
    with pytest.raises(FormatError, match="absent: no such file"):
        Dictionary.load(tmp_path / "absent")
    with pytest.raises(FormatError, match="cannot be written"):
        SMALL.save(tmp_path / "absent" / "own.npz")
