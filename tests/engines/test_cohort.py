import errno
import os
import re
import shutil
import signal
import subprocess
import time
from functools import partial

import numpy as np
import pytest
import torch

from awnet_monai.io.images import subjects
from scripts.phantom import phantom
from tests.helpers import ENV, awnet, read, results, run
from tests.samples import PATIENT, fundus, save, save_series, slices

PHOTO = fundus(300, 280)


@pytest.fixture
def photos(tmp_path):
    for number in range(3):
        save(np.rot90(PHOTO, number), tmp_path / f"in/{number}.png")
    return tmp_path / "in"


@pytest.fixture
def segment(coarse):
    return partial(awnet, "segment", "retina", "--bundle", coarse)


def written(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.rglob("*_mask.png")}


def test_a_bad_case_gets_its_row_and_stops_nothing(photos, tmp_path):
    (photos / "00_cut.png").write_bytes((photos / "0.png").read_bytes()[:3000])
    (photos / "notes.txt").write_text("hello")
    save(PHOTO * 0, photos / "blank.png")
    done = run("awnet", "segment", "retina", photos, "-o", tmp_path / "out", "--probability", status=1)
    rows = {row["input"]: row for row in results(tmp_path / "out")}
    assert list(rows["0.png"])[:6] == ["input", "series", "status", "message", "mask", "probability"]
    assert [row["status"] for row in rows.values()] == ["ok", "failed", "ok", "ok", "failed"]
    assert "Files with no row: 1 × not a photo (notes.txt)" in done.stderr
    assert "truncated" in rows["00_cut.png"]["message"]
    assert "Traceback" not in done.stderr
    assert "3 ok, 0 doubtful, 2 failed, 0 skipped" in done.stderr.splitlines()[-1]
    mask, probability = (read(tmp_path / "out" / rows["1.png"][column]) for column in ("mask", "probability"))
    assert (mask.shape, probability.dtype) == ((300, 280), np.uint16)
    assert probability[mask == 0].max() <= round(0.4 * 65535) <= probability[mask == 255].min()


def test_colliding_names_get_files_of_their_own(segment, tmp_path):
    names = ["a.png", "a.jpg", "A.tif", "p1/t.png", "p2/t.png", "1.2.840.5.png", "1.2.840.6.png"]
    for number, name in enumerate(names):
        save(PHOTO[number:], tmp_path / "in" / name)
    assert segment(tmp_path / "in", "-o", tmp_path / "out") == (0, "")
    masks = {row["input"]: row["mask"] for row in results(tmp_path / "out")}
    assert [len(read(tmp_path / "out" / masks[name])) for name in names] == list(range(280, 273, -1))
    assert masks["p1/t.png"] == "p1/t_mask.png"


def test_names_stay_text(segment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["$1+1.png", "%x.png", "=1+1.png", "@x.png", "é ü.png"]
    for name in names:
        save(PHOTO, tmp_path / "$in@::x" / name)
    assert segment("$in@::x", "-o", "@out") == (0, "")
    rows = results(tmp_path / "@out")
    assert [row["input"] for row in rows] == ["$1+1.png", "%x.png", "./=1+1.png", "./@x.png", "é ü.png"]
    assert all((tmp_path / "@out" / row["mask"]).is_file() and row["mask"][0] not in "=@" for row in rows)


def test_only_what_changed_is_redone(segment, coarse, photos, tmp_path):
    out, before = tmp_path / "out", {}

    def redone(**settings):
        assert segment(photos, "-o", out, **settings) == (0, "")
        names = sorted(name[0] for name, stamp in written(out).items() if before.get(name) != stamp)
        before.update(written(out))
        return "".join(names)

    assert redone() == "012"
    first = results(out)
    assert (redone(), results(out)) == ("", first)
    save(PHOTO[::-1], photos / "1.png")
    (out / "2_mask.png").unlink()
    assert redone() == "12"
    assert redone(threshold=0.3) == "012"

    weights = torch.load(coarse / "models/model.pt")
    weights["head.bias"][1] += 0.5
    torch.save(weights, tmp_path / "other.pt")
    assert redone(threshold=0.3, weights=tmp_path / "other.pt") == "012"


def test_inputs_are_never_overwritten_and_outputs_never_read(segment, photos):
    theirs = save(PHOTO[::-1], photos / "0_mask.png").read_bytes()
    for out in (photos, photos, photos / "out", photos / "out"):
        assert segment(photos, "-o", out, "--overlay", "--probability") == (0, "")
        assert [row["input"] for row in results(out)] == ["0.png", "0_mask.png", "1.png", "2.png"]
    assert (photos / "0_mask.png").read_bytes() == theirs


def test_somebody_elses_results_are_kept(segment, photos, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert segment(photos, "-o", tmp_path)[0] == 2
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_full_disk_stops_the_run_and_the_same_command_finishes(segment, photos, tmp_path, monkeypatch):
    def write(array, path, real=subjects.write_picture):
        if re.search("0_[a-z]{4}", path.name):
            return real(array, path)
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(subjects, "write_picture", write)
        assert "No space left" in segment(photos, "-o", tmp_path / "out")[1]
    before = written(tmp_path / "out")
    assert list(before) == ["0_mask.png"]
    assert segment(photos, "-o", tmp_path / "out") == (0, "")
    assert len(written(tmp_path / "out")) == 3
    assert written(tmp_path / "out").items() > before.items()


@pytest.mark.slow
@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_after_ctrl_c_or_a_kill_the_same_command_finishes(coarse, photos, tmp_path, blow):
    for number in range(3, 14):
        shutil.copy(photos / "0.png", photos / f"{number}.png")
    out, command = tmp_path / "out", ["segment", "retina", photos, "-o", tmp_path / "out", "--bundle", coarse]
    options = {"env": ENV, "stderr": subprocess.PIPE, "preexec_fn": lambda: signal.signal(2, signal.SIG_DFL)}
    with subprocess.Popen(["awnet", *command], **options) as process:
        while len(written(out)) < 4 and process.poll() is None:
            time.sleep(0.01)
        os.kill(process.pid, blow)
        assert b"Traceback" not in process.stderr.read()
    first = (out / "0_mask.png").stat().st_mtime_ns
    assert process.returncode != 0
    assert awnet(*command) == (0, "")
    assert [read(out / row["mask"]).any() for row in results(out)] == [True] * 14
    assert (len(written(out)), written(out)["0_mask.png"]) == (14, first)


def test_patient_details_reach_no_log_table_or_report(tmp_path):
    scan, _, affine = phantom(spacing=(4, 4, 8))
    private = {"SeriesDescription": PATIENT, "PatientBirthDate": "19500102"}
    save_series(slices(scan, affine, **private) + slices(SeriesInstanceUID="9", **private)[::3], tmp_path / "in")
    done = run("awnet", "segment", "liver", tmp_path / "in", "-o", tmp_path / "out", "--report")
    files = [path.read_bytes().decode("latin-1") for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert len(files) >= 5
    for text in (done.stdout, done.stderr, *files):
        assert not any(detail in text for detail in ("Secretname", "SECRET-42", "19500102"))
