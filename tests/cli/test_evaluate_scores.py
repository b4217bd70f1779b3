"""`evaluate` on directories without an index, on templates and on score files."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ridgeflow as rf


@pytest.fixture(autouse=True)
def write_fvc_templates(write_print):
    for finger in range(4):
        for impression in range(2):
            write_print(f"DB1/{101 + finger}_{impression + 1}.rft", finger, impression)


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def run_json(run_cli, command_line):
    status, stdout, stderr = run_cli(f"evaluate {command_line} --json")
    assert status == 0, stderr
    return json.loads(stdout)


def test_one_command_gives_a_det_curve_and_a_score_file_from_fvc_images(run_cli, scans, templates):
    Path("DB2").mkdir()
    for finger, impression in (0, 0), (0, 1), (1, 0):
        rf.write_image(scans[finger][impression], f"DB2/{finger + 1}_{impression + 1}.tif")
    tables = run_json(run_cli, "verification DB2 --dpi 500 --scores scores.csv --report report.html")
    assert tables["Operating points"][0]["Protocol"] == "fvc"
    assert tables["Operating points"][0]["ZeroFMR %"]["value"] == 0
    rows = {(row["probe"], row["reference"], row["mated"]): float(row["score"]) for row in read_rows("scores.csv")}
    assert set(rows) == {("1_2.tif", "1_1.tif", "1"), ("2_1.tif", "1_1.tif", "0")}
    mated_score = rows["1_2.tif", "1_1.tif", "1"]
    assert mated_score == rf.compare(templates[0][1], templates[0][0]).score
    points = [[float(cell) for cell in list(row.values())[2:]] for row in read_rows("ridgeflow-plots/det.csv")]
    assert points[1] == [0, 0, mated_score]
    assert ElementTree.parse("ridgeflow-plots/det.svg").getroot().tag.endswith("svg")
    assert all(text in Path("report.html").read_text(encoding="utf-8") for text in ("FMR1000", "scores.csv"))


def test_score_file_gives_the_rates_of_the_run_that_wrote_it_also_with_a_failure(run_cli):
    Path("DB1/104_1.rft").write_bytes(b"corrupt")
    status, stdout, stderr = run_cli("evaluate verification DB1 --scores scores.csv --json")
    assert status == 1 and "104_1.rft" in stderr
    direct, (restored,) = json.loads(stdout), run_json(run_cli, "scores scores.csv")["Verification rates"]
    assert (restored["Pairs"], restored["Failed pairs"], restored["ZeroFMR %"]["value"]) == (10, 4, 25)
    assert restored["EER %"]["value"] == direct["Verification"][0]["EER %"]["value"]


def test_two_systems_are_compared_with_paired_intervals(run_cli):
    searched = run_json(run_cli, "identification DB1 --scores ours.csv -o first")
    assert searched["Open-set identification"][0]["FNIR (FPIR 0.01) %"]["value"] == 0
    assert [row["Miss rate"] for row in read_rows("first/penetration.csv")] == ["0.0"] * 4
    rows = [f"{row['probe'][:5]} {row['reference'][:5]} {-float(row['score'])}\n" for row in read_rows("ours.csv")]
    Path("inverted.txt").write_text("".join(reversed(rows)))
    tables = run_json(run_cli, "scores ours.csv inverted.txt --report report.html")
    assert tables["Verification rates, minus those of ours (paired)"][0]["EER %"]["value"] == 100
    assert tables["Identification rates, minus those of ours (paired)"][0]["Rank-1 %"]["value"] == -100
    stems = {path.stem for path in Path("ridgeflow-plots").glob("*.svg")}
    assert stems == {"det", "cmc", "missed-against-false-hits", "penetration"}


@pytest.mark.parametrize(("protocol", "impostor_count"), [("fvc", 6), ("references", 12), ("all-pairs", 24)])
def test_protocol_selects_the_pairs_and_the_set_as_background_adds_none(run_cli, protocol, impostor_count):
    (row,) = run_json(run_cli, f"verification DB1 --protocol {protocol} --background DB1")["Verification"]
    assert (row["Mated pairs"], row["Unrelated pairs"]) == (4, impostor_count)


def test_outputs_never_replace_an_input_or_lose_an_earlier_file(run_cli):
    original = Path("DB1/101_1.rft").read_bytes()
    assert run_cli("evaluate verification DB1 --scores DB1/101_1.rft").status == 2
    assert run_cli("evaluate verification DB1 --scores missing/scores.csv").status == 2
    assert Path("DB1/101_1.rft").read_bytes() == original
    Path("det.csv").write_text("earlier")
    assert run_cli("evaluate verification DB1 --scores det.csv -o .").status == 2
    assert run_cli("evaluate scores det.csv -o .").status == 2
    assert len(read_rows("det.csv")) == 10 and Path("det.csv.1.bak").read_text() == "earlier"
