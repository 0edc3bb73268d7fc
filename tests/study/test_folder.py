"""An output folder is a study's record, and only grows."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from awnet_monai import Pipeline, measure
from awnet_monai.io.images.volume import Volume
from awnet_monai.io.images.volume_files import write_volume_file
from awnet_monai.io.study.lock import locked
from scripts.phantom import phantom
from tests.helpers import awnet, read, results
from tests.samples import fundus, photo_set, save

PHOTO, OUT = fundus(300, 280), Path("out")


def segment(source="Smith_John/in", *flags, **settings):
    return awnet(
        "segment", "retina", source, "-o", OUT, "--bundle", "coarse", *flags, **{"structures": "vessels", **settings}
    )


def correct(path):
    mask = read(path).copy()
    mask[100:140, 100:200] = 255
    return save(mask, path).read_bytes()


def column(name):
    return [row.get(name) for row in results(OUT)]


def rewrite(change, **dialect):
    """Save the table as a spreadsheet would, after ``change`` to its rows."""
    rows, encoding = change(results(OUT)), dialect.pop("encoding", "utf-8")
    with open(OUT / "results.csv", "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture(autouse=True)
def study(coarse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("coarse").symlink_to(coarse)
    for number, name in enumerate("ab"):
        save(np.rot90(PHOTO, number), Path(f"Smith_John/in/{name}.png"))
    assert segment() == (0, "")


@pytest.fixture
def no_network(monkeypatch):
    return lambda: monkeypatch.setattr(Pipeline, "__call__", None)


@pytest.mark.parametrize("change", ["nothing", "report", "threshold", "touch", "move", "rename", "move the output"])
def test_a_corrected_mask_is_kept_measured_and_marked(change):
    mine, source = correct(OUT / "a_mask.png"), Path("Smith_John/in")
    if change == "touch":
        os.utime(source / "a.png", (0, 0))
    elif change == "move":
        source = Path("Smith_John").rename("elsewhere") / "in"
    elif change == "rename":
        (source / "a.png").rename(source / "z.png")
    elif change == "move the output":
        shutil.copytree(OUT.rename("old"), OUT, copy_function=shutil.copyfile)
    for _ in range(2):
        assert segment(source, report=change == "report", threshold=0.4 if change == "threshold" else 0.5) == (0, "")
        assert (OUT / "a_mask.png").read_bytes() == mine
        assert (column("edited"), column("mask")) == (["true", ""], ["a_mask.png", "b_mask.png"])
        row, expected = results(OUT)[0], measure("retina", PHOTO, OUT / "a_mask.png").measures
        assert {name: float(row[name]) for name in expected} == pytest.approx(expected, rel=1e-5)
        assert row["confidence"] == ""


def test_deleting_an_edit_discards_it():
    before = results(OUT)
    correct(OUT / "a_mask.png")
    segment()
    (OUT / "a_mask.png").unlink()
    assert (segment(), results(OUT)) == ((0, ""), before)


def test_an_edit_during_the_run_is_kept(monkeypatch):
    real, mine = Pipeline.__call__, []
    monkeypatch.setattr(Pipeline, "__call__", lambda *a: mine.append(correct(OUT / "a_mask.png")) or real(*a))
    assert segment("Smith_John/in/a.png", threshold=0.3) == (0, "")
    assert ((OUT / "a_mask.png").read_bytes(), column("edited")) == (mine[0], ["true", ""])


def test_a_mask_drawn_for_a_failed_case():
    path = Path("Smith_John/in/c.png")
    path.write_text("not yet")
    assert segment()[0] == 1
    mine = save(PHOTO[..., 1] < 40, OUT / "c_mask.png").read_bytes()
    assert (segment()[0], column("status")[2], column("edited")[2]) == (1, "failed", "true")
    save(PHOTO[::-1], path)
    assert (segment(), column("edited")[2], (OUT / "c_mask.png").read_bytes()) == ((0, ""), "true", mine)


def test_another_cohort_with_the_same_names_replaces_nothing():
    first, mask = results(OUT), (OUT / "a_mask.png").read_bytes()
    Path("Smith_John").rename("archived")
    save(PHOTO[::-1], Path("second/a.png"))
    assert segment("second") == segment("archived/in") == segment("second") == (0, "")
    assert (results(OUT)[:2], (OUT / "a_mask.png").read_bytes()) == (first, mask)
    assert column("mask")[2:] == ["a_png_mask.png"]


def test_another_image_in_the_same_place_loses_nothing_and_leaves_nothing_stale():
    segment("Smith_John/in", "--overlay", "--report", "--probability")
    old, table, mine = (
        (OUT / "a_mask.png").read_bytes(),
        (OUT / "results.csv").read_bytes(),
        correct(OUT / "b_mask.png"),
    )
    for number, name in enumerate("ab"):
        save(np.rot90(PHOTO[::-1], number), Path(f"Smith_John/in/{name}.png"))
    assert segment() == (0, "")
    assert sorted(path.name for path in OUT.glob("[!.]*")) == [
        "a_mask.png",
        "b_mask.png",
        "provenance.json",
        "results.csv",
    ]
    assert {old, table} <= {path.read_bytes() for path in OUT.glob(".awnet/replaced/*")}
    assert ((OUT / "b_mask.png").read_bytes(), column("status")) == (mine, ["ok", "doubtful"])
    assert "the image has changed since b_mask.png was edited" in column("message")[1]
    assert column("overlay") == ["", ""]


def test_a_case_that_now_fails_leaves_no_mask():
    Path("Smith_John/in/a.png").write_text("damaged")
    assert segment()[0] == 1
    assert (column("mask"), column("vessel_density")[0], (OUT / "a_mask.png").exists()) == (
        ["", "b_mask.png"],
        "",
        False,
    )


def test_a_row_whose_mask_has_changed_is_withdrawn_even_by_a_run_of_other_cases():
    correct(OUT / "a_mask.png")
    assert segment("Smith_John/in/b.png") == (0, "")
    assert (column("status"), column("vessel_density")[0]) == (["pending", "ok"], "")


def test_pictures_are_added_without_the_network(no_network):
    before, times = results(OUT), [path.stat().st_mtime_ns for path in OUT.glob("*_mask.png")]
    no_network()
    assert segment("Smith_John/in", "--overlay") == segment("Smith_John/in", "--report") == segment() == (0, "")
    assert [path.stat().st_mtime_ns for path in OUT.glob("*_mask.png")] == times
    assert [{name: row[name] for name in before[0]} for row in results(OUT)] == before
    assert (column("overlay"), (OUT / "report.html").exists()) == (["a_overlay.jpg", "b_overlay.jpg"], True)


def test_other_runs_keep_the_rows_that_are_there():
    before, (scan, _, affine) = results(OUT), phantom(spacing=(6, 6, 10))
    Path("empty").mkdir()
    assert (segment("Smith_John/in/b.png")[0], segment("empty")[0]) == (0, 1)
    save(scan, Path("Smith_John/in/a.nii.gz"), affine)
    assert awnet("segment", "liver", "Smith_John/in", "-o", OUT) == (0, "")
    assert awnet("clusters", "Smith_John/in/a.nii.gz", "-o", OUT) == (0, "")
    assert [{name: row[name] for name in before[0]} for row in results(OUT)[:2]] == before
    assert column("mask") == ["a_mask.png", "b_mask.png", "a_mask.nii.gz", ""]


@pytest.mark.parametrize(
    "dialect",
    [
        {},
        {"delimiter": ";", "encoding": "utf-8-sig"},
        {"delimiter": "\t", "quoting": csv.QUOTE_ALL},
        {"encoding": "cp1252"},
    ],
)
@pytest.mark.parametrize("dropped", [(), ("case",), ("case", "mask", "tortuosity")])
def test_the_users_columns_and_rows_survive_a_spreadsheet(dialect, dropped):
    notes = {"a.png": "007", "b.png": 'é; "blur", 3,5\r\n=A1'}

    def change(rows):
        rows = [{"note": notes[row["input"]], **{k: v for k, v in row.items() if k not in dropped}} for row in rows]
        return [*rows[::-1], {"note": "my own row"}]

    rewrite(change, **dialect)
    assert segment(threshold=0.4) == segment() == (0, "")
    with open(OUT / "results.csv", newline="", encoding=dialect.get("encoding", "utf-8")) as file:
        rows = list(csv.DictReader(file))
    assert [(row["input"], row["note"]) for row in rows] == [*notes.items(), ("", "my own row")]
    assert all(row["tortuosity"] for row in rows[:2])


def test_a_users_column_keeps_its_cells_when_we_come_to_need_its_name():
    rewrite(lambda rows: [{**row, "overlay": "mine"} for row in rows])
    assert segment("Smith_John/in", "--overlay") == (0, "")
    assert (column("overlay_user"), column("overlay")[0]) == (["mine", "mine"], "a_overlay.jpg")


def test_a_table_that_cannot_be_read_stops_the_run_and_is_left_alone():
    rewrite(lambda rows: rows, encoding="utf-16")
    before = (OUT / "results.csv").read_bytes()
    status, message = segment(threshold=0.4)
    assert (status, "save it as CSV UTF-8" in message, (OUT / "results.csv").read_bytes()) == (2, True, before)


def test_scores_go_when_their_masks_do():
    photo_set(Path("d"), 2)
    for _ in range(2):
        assert awnet("evaluate", "retina", "d", "-o", "d") == (0, "")
    assert json.loads(Path("d/metrics.json").read_text())["cases"] == 2
    assert awnet("segment", "retina", "d/images/0.png", "-o", "d") == (0, "")
    assert Path("d/roc.png").exists()
    assert awnet("segment", "retina", "d/images/0.png", "-o", "d", threshold=0.2) == (0, "")
    assert sorted(path.name for path in Path("d").glob("*.*") if path.is_file()) == ["provenance.json", "results.csv"]
    assert [bool(row["f1"]) for row in results(Path("d"))] == [False, True]


def test_a_new_raw_file_beside_its_header_is_noticed():
    volumes = []
    for seed in range(2):
        scan, _, affine = phantom(seed, (6, 6, 10))
        write_volume_file(scan, Volume(scan, affine), header := Path(f"{seed}.mha"))
        text, _, _ = header.read_bytes().partition(b"ElementDataFile")
        if not seed:
            Path("a.mhd").write_bytes(text.replace(b"CompressedData = True", b"") + b"ElementDataFile = voxels.raw\n")
        scan.T.tofile("voxels.raw")
        assert awnet("segment", "liver", "a.mhd", "-o", OUT) == (0, "")
        volumes.append(column("volume_ml")[-1])
    assert volumes[0] != volumes[1]


def test_a_busy_folder_is_refused():
    with locked(OUT):
        assert segment() == (2, "out is in use by another run; wait for it, or choose another folder")
    assert segment() == (0, "")


def test_no_folder_above_the_input_is_named():
    save(np.ones((3, 3), bool), Path("Smith_John/fov/a.png"))
    assert segment("Smith_John/in", "--report", "--fov", "Smith_John/fov")[0] == 1
    assert not [path for path in OUT.rglob("*") if path.is_file() and b"Smith" in path.read_bytes()]
