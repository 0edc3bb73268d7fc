import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes

from awnet_monai import Segmenter, find_volumes
from awnet_monai.io.dicom.seg import write_seg
from awnet_monai.io.dicom.stacks import Stack
from awnet_monai.io.images.volumes import read_volume
from scripts.phantom import phantom
from tests.helpers import awnet, read, results
from tests.samples import assert_same_in_space, enhanced, fundus, fundus_dicom, save, save_dicom, save_series, slices


def both(task, source, folder, *flags):
    """The first case's SEG, and the path of its ordinary mask."""
    assert awnet("segment", task, source, "-o", folder / "seg", "--format", "dicom-seg", *flags) == (0, "")
    assert awnet("segment", task, source, "-o", folder / "plain", *flags) == (0, "")
    columns = {"seg": "mask", "plain": "organs" if task == "liver" else "mask"}
    seg, plain = (folder / name / results(folder / name)[0][column] for name, column in columns.items())
    return highdicom.seg.segread(seg), plain


def assert_reads_back(seg, path, source):
    volume, mask = seg.get_volume(combine_segments=True), nibabel.load(path)
    assert mask.get_fdata().sum() > 1000
    assert_same_in_space(volume.array, np.diag([-1, -1, 1, 1]) @ volume.affine, mask.dataobj, mask.affine, atol=0.01)
    kinds = [seg.get_segment_description(number).segmented_property_type for number in (1, 2, 3, 4)]
    assert (kinds[0], kinds[3]) == (codes.SCT.Liver, codes.SCT.Spleen)
    assert [kind.meaning for kind in kinds[1:3]] == ["Right kidney", "Left kidney"]
    assert seg.SOPClassUID == pydicom.uid.SegmentationStorage
    assert (seg.StudyInstanceUID, seg.FrameOfReferenceUID) == (source.StudyInstanceUID, source.FrameOfReferenceUID)


@pytest.mark.parametrize("kind", ["series", "enhanced", "two echoes"])
def test_mr(tmp_path, kind):
    scan, _, affine = phantom(spacing=(4, 3, 8))
    if kind == "series":
        save_series(slices(scan, affine)[::-1], tmp_path / "in")
    else:
        save_dicom(enhanced([scan] * (1 + (kind == "two echoes")), affine, range(29, -1, -1)), tmp_path / "in/0.dcm")
    assert_reads_back(*both("liver", tmp_path / "in", tmp_path), pydicom.dcmread(tmp_path / "in/0.dcm"))


def test_chaos_with_its_anonymised_headers(shared, tmp_path):
    series = shared / "data/CHAOS/MR/1/T1DUAL/DICOM_anon/InPhase"
    assert_reads_back(*both("liver", series, tmp_path), pydicom.dcmread(next(series.iterdir())))


@pytest.mark.parametrize(
    "tags", [{}, {"PixelSpacing": [0.01, 0.01]}, {"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage}]
)
def test_fundus(coarse, tmp_path, tags):
    source = fundus_dicom(fundus(), **tags)
    if "PixelSpacing" not in tags:
        del source.FrameOfReferenceUID
    seg, plain = both("retina", save_dicom(source, tmp_path / "eye.dcm"), tmp_path, "--bundle", coarse)
    pixels = seg.get_pixels_by_source_instance([source.SOPInstanceUID])
    np.testing.assert_array_equal(pixels[0, ..., 0] * 255, read(plain))
    assert seg.StudyInstanceUID == source.StudyInstanceUID
    assert seg.get_segment_description(1).segmented_property_type == codes.SCT.BloodVessel


def test_a_corrected_seg_is_kept_and_measured(tmp_path):
    scan, _, affine = phantom(spacing=(4, 3, 8))
    command = ["segment", "liver", save_series(slices(scan, affine), tmp_path / "in"), "-o", tmp_path / "out"]
    assert awnet(*command, "--format", "dicom-seg") == (0, "")
    seg = pydicom.dcmread(path := tmp_path / "out" / results(tmp_path / "out")[0]["mask"])
    frames = seg.pixel_array.copy()
    groups = seg.PerFrameFunctionalGroupsSequence
    liver = [at for at, own in enumerate(groups) if own.SegmentIdentificationSequence[0].ReferencedSegmentNumber == 1]
    frames[liver[:12]] = 0
    seg.PixelData = pydicom.pixels.pack_bits(frames)
    seg.save_as(path)
    assert awnet(*command, "--format", "nifti") == (0, "")
    (row,) = results(tmp_path / "out")
    assert (row["edited"], float(row["volume_ml"])) == ("true", pytest.approx(frames[liver].sum() * 0.096, rel=1e-4))
    assert_reads_back(highdicom.seg.segread(path), tmp_path / "out" / row["organs"], seg)


def test_a_source_that_is_not_dicom_fails_with_the_reason(tmp_path):
    assert (
        awnet("segment", "retina", save(fundus(), tmp_path / "a.png"), "-o", tmp_path, "--format", "dicom-seg")[0] == 1
    )
    assert "not DICOM" in results(tmp_path)[0]["message"]


def test_every_public_mr_series_gets_a_seg_that_reads_back(shared, tmp_path):
    structures = Segmenter("liver").model.structures[:2]
    cases = [case for case in find_volumes(shared / "inputs/public") if isinstance(case.image, Stack)]
    cases = [case for case in cases if case.image.is_regular() and not case.fault]
    assert len(cases) >= 8
    for case in cases:
        volume = read_volume(case.image)
        numbers = np.random.default_rng(0).integers(3, size=volume.array.shape)
        masks = {structure.name: numbers == number for number, structure in enumerate(structures, 1)}
        write_seg(masks, structures, case.image, tmp_path / "seg.dcm", ["liver"])
        seg = highdicom.seg.segread(tmp_path / "seg.dcm")
        found = seg.get_volume(combine_segments=True)
        assert_same_in_space(found.array, np.diag([-1, -1, 1, 1]) @ found.affine, numbers, volume.affine, atol=0.02)
        assert seg.SeriesDescription.startswith("DOUBTFUL")
        assert ["SegmentDescription" in segment for segment in seg.SegmentSequence] == [True, False]


def test_a_doubtful_seg_says_so(tmp_path):
    for name, size in (("clear", 540), ("small", 200)):
        save_dicom(fundus_dicom(fundus(size, size)), tmp_path / f"in/{name}.dcm")
    assert (
        awnet("segment", "retina", tmp_path / "in", "-o", tmp_path, "--format", "dicom-seg", structures="vessels")[0]
        == 0
    )
    assert ["DOUBTFUL" in pydicom.dcmread(tmp_path / row["mask"]).SeriesDescription for row in results(tmp_path)] == [
        False,
        True,
    ]
