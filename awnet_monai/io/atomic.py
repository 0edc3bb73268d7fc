"""Writing a file so that it is either whole or absent."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from awnet_monai.errors import AwnetError

__all__ = ["DiskFull", "atomic", "writing"]


class DiskFull(AwnetError):
    """There is no room, so there is no use in going on."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder for ``path``, and turn the system's errors into ours."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        message = f"cannot write {path}: {error.strerror or error}"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(f"{message}. Make room, and the same command finishes the rest") from error
        raise AwnetError(message) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden file to write, which becomes ``path`` if the block succeeds.

    It ends as ``path`` does, for writers that go by the extension. A later run reuses what a killed one left.
    """
    partial = path.with_name(f".partial-{path.name}")
    with writing(path):
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
