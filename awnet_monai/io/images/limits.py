"""The largest inputs that are accepted. Readers check them from the header, before decoding."""

from __future__ import annotations

import math
from collections.abc import Sequence

from awnet_monai.errors import InputError

__all__ = ["MAX_PIXELS", "MAX_VOXELS", "check_size"]

MAX_PIXELS = 80_000_000
MAX_VOXELS = 300_000_000


def check_size(shape: Sequence[int]) -> None:
    """Refuse a photo (two sizes) or a volume (three) that is past its limit."""
    limit, unit = (MAX_PIXELS, "pixels") if len(shape) == 2 else (MAX_VOXELS, "voxels")
    if math.prod(int(size) for size in shape) > limit:
        raise InputError(f"{'×'.join(map(str, shape))} is over the limit of {limit // 10**6} million {unit}")
