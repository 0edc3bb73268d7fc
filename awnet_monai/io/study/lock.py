"""One run at a time in a folder. The system frees the lock when its process ends, however that happens."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from awnet_monai.errors import UsageError
from awnet_monai.io.atomic import writing
from awnet_monai.io.study.records import FOLDER

__all__ = ["locked"]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold ``folder``, or refuse at once if another run does."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, and the output must be a folder")
    lock = FileLock(folder / FOLDER / "lock", timeout=0)
    with writing(folder / FOLDER / "lock"):
        try:
            lock.acquire()
        except Timeout:
            raise UsageError(f"{folder} is in use by another run; wait for it, or choose another folder") from None
    try:
        yield
    finally:
        lock.release()
