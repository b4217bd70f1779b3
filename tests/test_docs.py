"""The manual's examples run, and what it names exists.

Each page's examples run in order in their own directory, which holds synthetic files under the names that they use.
Of a shell block, the lines that start with `ridgeflow` run. A `text` block right after an example is its expected
output, numbers included (see `find_output_differences`). `<!-- not run: why -->` above a block skips it.
"""

import re
import shlex
import shutil
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pytest
import typer

import ridgeflow as rf
from ridgeflow.cli.app import app
from ridgeflow.cli.main import main

ROOT = Path(__file__).parents[1]
DOCS, PACKAGE = ROOT / "docs", ROOT / "src" / "ridgeflow"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(
    r"^(?P<not_run><!-- not run: .+ -->\n)?```(?P<language>\w*)\n(?P<code>(?s:.*?))^```\n"
    r"(?:\n```text\n(?P<output>(?s:.*?))^```\n)?",
    re.MULTILINE,
)
SUBJECTS = "alice", "bob", "carol"
# Scores and counts of minutia pairs depend on the CPU. All other numbers, thresholds too, are exact.
CPU_DEPENDENT = re.compile(r"\b\d+\.\d+\b(?! or more)|\b\d+(?= pairs)")
NON_HIT_SUBJECT = re.compile(r"( no .*?)\S+$", re.MULTILINE)  # the order of impostors depends on the CPU too
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.1, 5.0  # the larger applies; the second is in score points or pairs


def read_text(page):
    return page.read_text(encoding="utf-8")


def read_prose(page):
    return BLOCK.sub("", read_text(page))


def parse_command_lines(block):
    lines = block["code"].replace("\\\n", " ").splitlines() if block["language"] in ("", "sh") else []
    return [shlex.split(line.removesuffix("&"), comments=True)[1:] for line in lines if line.startswith("ridgeflow ")]


def find_examples(page):
    return [
        block
        for block in BLOCK.finditer(read_text(page))
        if block["language"] == "python" or parse_command_lines(block)
    ]


def list_commands(group=None, parents=()):
    """Yield each command with its path, such as ("gallery", "check")."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield from (
            list_commands(command, (*parents, name)) if hasattr(command, "commands") else [((*parents, name), command)]
        )


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory, scans, simulated_latent):
    """The latent and the card are alice's. The finger of `scan` is not enrolled."""
    directory = tmp_path_factory.mktemp("files")
    images = {f"scans/{name}.png": scans[index][0] for index, name in enumerate(SUBJECTS)}
    images |= {"alice.png": scans[0][0], "alice-1.png": scans[0][0], "alice-2.png": scans[0][1]}
    images |= {"scan.png": scans[3][0], "scan.raw": rf.FingerImage(scans[3][0].pixels[:480, :400])}
    region = simulated_latent.touches[0].mask * np.uint8(255)
    arrays = {"mark.png": simulated_latent.pixels, "mask.png": region, "other.png": np.roll(region, 100, axis=1)}
    for name in ("scans", "cards"):
        (directory / name).mkdir()
    for name, image in (images | {name: rf.FingerImage(pixels) for name, pixels in arrays.items()}).items():
        rf.write_image(image, directory / name)
    record = rf.PrintRecord("card", scans[0][1], finger=2, impression="rolled")
    for name in ("card.eft", "cards/erin.eft"):
        rf.write_transaction([record, replace(record, image=scans[3][1], finger=3)], directory / name)
    (directory / "list.csv").write_text("file,subject,finger\nscan.png,dave,right thumb\n")
    with rf.Gallery(directory / "people") as gallery:
        gallery.add_many((name, rf.read_image(directory / "scans" / f"{name}.png"), 2) for name in SUBJECTS)
    return directory


def run_command(words, is_run):
    words = [str(path) for word in words for path in expand_wildcards(word) or [word]]
    if not is_run or words[0] == "serve":  # which would not end: its options are checked alone
        name, command = next(found for found in list_commands() if found[0] == tuple(words[: len(found[0])]))
        command.make_context(name[-1], words[len(name) :])
    else:
        if "--cluster" in words:
            assert words[words.index("--cluster") + 1] == "local", "mark an example on another cluster as not run"
        with pytest.raises(SystemExit) as exit_info:
            main(words)
        assert exit_info.value.code == 0, words


def expand_wildcards(word):
    """Expand wildcards as a shell does."""
    return sorted(Path().glob(word)) if set(word) & set("*?") else []


def find_output_differences(output, expected):
    """Return the pairs of lines that differ by more than white space and the tolerances that another CPU needs."""

    def is_equal(line, expected_line):
        if CPU_DEPENDENT.sub("#", line).split() != CPU_DEPENDENT.sub("#", expected_line).split():
            return False
        values, expected_values = (list(map(float, CPU_DEPENDENT.findall(text))) for text in (line, expected_line))
        return values == pytest.approx(expected_values, rel=RELATIVE_TOLERANCE, abs=ABSOLUTE_TOLERANCE)

    output, expected = (NON_HIT_SUBJECT.sub(r"\1", text) for text in (output, expected))
    lines = zip_longest(output.splitlines(), expected.splitlines(), fillvalue="<missing>")
    return [pair for pair in lines if not is_equal(*pair)]


@pytest.mark.parametrize(
    ("output", "is_accepted"),
    [
        ("1 440.0  yes a-03 (40.0 or more), 30 pairs", True),
        ("1 799.0 yes a-03 (40.0 or more), 31 pairs", False),
        ("1 442.1 yes a-04 (40.0 or more), 31 pairs", False),
        ("2 442.1 yes a-03 (40.0 or more), 31 pairs", False),
        ("1 442.1 yes a-03 (41.0 or more), 31 pairs", False),
        ("1 442.1 yes a-03 (40.0 or more), 13 pairs", False),
        ("", False),
    ],
)
def test_output_comparison_checks_numbers(output, is_accepted):
    assert (not find_output_differences(output, "1 442.1 yes a-03 (40.0 or more), 31 pairs")) == is_accepted


@pytest.mark.parametrize("page", list(filter(find_examples, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, example_directory, tmp_path, monkeypatch, capsys):
    if page.stem != "first-search":  # which promises to work in an empty directory
        shutil.copytree(example_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    text, names = read_text(page), {}
    try:
        for block in find_examples(page):
            if block["language"] == "python":
                code = compile("\n" * text.count("\n", 0, block.start("code")) + block["code"], page, "exec")
                if not block["not_run"]:
                    assert not re.search(r"cluster=(?!None)", block["code"]), "mark an example on a cluster as not run"
                    exec(code, names)
            for words in parse_command_lines(block):
                run_command(words, is_run=not block["not_run"])
            output = capsys.readouterr().out
            if block["output"] and not block["not_run"]:
                assert find_output_differences(output, block["output"]) == []
    finally:
        for value in names.values():
            if isinstance(value, rf.Gallery):
                value.close()


def get_anchors(page):
    """Return the anchors that GitHub generates for the headings."""
    headings = re.findall(r"^#+ (.+)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    def is_resolved(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in get_anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page))
    assert [link for link in links if not is_resolved(link)] == []


def test_readme_lists_every_page():
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in read_text(ROOT / "README.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_code_that_is_named_exists(page):
    def exists(path, name):
        found = [base / path for base in (PACKAGE, ROOT / "tests", ROOT) if (base / path).is_file()]
        return any(
            not name or re.search(rf"^\s*(def |class )?{name}\b", read_text(file), re.MULTILINE) for file in found
        )

    named = re.findall(r"`([\w./]+\.(?:py|js))(?:::(\w+))?`", read_prose(page))
    named += [
        (module.replace(".", "/") + ".py", "") for module in re.findall(r"python -m (\w+\.[a-z_]\w*)", read_text(page))
    ]
    assert named or page.stem not in ("papers", "architecture")
    assert [reference for reference in named if not exists(*reference)] == []


def test_architecture_page_lists_every_package():
    packages = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert set(re.findall(r"^\| `(\w+)` \|", read_text(DOCS / "architecture.md"), re.MULTILINE)) == packages


def test_command_line_page_has_every_command():
    text = read_prose(DOCS / "command-line.md")
    assert [words for words, _ in list_commands() if not re.search(rf"`{' '.join(words)}[` ]", text)] == []
