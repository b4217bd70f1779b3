from itertools import combinations

import pytest

from ridgeflow import FormatError
from ridgeflow.evaluation import read_dataset
from ridgeflow.evaluation.datasets import read_datasets
from ridgeflow.evaluation.verification import plan_pairs


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("Gender: M\nClass: W\n")
    return directory


def list_labels(dataset):
    return [(sample.path.name, sample.finger, sample.impression) for sample in dataset.samples]


def test_fvc_directory_gives_the_official_pairs(tmp_path):
    names = [f"{finger}_{impression}.tif" for finger in range(1, 101) for impression in range(1, 9)]
    plan = plan_pairs(read_dataset(create_files(tmp_path, *names, "readme.pdf", "Thumbs.db", "plots/det.svg")))
    pairs = [(plan.samples[one].path.stem, plan.samples[probe].path.stem) for probe, row in plan.rows for one in row]
    mated = {(f"{finger}_{a}", f"{finger}_{b}") for finger in range(1, 101) for a, b in combinations(range(1, 9), 2)}
    impostors = {(f"{a}_1", f"{b}_1") for a, b in combinations(range(1, 101), 2)}
    assert (plan.protocol, len(mated), len(impostors)) == ("fvc", 2800, 4950)
    assert sorted(pairs) == sorted(mated | impostors)


def test_equal_finger_numbers_of_two_databases_are_not_mates(tmp_path):
    directories = [create_files(tmp_path / year / "DB1", "101_1.tif") for year in ("2002", "2004")]
    assert [dataset.samples[0].finger for dataset in read_datasets(directories)] == ["DB1/101", "DB1-2/101"]


def test_sd4_directory_gives_mates_classes_and_the_resolution(tmp_path):
    names = "figs_0/f0001_01.png", "figs_0/f0001_01.txt", "figs_0/s0001_01.png", "figs_1/s0002_05.png"
    dataset = read_dataset(create_files(tmp_path, *names))
    assert [label[1:] for label in list_labels(dataset)] == [("sd4-0001", 1), ("sd4-0001", 2), ("sd4-0002", 2)]
    assert [(sample.pattern, sample.dpi) for sample in dataset.samples] == [("W", 500), ("", 500), ("", 500)]


def test_each_subdirectory_is_one_finger_in_natural_order(tmp_path):
    dataset = read_dataset(create_files(tmp_path / "set", "ann/10.png", "ann/2.png", "bob/left/a.iso"), dpi=569)
    assert list_labels(dataset) == [("2.png", "set/ann", 1), ("10.png", "set/ann", 2), ("a.iso", "set/bob/left", 1)]
    assert {sample.dpi for sample in dataset.samples} == {569}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["notes.md"], "holds no prints"),
        (["1_1.tif", "alice.tif"], "alice.tif: its finger is unknown"),
        (["1_1.tif", "more/1_2.tif"], "1_2.tif: its finger is unknown"),
        (["1_1.tif", "1_1.iso"], "is the same impression"),
        (["a/f0001_01.png", "b/f0001_01.wsq"], "is the same impression"),
        (["ann/1.png", "ann/1.iso"], "is the same impression"),
        (["DB1/1_1.tif", "DB1/2_1.tif", "DB2/1_1.tif"], "DB1: its file names are those of several fingers"),
    ],
)
def test_ambiguous_directory_is_refused(tmp_path, names, cause):
    with pytest.raises(FormatError, match=cause):
        read_dataset(create_files(tmp_path, *names))
