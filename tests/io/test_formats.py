"""Files at the edges of their specifications."""

import gzip
import shutil
import zipfile
from pathlib import PureWindowsPath

import cv2
import imagecodecs
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom import uid

from awnet_monai import Segmenter, find_photos, find_volumes, measure
from awnet_monai.errors import InputError
from awnet_monai.io.cases.case import relative_names
from awnet_monai.io.images.photos import read_photo
from awnet_monai.io.images.pictures import as_shown, as_stored
from awnet_monai.io.images.volumes import read_volume
from scripts.phantom import phantom
from tests.helpers import run
from tests.samples import AFFINE, NUMBERED, assert_same_in_space, fundus, save, save_series, slices, toy_photo

DEEP = fundus(96, 64).astype(np.uint16) * 16 + 5
LPS = np.diag([-1, -1, 1, 1]) @ AFFINE


def volumes(path):
    return [read_volume(case.image) for case in find_volumes(path) if not case.fault]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.jp2", lambda path: path.write_bytes(imagecodecs.jpeg2k_encode(DEEP, reversible=True, level=0))),
        ("a.tif", lambda path: tifffile.imwrite(path, np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig=2)),
        ("a.tif", lambda path: tifffile.imwrite(path, DEEP, photometric="rgb", compression="lzw", byteorder=">")),
        ("a.tif", lambda path: tifffile.imwrite(path, DEEP.astype(np.float32), photometric="rgb")),
        ("a.tif", lambda path: tifffile.imwrite(path, np.rot90(DEEP), extratags=[(274, "H", 1, 6)])),
        ("a.ppm.gz", lambda path: path.write_bytes(gzip.compress(cv2.imencode(".ppm", DEEP[..., ::-1])[1]))),
    ],
    ids=["jpeg 2000", "planar", "lzw", "float", "turned", "gzipped"],
)
def test_deep_colour_keeps_every_bit(tmp_path, name, write):
    write(tmp_path / name)
    np.testing.assert_array_equal(read_photo(tmp_path / name), DEEP)


@pytest.mark.parametrize("tag", range(1, 9))
def test_a_rotation_tag_can_be_undone(tmp_path, tag):
    (exif := Image.Exif())[274] = tag
    path = save(stored := fundus(96, 64), tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(as_stored(read_photo(path), path), stored)
    np.testing.assert_array_equal(as_shown(stored, path), read_photo(path))


@pytest.mark.parametrize(
    ("syntax", "encode", "error"),
    [
        (uid.JPEGExtended12Bit, lambda plane: imagecodecs.jpeg8_encode(plane, 100, bitspersample=12), 2),
        (uid.JPEGLosslessSV1, lambda plane: imagecodecs.jpeg8_encode(plane, lossless=True, bitspersample=12), 0),
        (uid.HTJ2KLossless, lambda plane: imagecodecs.htj2k_encode(plane, reversible=True), 0),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, 0),
    ],
)
def test_compressed_series(tmp_path, syntax, encode, error):
    if syntax == uid.HTJ2KLossless and not hasattr(imagecodecs, "htj2k_encode"):
        pytest.skip("this imagecodecs reads HTJ2K, and cannot write it")
    for dataset in (series := slices()):
        dataset.PixelData = pydicom.encaps.encapsulate([encode(dataset.pixel_array)])
        dataset.file_meta.TransferSyntaxUID, dataset.BitsStored = syntax, 12
    np.testing.assert_allclose(read_volume(save_series(series, tmp_path)).array, NUMBERED, atol=error)


def test_a_series_uid_in_each_slice(tmp_path):
    for dataset in (series := slices()):
        dataset.SeriesInstanceUID = uid.generate_uid()
    np.testing.assert_array_equal(read_volume(save_series(series, tmp_path)).array, NUMBERED)


def test_a_dynamic_series_that_repeats_its_numbers_is_sorted_by_time(tmp_path):
    for name, offset, time in (("a", 1000, "120130"), ("b", 0, "120100")):
        save_series(slices(NUMBERED + offset, AcquisitionTime=time, InstanceNumber=1), tmp_path, name + "{}.dcm")
    assert [volume.array.min() for volume in volumes(tmp_path)] == [1, 1001]


def test_dixon_images_have_their_names(tmp_path):
    kinds = {"W": "water", "FAT": "fat", "IN_PHASE": "in-phase", "OP": "opposed-phase"}
    for at, kind in enumerate(kinds):
        save_series(slices(NUMBERED + at, ImageType=["DERIVED", "PRIMARY", "DIXON", kind]), tmp_path, kind + "{}.dcm")
    found = {case.series: read_volume(case.image).array.min() for case in find_volumes(tmp_path)}
    assert found == {name: 1 + at for at, name in enumerate(kinds.values())}


def test_padding_is_as_dark_as_the_darkest(tmp_path):
    for dataset in (series := slices(np.where(NUMBERED > 900, 4095, NUMBERED))):
        dataset.add_new("PixelPaddingValue", "US", 4095)
    np.testing.assert_array_equal(
        read_volume(save_series(series, tmp_path)).array, np.where(NUMBERED > 900, 1, NUMBERED)
    )


@pytest.mark.parametrize(("part", "doubted"), [("PELVIS", True), ("HEADNECK", True), ("ABDOMENPELVIS", False)])
def test_another_body_part_is_never_ok(tmp_path, part, doubted):
    scan, _, affine = phantom(spacing=(5, 5, 10))
    result = Segmenter("liver", crf=False)(save_series(slices(scan, affine, BodyPartExamined=part), tmp_path))
    assert ("body_part" in result.reasons) == doubted


@pytest.mark.parametrize("kind", [np.int8, np.int64, np.uint16, np.float64])
@pytest.mark.parametrize("place", [0, 3])
def test_nrrd_of_any_type_with_its_list_on_any_axis(tmp_path, kind, place):
    steps = np.insert(LPS[:3, :3].T / 10, place, np.nan, 0)
    header = {"space": "LPS", "space directions": steps, "space origin": LPS[:3, 3] / 10, "space units": ["cm"] * 3}
    nrrd.write(str(tmp_path / "a.nrrd"), np.stack([NUMBERED % 100, NUMBERED % 7], place).astype(kind), header)
    for volume, divisor in zip(volumes(tmp_path), (100, 7), strict=True):
        assert_same_in_space(volume.array, volume.affine, NUMBERED % divisor, AFFINE)
        assert volume.doubts == ()


def test_headers_that_name_no_side_are_doubted(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), NUMBERED, {"spacings": [1, 2, 3]})
    nibabel.save(nibabel.AnalyzeImage(NUMBERED, np.diag([-1, 2, 3, 1])), tmp_path / "b.hdr")
    header = (
        "NDims = 3\nDimSize = 12 10 8\nElementSpacing = 1 2 3\nAnatomicalOrientation = ASL\nElementType = MET_FLOAT\n"
    )
    (tmp_path / "c.mha").write_bytes(f"{header}ElementDataFile = LOCAL\n".encode() + NUMBERED.T.tobytes())
    found = volumes(tmp_path)
    assert ["".join(nibabel.aff2axcodes(volume.affine)) for volume in found] == ["LPS", "LAS", "PIR"]
    for volume in found:
        np.testing.assert_array_equal(volume.array, NUMBERED)
        assert (nibabel.affines.voxel_sizes(volume.affine).tolist(), len(volume.doubts)) == ([1, 2, 3], 1)


@pytest.mark.filterwarnings("error::UserWarning")
def test_nifti_as_a_pair_and_with_five_axes(tmp_path):
    nibabel.save(nibabel.Nifti1Pair(NUMBERED, AFFINE), tmp_path / "a.hdr")
    save(NUMBERED[..., None, None], tmp_path / "b.nii.gz")
    for volume, _ in zip(volumes(tmp_path), "ab", strict=True):
        assert_same_in_space(volume.array, volume.affine, NUMBERED, AFFINE)
        assert volume.array.flags.writeable


def test_a_file_that_cannot_be_read_says_what_to_do(tmp_path):
    save(NUMBERED, tmp_path / "a.nii.gz").rename(tmp_path / "a.nii")
    save(NUMBERED[None], tmp_path / "b.nii.gz")
    zipfile.ZipFile(tmp_path / "c.zip", "w").close()
    save_series(slices(ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"]), tmp_path / "d")
    for case, advice in zip(find_volumes(tmp_path), ["add .gz", "channel first", "unpack", "dcm2niix"], strict=True):
        assert advice in str(case.fault)
    assert "no extension" in str(find_photos(save(fundus(), tmp_path / "e", format="JPEG"))[0].fault)


def test_the_api_takes_pillows_images_and_refuses_a_strip(tmp_path):
    segment, (exif := Image.Exif())[274] = Segmenter("retina", structures="vessels"), 6
    path = save(fundus(), tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(segment(Image.open(path)).mask, segment(path).mask)
    with pytest.raises(InputError, match="8000×64 pixels is too narrow"):
        segment(np.resize(fundus(), (64, 8000, 3)))


def test_windows_paths_on_two_drives():
    paths = [
        PureWindowsPath(path) for path in (r"c:\Study\in\a.png", r"D:\x\y\b.png", r"D:\x\c.png", r"\\nas\eye\d.png")
    ]
    top, names = relative_names(paths, PureWindowsPath(r"C:\study\lists"))
    assert (top, names) == (PureWindowsPath(r"C:\study"), ["in/a.png", "D/y/b.png", "D/c.png", "naseye/d.png"])


@pytest.mark.slow
def test_a_folder_named_dl_is_no_module(tmp_path):
    shutil.move(save_series(slices(), tmp_path / "in"), tmp_path / "dl")
    assert "doubtful" in run("python", "-m", "awnet_monai", "segment", "liver", "dl", "-o", "out", cwd=tmp_path).stderr


def test_slicers_segments_are_read_by_name_from_their_layers(tmp_path):
    photo, labels = toy_photo(0)
    layers = np.stack([3 * labels["disc"].T, labels["vessels"].T]).astype(np.uint8)[..., None]
    header = {
        "space": "LPS",
        "space directions": np.insert(np.eye(3), 0, np.nan, 0),
        "kinds": ["list", *["domain"] * 3],
    }
    for at, (name, value) in enumerate([("Disc", 3), ("vessels", 1)]):
        header |= {f"Segment{at}_Name": name, f"Segment{at}_Layer": at, f"Segment{at}_LabelValue": value}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), layers, header)
    masks = measure("retina", photo, tmp_path / "a.seg.nrrd").masks
    np.testing.assert_equal(masks, {name: labels[name] for name in ("vessels", "disc")})
