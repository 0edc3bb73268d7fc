import shutil

import numpy as np
import pytest
from pydicom import uid
from pydicom.fileset import FileSet

from awnet_monai import find_volumes
from awnet_monai.errors import InputError, NotForThisTask, Stray
from awnet_monai.io.images.volumes import read_volume
from tests.samples import AFFINE, NUMBERED, assert_same_in_space, enhanced, save_dicom, save_series, slices

CORONAL = AFFINE[[0, 2, 1, 3]]


def assert_holds(path, *arrays):
    cases = [case for case in find_volumes(path) if not case.fault]
    assert len({(case.input, case.series) for case in cases}) == len(cases) == len(arrays)
    for case, array in zip(cases, arrays, strict=True):
        volume = read_volume(case.image)
        assert_same_in_space(volume.array, volume.affine, array, AFFINE)


@pytest.mark.parametrize("numbers", [range(8, 0, -1), [1, 5, 2, 6, 3, 7, 4, 8], [None] * 8])
@pytest.mark.parametrize("folder", ["a/b/c", "name [1]"])
def test_slices_are_sorted_by_position_alone(tmp_path, numbers, folder):
    series = slices()
    for dataset, number in zip(series, numbers, strict=True):
        dataset.InstanceNumber = number
    save_series([series[k] for k in (3, 0, 7, 1, 6, 2, 5, 4)], tmp_path / folder, "IM{}")
    assert_holds(tmp_path, NUMBERED)


def test_rounding_jitter_is_accepted(tmp_path):
    series = slices()
    for k in (2, 5):
        series[k].ImagePositionPatient[2] += 0.03
    assert_holds(save_series(series, tmp_path), NUMBERED)


@pytest.mark.parametrize("tag", ["SeriesInstanceUID", "EchoNumbers", "EchoTime", "TemporalPositionIdentifier"])
def test_volumes_in_one_folder_are_never_merged(tmp_path, tag):
    save_series(slices(**{tag: "1"}) + slices(NUMBERED + 1000, **{tag: "2"}), tmp_path)
    assert_holds(tmp_path, NUMBERED, NUMBERED + 1000)


@pytest.mark.parametrize("arrays", [[NUMBERED], [NUMBERED, NUMBERED + 1000]])
def test_enhanced_files(tmp_path, arrays):
    assert_holds(save_dicom(enhanced(arrays, order=[7, 6, 5, 4, 0, 1, 2, 3]), tmp_path / "a.dcm"), *arrays)


@pytest.mark.parametrize(("count", "kind"), [(3, ["ORIGINAL"]), (8, ["ORIGINAL", "PRIMARY", "LOCALIZER"])])
def test_localizers_and_stray_files_are_skipped(tmp_path, count, kind):
    save_series(slices() + slices(NUMBERED[..., :count], CORONAL, ImageType=kind), tmp_path)
    (tmp_path / "notes.txt").write_text("not an image")
    assert_holds(tmp_path, NUMBERED)
    assert [type(case.fault) for case in find_volumes(tmp_path) if case.fault] == [NotForThisTask, Stray]


def test_a_dicomdir_stands_for_its_files(tmp_path):
    files = FileSet()
    for dataset in slices(StudyDate="20200101", StudyTime="1200", StudyID="1", SeriesNumber=1, InstanceNumber=1):
        files.add(dataset)
    files.write(tmp_path)
    assert_holds(tmp_path / "DICOMDIR", NUMBERED)


def test_a_gap_is_located(tmp_path):
    (save_series(slices(), tmp_path) / "3.dcm").unlink()
    with pytest.raises(InputError, match=r"missing between 2.dcm and 4.dcm"):
        read_volume(tmp_path)


def test_a_copy_is_ignored_and_another_image_of_a_slice_is_not(tmp_path):
    shutil.copy(save_series(slices(), tmp_path) / "3.dcm", tmp_path / "3 (copy).dcm")
    assert_holds(tmp_path, NUMBERED)
    save_dicom(slices(NUMBERED + 1)[5], tmp_path / "other.dcm")
    with pytest.raises(InputError, match="different images of one slice"):
        read_volume(tmp_path)


def test_each_slice_has_its_own_rescale(tmp_path):
    series, slopes = slices(RescaleIntercept=-7), np.linspace(0.001, 0.008, 8).round(3)
    for dataset, slope in zip(series, slopes, strict=True):
        dataset.RescaleSlope = slope
    assert_holds(save_series(series, tmp_path), NUMBERED * slopes - 7)


def test_compressed_slices(tmp_path):
    series = slices()
    for dataset in series:
        dataset.compress(uid.RLELossless)
    assert_holds(save_series(series, tmp_path), NUMBERED)


@pytest.mark.parametrize(
    ("tags", "cause"), [({"Modality": "CT"}, "modality is CT"), ({"Rows": 9000, "Columns": 9000}, "300 million voxels")]
)
def test_refusals_from_the_header(tmp_path, tags, cause):
    (case,) = find_volumes(save_series(slices(**tags), tmp_path))
    with pytest.raises(InputError, match=cause):
        raise case.fault or read_volume(case.image)


def test_a_header_cannot_claim_more_frames_than_its_file_has_bytes(tmp_path):
    dataset = slices(NUMBERED)[0]
    dataset.NumberOfFrames = 65535
    (case,) = find_volumes(save_dicom(dataset, tmp_path / "a.dcm"))
    assert "65535 frames, which so small a file" in str(case.fault)
