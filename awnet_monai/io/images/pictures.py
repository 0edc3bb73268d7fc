"""Ordinary picture files: PNG, JPEG, TIFF, PPM, GIF, BMP and WebP."""

from __future__ import annotations

import gzip
import io
import logging
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from awnet_monai.errors import InputError
from awnet_monai.io.images.limits import MAX_PIXELS, check_size

__all__ = [
    "PICTURE_SUFFIXES",
    "Drawing",
    "as_shown",
    "as_stored",
    "read_drawing",
    "read_picture",
    "shown",
    "write_picture",
]

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is lower
logging.getLogger("tifffile").disabled = True  # it quotes tags, which may name the patient

PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".ppm.gz", ".gif", ".bmp", ".webp"),
)
_FORMATS = ("PNG", "JPEG", "TIFF", "PPM", "GIF", "BMP", "WEBP", "JPEG2000")
_MAX_BYTES = 6 * MAX_PIXELS + 2**20  # 16-bit colour, and a header
_SUBFILE_TYPE, _PHOTOMETRIC, _ORIENTATION = 254, 262, 274
_MOST_PAGES = 8


class Drawing(NamedTuple):
    """``pixels`` are ``(height, width, 1 or 3)``. ``alpha`` and ``palette`` are None where the file has none."""

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    palette: np.ndarray | None = None


def read_picture(path: Path) -> np.ndarray:
    """Return ``(height, width, 1 or 3)`` as a viewer shows it, at the file's own depth."""
    if path.suffix.lower() in (".tif", ".tiff") and (deep := _read_deep_tiff(path)) is not None:
        return deep
    with _picture(path) as (file, image):
        return np.atleast_3d(_read_deep_colour(file, image) if _is_deep_colour(image) else shown(image))


def as_stored(array: np.ndarray, photo: Path) -> np.ndarray:
    """Undo a photo's rotation tag on an array of its size, for programs such as ITK that ignore the tag."""
    tag = _orientation(photo)
    return _turned(array, {6: 8, 8: 6}.get(tag, tag))


def as_shown(array: np.ndarray, photo: Path) -> np.ndarray:
    """The reverse of :func:`as_stored`."""
    return _turned(array, _orientation(photo))


def read_drawing(path: Path) -> Drawing:
    """Read a label's picture, keeping what a viewer would blend away."""
    with _picture(path) as (_, image):
        palette = np.reshape(image.getpalette() or [], (-1, 3)) if image.mode in ("P", "PA") else None
        if not image.has_transparency_data or image.mode.startswith("I"):
            return Drawing(np.atleast_3d(shown(image)), None, palette)
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
        return Drawing(pixels[..., :3], pixels[..., 3], palette)


@contextmanager
def _picture(path: Path) -> Iterator[tuple[BinaryIO, Image.Image]]:
    try:
        with _open(path) as file, Image.open(file, formats=_FORMATS) as image:
            if len(pages := _pages(image)) > 1:
                raise InputError(f"holds {len(pages)} pages, so it is unclear which is the photo; save each as a file")
            image.seek(pages[0])
            check_size(image.size)
            yield file, image
    except Image.DecompressionBombError as error:
        raise InputError(f"is over the limit of {MAX_PIXELS // 10**6} million pixels") from error
    except UnidentifiedImageError as error:
        raise InputError("is damaged, or is not a picture") from error
    except (EOFError, SyntaxError, ValueError, struct.error) as error:  # what Pillow's decoders raise
        raise InputError("is truncated or damaged") from error


def write_picture(array: np.ndarray, path: Path) -> None:
    """Write grey or RGB, of 8 or 16 bits, in the format that the extension names."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 85] if path.suffix == ".jpg" else []
    _, encoded = cv2.imencode(path.suffix, array[..., ::-1] if array.ndim == 3 else array, options)
    path.write_bytes(encoded.tobytes())


def _open(path: Path) -> BinaryIO:
    """Pillow goes by the size of the file under a stream, so a gzipped picture is unpacked first."""
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    with gzip.open(path) as file:
        return io.BytesIO(file.read(_MAX_BYTES))


def _pages(image: Image.Image) -> list[int]:
    """A TIFF's thumbnail is no page, wherever it lies, and nor is the preview in a camera's JPEG."""
    check_size(image.size)
    pages = []
    for page in range(getattr(image, "n_frames", 1) if image.format != "MPO" else 1):
        image.seek(page)
        pages += [] if image.format == "TIFF" and image.getexif().get(_SUBFILE_TYPE, 0) & 1 else [page]
    return pages or [0]


def shown(image: Image.Image) -> np.ndarray:
    """Its pixels, turned by its rotation tag, which is done in place."""
    white_is_zero = image.format == "TIFF" and image.getexif().get(_PHOTOMETRIC) == 0
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        grey = np.asarray(image)
        grey = grey.astype(np.uint16 if image.mode.startswith("I;16") else np.float32)
        return ~grey if white_is_zero and grey.dtype == np.uint16 else grey  # Pillow inverts only 8 bits and fewer
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _orientation(path: Path) -> int:
    if not path.name.lower().endswith(PICTURE_SUFFIXES):
        return 1
    with _picture(path) as (_, image):
        return int(image.getexif().get(_ORIENTATION, 1))


def _turned(array: np.ndarray, tag: int) -> np.ndarray:
    """What a viewer does for each value of the orientation tag."""
    flips = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(tag, ())
    return np.flip(array.swapaxes(0, 1) if 5 <= tag <= 8 else array, flips)


def _read_deep_tiff(path: Path) -> np.ndarray | None:
    """Colour of more than 8 bits, which Pillow would cut down or refuse. None for any other picture."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            pages: list[Any] = [page for page in file.pages[:_MOST_PAGES] if not page.aspage().is_reduced]
            if len(pages) != 1 or (page := pages[0]).samplesperpixel < 3 or np.max(page.bitspersample) <= 8:
                return None
            check_size((page.imagewidth, page.imagelength))
            pixels = np.moveaxis(page.asarray(), page.axes.index("S"), 2)[..., :3]
            return np.ascontiguousarray(_turned(pixels, page.tags.valueof(_ORIENTATION, 1)))
    except tifffile.TiffFileError:  # Pillow says what it is
        return None
    except (ValueError, RuntimeError, struct.error) as error:
        raise InputError("is truncated or damaged") from error


def _is_deep_colour(image: Image.Image) -> bool:
    """Whether Pillow may drop the low byte, which is all the detail of 12 bits stored in 16."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    arguments = getattr(image, "tile", [])[0].args if image.format in ("PNG", "PPM") else ""
    return (
        image.format == "JPEG2000" or ";16" in str(arguments) or (isinstance(arguments, tuple) and arguments[-1] > 255)
    )


def _read_deep_colour(file: BinaryIO, image: Image.Image) -> np.ndarray:
    file.seek(0)
    if (pixels := cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)) is None:
        raise InputError(f"is a damaged {image.format} file")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
