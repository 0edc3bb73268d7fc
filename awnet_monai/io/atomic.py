"""Writing a file so that it is either whole or absent, and keeping the one that it replaces."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from awnet_monai.errors import AwnetError
from awnet_monai.io.files import checksum, stem

__all__ = ["DiskFull", "atomic", "atomic_folder", "keep_aside", "writing"]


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
    """Yield a hidden file to write, which becomes ``path`` if the block succeeds and has left it there.

    It ends as ``path`` does, for writers that go by the extension. A later run reuses what a killed one left.
    """
    partial = path.with_name(f".partial-{path.name}")
    with writing(path):
        try:
            yield partial
            if partial.exists():
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, which becomes the new folder ``path`` if the block succeeds."""
    partial = path.with_name(f".partial-{path.name}")
    with writing(path):
        try:
            partial.mkdir(exist_ok=True)
            yield partial
            partial.rename(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def keep_aside(path: Path, folder: Path | None = None) -> Path:
    """Copy a file that is about to be replaced to a name made from its content, beside it or in ``folder``."""
    name = stem(path)
    kept = (folder or path.parent) / f"{name}.replaced-{checksum(path)[:8]}{path.name.removeprefix(name)}"
    with atomic(kept) as partial:
        shutil.copyfile(path, partial)
    return kept
