import gzip
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom.pixels import convert_color_space

from awnet_monai.errors import InputError
from awnet_monai.io.images.photos import read_photo, read_pixel_size
from tests.samples import fundus, fundus_dicom, save, save_dicom

RGB = fundus(96, 64)
GREY = RGB[..., 1:2]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(f"a.{extension}", {}) for extension in ("png", "ppm", "bmp", "TIF")],
        ("a.tif", {"compression": "tiff_lzw", "dpi": (300, 150)}),
        ("a.webp", {"lossless": True}),
        ("really_png.jpg", {"format": "PNG"}),
    ],
)
def test_every_format_gives_the_same_array(tmp_path, name, options):
    np.testing.assert_array_equal(read_photo(save(RGB, tmp_path / name, **options)), RGB)


def test_stares_gzipped_ppm(tmp_path):
    (tmp_path / "a.ppm.gz").write_bytes(gzip.compress(save(RGB, tmp_path / "a.ppm").read_bytes()))
    np.testing.assert_array_equal(read_photo(tmp_path / "a.ppm.gz"), RGB)


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("CMYK", "a.jpg")])
def test_colour_models_give_what_a_viewer_shows(tmp_path, mode, name):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name, quality=98)
    assert np.abs(read_photo(tmp_path / name).astype(int) - RGB).mean() < 2


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_palette_gives_its_colours(tmp_path, name):
    palette, image = np.random.default_rng(0).integers(256, size=(256, 3)), Image.fromarray(GREY[..., 0])
    image.putpalette(palette.ravel().tolist())
    image.save(tmp_path / name)
    np.testing.assert_array_equal(read_photo(tmp_path / name), palette[GREY[..., 0]])


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm"])
@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["colour", "grey"])
def test_twelve_bits_in_sixteen_keep_their_depth(tmp_path, name, pixels):
    deep, path = pixels.astype(np.uint16) * 16 + 5, tmp_path / name.replace("ppm", "ppm" if pixels is RGB else "pgm")
    cv2.imwrite(path, deep[..., ::-1])
    np.testing.assert_array_equal(read_photo(path), deep)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize(("tag", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_rotation_tags_are_applied_once(tmp_path, name, tag, turns):
    exif = Image.Exif()
    exif[274] = tag
    path = save(RGB, tmp_path / name, exif=exif, **({"quality": 100, "subsampling": 0} if "jpg" in name else {}))
    assert np.abs(read_photo(path).astype(int) - np.rot90(RGB, turns)).max() < 5


def test_fundus_dicom_is_converted_once(tmp_path):
    planar = fundus_dicom(RGB, PlanarConfiguration=1, PixelData=RGB.transpose(2, 0, 1).tobytes())
    ybr = fundus_dicom(convert_color_space(RGB, "RGB", "YBR_FULL"), PhotometricInterpretation="YBR_FULL")
    inverted = fundus_dicom(255 - GREY[..., 0], PhotometricInterpretation="MONOCHROME1")
    for dataset, expected in [(fundus_dicom(RGB), RGB), (planar, RGB), (ybr, RGB), (inverted, GREY)]:
        np.testing.assert_allclose(read_photo(save_dicom(dataset, tmp_path / "no_extension")), expected * 1.0, atol=2)


@pytest.mark.parametrize(("spacing", "expected"), [([0.006, 0.006], 6), ([0.006, 0.01], None), (None, None)])
def test_pixel_size(tmp_path, spacing, expected):
    assert read_pixel_size(save_dicom(fundus_dicom(RGB, PixelSpacing=spacing), tmp_path / "a.dcm")) == expected


def test_damaged_and_ambiguous_files_are_refused(tmp_path):
    whole = save(fundus(), tmp_path / "half.jpg").read_bytes()
    (tmp_path / "half.jpg").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(OSError, match="truncated"):
        read_photo(tmp_path / "half.jpg")
    with pytest.raises(InputError, match="2 pages"):
        read_photo(save(RGB, tmp_path / "pages.tif", save_all=True, append_images=[Image.fromarray(RGB)]))


@pytest.mark.parametrize("side", [9_000, 10_000, 60_000])
def test_the_pixel_limit_is_checked_from_the_header(tmp_path, side):
    content = bytearray(save(RGB, tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    for path in (tmp_path / "a.png", save_dicom(fundus_dicom(RGB, Rows=side, Columns=side), tmp_path / "a.dcm")):
        with pytest.raises(InputError, match="limit of 80 million pixels"):
            read_photo(path)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_a_tiff_that_starts_with_its_thumbnail(tmp_path, kind):
    photo = np.random.default_rng(0).integers(np.iinfo(kind).max, size=(40, 60, 3), dtype=kind)
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(photo[::4, ::4], subfiletype=1, photometric="rgb")
        file.write(photo, photometric="rgb")
    np.testing.assert_array_equal(read_photo(tmp_path / "a.tif"), photo)
