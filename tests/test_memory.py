"""Large inputs, and inputs past the limits, under a cap on memory."""

import resource
import struct
import sys
import zlib

import cv2
import nibabel
import numpy as np
import pytest

from scripts.phantom import EXTENT_MM, phantom
from tests.helpers import ENV, dice, read, results, run
from tests.samples import fundus

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")]


def segment_within_4_gb(task, source, out, status=0):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))

    command = ["awnet", "segment", task, source, "-o", out, "--probability", "--report", "--device", "cpu"]
    run(*command, status=status, preexec_fn=cap, env={**ENV, "OMP_NUM_THREADS": "2"})
    return results(out)


def test_fifty_megapixels_run_and_more_than_the_limit_do_not(tmp_path):
    cv2.imwrite(tmp_path / "a.jpg", cv2.resize(fundus(1400, 1400)[..., ::-1], (7100, 7100)))
    content = bytearray(cv2.imencode(".png", fundus())[1])
    content[16:24] = struct.pack(">II", 50_000, 50_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "b.png").write_bytes(content)
    large, huge = segment_within_4_gb("retina", tmp_path, tmp_path / "out", status=1)
    assert (large["status"], huge["message"]) == ("ok", "is over the limit of 80 million pixels")


def test_512_by_512_by_400_voxels(tmp_path):
    scan, liver, _ = phantom(spacing=EXTENT_MM / (128, 128, 50))
    large = scan.astype(np.int16).repeat(4, 0).repeat(4, 1).repeat(8, 2)
    nibabel.save(nibabel.Nifti1Image(large, np.diag([*(EXTENT_MM / large.shape), 1])), tmp_path / "a.nii")
    (row,) = segment_within_4_gb("liver", tmp_path / "a.nii", tmp_path / "out")
    assert dice(read(tmp_path / "out" / row["mask"])[2::4, 2::4, 4::8], liver) > 0.85


def test_what_would_be_huge_at_working_scale_is_refused(tmp_path):
    coarse = np.random.default_rng(0).random((190, 190, 40), np.float32)
    nibabel.save(nibabel.Nifti1Image(coarse, np.diag([12, 12, 48, 1])), tmp_path / "a.nii")
    (row,) = segment_within_4_gb("liver", tmp_path / "a.nii", tmp_path / "scans", status=1)
    assert "check its units" in row["message"]
