"""Manifests, the cohort's columns, decisions and provenance."""

import csv
import hashlib
import json

import numpy as np
import pytest

from awnet_monai import __version__, find_volumes, labelled_photos
from awnet_monai.errors import UsageError
from awnet_monai.io.cases.manifest import read_list
from awnet_monai.io.study.ledger import Ledger
from scripts.phantom import phantom
from tests.helpers import RETINA, awnet, read, results
from tests.samples import PATIENT, TINY_RETINA, fundus, photo_set, save, save_series, slices

CLEAN = "input,subject,eye,pixel_um\nin/a.png,007,OD,6.5\nin/b.png,=1+1,OS,\n"


@pytest.fixture
def cohort(tmp_path):
    save(fundus(300, 280), tmp_path / "in/a.png")
    save(fundus(300, 280)[:, ::-1], tmp_path / "in/b.png")
    (tmp_path / "m.csv").write_text(CLEAN)
    return tmp_path


def segment(folder, **settings):
    return awnet("segment", "retina", folder / "m.csv", "-o", folder / "out", structures="vessels", **settings)


def test_columns_are_carried_as_text_and_a_missing_file_is_a_failed_row(cohort):
    (cohort / "m.csv").write_text(
        "input,subject,status,sphere,pixel_um\nin/a.png,007,ill,-2.25,6.5\nin/b.png,=1+1\nc.png,3"
    )
    assert segment(cohort, pixel_um=10)[0] == 1
    a, b, c = results(cohort / "out")
    assert [a[name] for name in ("input", "subject", "status", "status_user", "sphere")] == [
        "in/a.png",
        "007",
        "ok",
        "ill",
        "-2.25",
    ]
    assert (b["subject"], c["subject"], c["status"], c["message"]) == (
        "'=1+1",
        "3",
        "failed",
        "there is no such file or folder",
    )
    assert [float(row["total_length_um"]) / float(row["total_length_px"]) for row in (a, b)] == pytest.approx(
        [6.5, 10], 1e-4
    )


def test_a_changed_manifest_changes_the_rows_and_not_the_masks(cohort):
    segment(cohort)
    written = (cohort / "out/in/a_mask.png").stat().st_mtime_ns
    (cohort / "m.csv").write_text(CLEAN.replace("007,OD,6.5", "008,OD,13"))
    segment(cohort)
    row = results(cohort / "out")[0]
    assert (row["subject"], row["eye"]) == ("008", "OD")
    assert float(row["total_length_um"]) == pytest.approx(13 * float(row["total_length_px"]), 1e-4)
    assert (cohort / "out/in/a_mask.png").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("6.5", "6,5"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace("6.5", '"6,5"').replace("/", "\\"),
        "\ufeff" + CLEAN.replace("input,subject", "Input , SUBJECT"),
        "Input files; first wave,,,\n,,,\n" + CLEAN.replace("\n", ",\n\n"),
        CLEAN.replace("OS,", "OS,NA"),
        "sep=;\n" + CLEAN.replace(",", "; "),
    ],
)
def test_as_spreadsheets_save_it(cohort, text):
    (cohort / "m.csv").write_bytes(text.encode())
    found = [(c.path, c.columns["subject"], c.pixel_um, c.fault) for c in read_list(cohort / "m.csv")]
    assert found == [(cohort / "in/a.png", "007", 6.5, None), (cohort / "in/b.png", "=1+1", None, None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("6.5", "6,5").encode(), "line 2 has a cell under no heading"),
        (CLEAN.replace("6.5", "6.5 mm").encode(), "line 2: pixel_um"),
        (CLEAN.replace("in/b.png", "").encode(), "line 3 has no path"),
        (CLEAN.replace("b.png", "a.png").encode(), "listed twice"),
        (CLEAN.replace("eye", "Subject").encode(), "two columns are named 'subject'"),
        (CLEAN.replace("input", "file").encode(), "the column 'input'"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_what_is_ambiguous_is_named(cohort, content, cause):
    (cohort / "m.csv").write_bytes(content)
    status, message = segment(cohort)
    assert (status, cause in message, (cohort / "out").exists()) == (2, True, False)


def test_training_keeps_a_subject_in_one_split(tmp_path):
    photo_set(tmp_path, 8)
    lines = [f"images/{n}.png,labels/{n}.png,s{n // 2},{'test' * (n == 7)}" for n in range(8)]
    (manifest := tmp_path / "m.csv").write_text("\n".join(["input,label,subject,split", *lines]))
    for seed in range(6):
        train, held_out = (
            [c.columns["subject"] for c in labelled_photos(manifest, s, 0.3, seed)] for s in ("train", "validation")
        )
        assert (len(train), len(held_out), len(set(held_out))) == (4, 2, 1)
        assert {*train, *held_out} == {"s0", "s1", "s2"}
    assert awnet("train", "retina", manifest, "-o", tmp_path / "b", **TINY_RETINA) == (0, "")
    assert awnet("evaluate", "retina", manifest, "-o", tmp_path / "out", "--bundle", tmp_path / "b") == (0, "")
    assert {row["seen_in_training"] for row in results(tmp_path / "out") if row["subject"] == "s3"} == {"no"}
    manifest.write_text(manifest.read_text().replace("s3,\n", "s3,train\n"))
    with pytest.raises(UsageError, match="one subject's"):
        labelled_photos(manifest, "train")


def test_a_scans_row_describes_it_and_series_can_be_chosen(tmp_path):
    scan, _, affine = phantom(spacing=(4, 3, 8))
    tags = {"Manufacturer": "Acme", "ManufacturerModelName": "Nine", "MagneticFieldStrength": 15000}
    save_series(slices(scan, affine, SeriesDescription=f"T1 VIBE {PATIENT}", **tags), tmp_path / "in/a")
    save_series(slices(SeriesDescription="t2 haste", ImageType=["DERIVED", "PRIMARY", "ADC"]), tmp_path / "in/b")
    assert awnet("segment", "liver", tmp_path / "in", "-o", tmp_path / "out", "--report", series="vibe") == (0, "")
    row, other = results(tmp_path / "out")
    expected = {"size_x": str(len(scan)), "spacing_y_mm": "3", "scanner": "Acme Nine", "field_strength_t": "1.5"}
    assert ({name: row[name] for name in expected}, other["status"]) == (expected, "skipped")
    assert not [path for path in (tmp_path / "out").rglob("*.*") if path.is_file() and b"Secret" in path.read_bytes()]
    assert [case.input for case in find_volumes(tmp_path / "in", series=["primary\\adc"]) if not case.fault] == ["b"]


def test_each_row_names_what_made_it(cohort):
    segment(cohort)
    assert awnet("segment", "retina", save(fundus(), cohort / "c.png"), "-o", cohort / "out", threshold=0.3) == (0, "")
    records, rows = json.loads((cohort / "out/provenance.json").read_text()), results(cohort / "out")
    assert [records[row["settings"]]["settings"]["threshold"] for row in rows] == ["auto", "auto", 0.3]
    digest = hashlib.sha256((RETINA / "models/model.pt").read_bytes()).hexdigest()
    assert (rows[0]["version"], rows[0]["weights"]) == (__version__, f"model:{digest[:8]}")
    assert list(records[rows[2]["settings"]]["weights_sha256"]) == ["model.pt", "landmarks.pt", "artery_vein.pt"]
    assert str(cohort) not in json.dumps(records)


def decisions(folder):
    return [(row["review"], row["review_note"]) for row in results(folder)]


def test_a_decision_typed_into_the_table_is_kept_until_its_mask_changes(cohort):
    segment(cohort)
    rows = results(out := cohort / "out")
    rows[0]["review"], rows[1]["review"], rows[1]["review_note"] = "accept", "unsure", "ask, later"
    with open(out / "results.csv", "w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    for _ in range(2):
        segment(cohort, overlay=True)
        assert decisions(out) == [("accept", ""), ("unsure", "ask, later")]
    save(np.roll(read(out / rows[1]["mask"]), 1), out / rows[1]["mask"])
    for _ in range(2):
        segment(cohort)
        assert decisions(out) == [("accept", ""), ("", "ask, later (lapsed: unsure)")]
    segment(cohort, threshold=0.3)
    assert decisions(out)[0] == ("", "(lapsed: accept)")


def test_the_later_of_two_reviewers_files_wins_and_another_studys_is_refused(cohort):
    segment(cohort)
    ledger = Ledger.read(out := cohort / "out")
    stale = (out / "results.csv").read_bytes()
    first = next(iter(ledger.entries.values()))
    for time, decision, study in (
        (2, "reject", ledger.summaries.study),
        (1, "accept", ledger.summaries.study),
        (3, "", "0"),
    ):
        own = {first.id: {"decision": decision, "note": "@x", "masks": first.listed.masks, "time": time}}
        (cohort / "d.json").write_text(json.dumps({"study": study, "decisions": own}))
        assert awnet("review", out, cohort / "d.json")[0] == 2 * (time == 3)
        assert decisions(out) == [("reject", "'@x"), ("", "")]
    (out / "results.csv").write_bytes(stale + b"\n")  # as a spreadsheet that was open all along would save it
    assert (awnet("review", out), decisions(out)[0]) == ((0, ""), ("reject", "'@x"))
