"""A DICOM file's stored values, whatever they were compressed with."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pydicom

from awnet_monai.errors import InputError

__all__ = ["decode"]

_JPEG_FAMILY = "1.2.840.10008.1.2.4."
_LOSSY_JPEG, _LOSSLESS_JPEG, _JPEG_LS = ("50", "51"), ("57", "70"), ("80", "81")
_JPEG_2000 = ("90", "91", "201", "202", "203")
# MONAI Label needs pydicom 2, which keeps these functions elsewhere, and leaves YBR as it is.
_IS_OLD = not hasattr(pydicom, "pixels")


def decode(dataset: pydicom.Dataset) -> np.ndarray:
    """Return ``(frames, rows, columns, samples)``. Colour, a palette's included, is RGB."""
    colour = pydicom.pixel_data_handlers.util if _IS_OLD else pydicom.pixels
    syntax, model = dataset.file_meta.TransferSyntaxUID, str(dataset.get("PhotometricInterpretation"))
    kind = syntax.removeprefix(_JPEG_FAMILY)
    try:
        if kind in (*_LOSSY_JPEG, *_LOSSLESS_JPEG, *_JPEG_LS, *_JPEG_2000):
            pixels, is_converted = _decompressed(dataset, kind), kind in _LOSSY_JPEG
        else:
            pixels, is_converted = dataset.pixel_array, not _IS_OLD
        pixels = pixels.reshape(-1, dataset.Rows, dataset.Columns, dataset.get("SamplesPerPixel") or 1)
        if model == "PALETTE COLOR":
            return np.asarray(colour.apply_color_lut(pixels[..., 0], dataset))[..., :3]
        is_ybr = model.startswith("YBR_FULL") and not is_converted
        return np.asarray(colour.convert_color_space(pixels, model, "RGB") if is_ybr else pixels)
    except Exception as error:
        name, reason = Path(str(dataset.filename)).name, " ".join(str(error).split())[:200]
        raise InputError(f"the pixels of {name} ({syntax.name}) cannot be decoded: {reason}") from None


def _decompressed(dataset: pydicom.Dataset, kind: str) -> np.ndarray:
    count = int(dataset.get("NumberOfFrames") or 1)
    if _IS_OLD:
        frames = pydicom.encaps.generate_pixel_data_frame(dataset.PixelData, count)
    else:
        frames = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=count)
    pixels = np.stack([_frame(frame, kind, dataset) for frame in frames])
    if not dataset.get("PixelRepresentation"):
        return pixels
    spare = 8 * pixels.itemsize - dataset.BitsStored  # the codecs know nothing of signs
    return np.asarray((pixels << spare).view(f"i{pixels.itemsize}") >> spare)


def _frame(content: bytes, kind: str, dataset: pydicom.Dataset) -> np.ndarray:
    import imagecodecs

    if kind in _JPEG_2000:
        return imagecodecs.jpeg2k_decode(content)
    if kind in _JPEG_LS:
        return imagecodecs.jpegls_decode(content)
    # A JPEG's own marker says what its colours are. With none, the header does.
    is_rgb = dataset.PhotometricInterpretation == "RGB" and b"JFIF" not in content[:32]
    is_converted = re.search(rb"(?s)Adobe.{6}\x01", content[:64])
    as_stored = dataset.SamplesPerPixel == 3 and (is_rgb or kind in _LOSSLESS_JPEG) and not is_converted
    space = "RGB" if as_stored else None
    return imagecodecs.jpeg8_decode(content, colorspace=space, outcolorspace=space)
