import csv
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow import FormatError, InputError
from ridgeflow.evaluation import ScoreTable, read_scores, write_scores


def list_rows(table):
    pairs = zip(table.probes, table.references, table.is_mated.tolist(), table.scores.tolist(), strict=True)
    return [(table.names[probe], table.names[reference], *rest) for probe, reference, *rest in pairs]


def read_text_table(tmp_path, text, **options):
    (tmp_path / "other.csv").write_text(text, encoding="utf-8")
    return read_scores(tmp_path / "other.csv", **options)["scores"]


names = st.text("a07e.-+=@,;'\"\n\t /é", min_size=1, max_size=6).filter(lambda name: name == name.strip())


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(names, min_size=4, max_size=4, unique=True), st.floats(allow_infinity=False, allow_nan=False))
def test_round_trip_is_lossless(tmp_path_factory, labels, score):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    table = ScoreTable.from_matrix([[score, np.nan], [-1 / 3, 2]], labels[:2], labels[:2])
    tables = [replace(table, names=labels, dataset=labels[index], protocol="fvc") for index in (2, 3)]
    write_scores(tables, path)
    restored = read_scores(path)
    assert list(restored) == labels[2:]
    for one in restored.values():
        assert (list_rows(one), set(one.fingers), one.protocol) == (list_rows(tables[0]), set(labels[:2]), "fvc")


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2", "007", "1e5", "3-12", "2002/101", "TRUE"])
def test_names_stay_text_in_a_spreadsheet(tmp_path, name):
    table = ScoreTable([name, "b.png"], [name, name], np.array([0]), np.array([1]), np.array([-2.5]), dataset=name)
    write_scores(table, tmp_path / "scores.csv")
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert row["set"] == row["probe"] == row["probe_finger"] == row["reference_finger"] == f"'{name}"
    assert (row["reference"], row["score"]) == ("b.png", "-2.5")
    assert (tmp_path / "scores.csv").stat().st_mode & 0o077 == 0


def test_two_systems_are_not_merged_into_one_file(tmp_path):
    table = ScoreTable.from_matrix(np.eye(2), "ab", "ab")
    with pytest.raises(InputError, match="same dataset"):
        write_scores([table, replace(table, system="other")], tmp_path / "scores.csv")


@pytest.mark.parametrize(
    "text",
    [
        "1_2.xyt  1_1.xyt 50\n2_1.xyt 1_1.xyt 7\n\n",
        "s0001_01,f0001_01,50\nf0002_05,f0001_01,7\n",
        "\ufeffQuery;Gallery;Similarity;Genuine\r\na;b;50;TRUE\r\nc;b;7;0\r\n",
        "reference\tprobe\tdistance\tprobe finger\treference finger\nb\ta\t-50\tx\tx\nb\tc\t-7\ty\tx\n",
        "probe, reference, score\nDB1\\1_2.tif, DB1\\1_1.tif, 50\nDB2\\1_2.tif, DB1\\1_1.tif, 7\n",
    ],
)
def test_score_files_of_other_systems_are_read(tmp_path, text):
    table = read_text_table(tmp_path, text)
    assert (table.system, table.is_mated.tolist(), table.scores.tolist()) == ("other", [True, False], [50, 7])


def test_fvc_protocol_selects_its_pairs_from_a_full_matrix(tmp_path):
    files = [f"{finger}_{impression}.tif" for finger in (1, 2, 3) for impression in (10, 2, 1)]
    lines = [f"{probe},{reference},1\n" for probe, reference in product(files, files) if probe != reference]
    rows = list_rows(read_text_table(tmp_path, "".join(lines), protocol="fvc"))
    assert sum(is_mated for *_, is_mated, _ in rows) == 9
    assert [row[:2] for row in rows if not row[2]] == [
        ("1_1.tif", "2_1.tif"),
        ("1_1.tif", "3_1.tif"),
        ("2_1.tif", "3_1.tif"),
    ]
    with pytest.raises(FormatError, match="of the 12 pairs of the FVC protocol"):
        read_text_table(tmp_path, "".join(lines[:8]), protocol="fvc")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        ("label,score\n1,0.5\n", "needs a header"),
        ("probe,reference,score,distance\n", "needs a header"),
        ("probe,reference,score\n", "has no scores"),
        ("probe,reference,score\n1_1,1_2\n", "line 2: has fewer cells"),
        ("probe,reference,score\n1_1,1_2,0,5\n", "line 2: has more cells"),
        ("probe;reference;score\n1_1;1_2;0,5\n", "line 2: the score must be a number"),
        ("1_1,1_2,1\n1_1,1_3,inf\n", "infinite"),
        ("a,b,1\n", "'a' is no FVC or SD4 name"),
        ("1_1,1_1,1\n", "compared with itself"),
        ("1_1,1_2,1\n1_1,1_2,2\n", "is repeated"),
        ("probe,reference,score,mated\na,b,1,maybe\n", "line 2: mated must be"),
        ("probe,reference,score,mated\na,b,1,1\nb,c,1,1\na,c,1,0\n", "contradicts"),
        ("probe,reference,score,probe_finger,reference_finger\na,b,1,x,x\na,c,1,y,x\n", "has two fingers"),
        ("probe,reference,score,probe_finger,reference_finger\na,b,1,,\n", "empty name or finger"),
    ],
)
def test_malformed_score_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(FormatError, match=f"other.csv.*{cause}"):
        read_text_table(tmp_path, text)
