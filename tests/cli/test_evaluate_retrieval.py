import json

import pytest

from ridgeflow.cli.main import main
from ridgeflow.formats.images import encode_image


@pytest.fixture
def evaluate(scans, tmp_path):
    """On two sets of two fingers."""
    for name, fingers in (("one", (0, 1)), ("two", (2, 3))):
        (tmp_path / name).mkdir()
        rows = ["file,finger,impression"]
        for finger in fingers:
            for number, image in enumerate(scans[finger], 1):
                (tmp_path / name / f"{finger}-{number}.png").write_bytes(encode_image(image, "png"))
                rows.append(f"{finger}-{number}.png,{finger},{number}")
        (tmp_path / name / "index.csv").write_text("\n".join(rows))

    def run(*options):
        with pytest.raises(SystemExit) as end:
            main(["evaluate", "retrieval", *(str(tmp_path / n) for n in ("one", "two")), "-o", str(tmp_path), *options])
        return end.value.code

    return run


def test_the_tables_and_six_figures_for_both_front_ends(evaluate, tmp_path, capsys):
    assert evaluate("--json") == 0
    continuous, clusters, system, learned, published = json.loads(capsys.readouterr().out).values()
    assert [row["Method"] for row in learned] == ["auto", "code"]
    assert [(row["Front end"], row["Gallery"]) for row in continuous] == [("default", 4), ("published", 4)]
    assert [row["Front end"] for row in published] == ["default", "published"]
    assert continuous[0]["Incremental: searched %"]["value"] < 50
    assert (clusters[0]["Clusters"], round(system[0]["False matches %"]["value"], 2)) == (1, 9.52)
    assert sorted(int(path.name.split("-")[1]) for path in tmp_path.glob("fig-*.png")) == [2, 3, 4, 5, 6, 10]


def test_bad_options_are_named(evaluate, capsys):
    assert evaluate("--clusters", "5") == 1
    assert "more clusters (5) than prints (4)" in capsys.readouterr().err
    assert evaluate("--natural-mix") == 1
    assert "column named 'pattern'" in capsys.readouterr().err
    assert evaluate("--method", "magic") == 2
