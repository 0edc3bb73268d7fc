"""The errors that are addressed to users, and how they reach the terminal."""

from __future__ import annotations

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

__all__ = [
    "AwnetError",
    "InputError",
    "NotForThisTask",
    "Stray",
    "UsageError",
    "cause_of",
    "describe",
    "naming",
    "report",
    "report_errors_briefly",
]


class AwnetError(Exception):
    """A fault that one line explains, with no traceback."""

    exit_status = 1


class UsageError(AwnetError):
    """The call was wrong: a missing folder, an unknown setting, a device that is absent."""

    exit_status = 2


class InputError(AwnetError):
    """A file is damaged, ambiguous or past a limit."""


class NotForThisTask(InputError):
    """A file is sound, but is not an image for this task. Its case is ``skipped``."""


class Stray(NotForThisTask):
    """A file that nobody would take for such an image, or a label. These are counted, and get no rows."""


def cause_of(error: BaseException) -> BaseException:
    """Return our error, or the system's, from inside the ``RuntimeError`` layers that MONAI adds."""
    while not isinstance(error, AwnetError | OSError) and error.__cause__ is not None:
        error = error.__cause__
    return error


def describe(error: BaseException) -> str:
    """One line that gives the cause of any error."""
    cause = cause_of(error)
    if isinstance(cause, MemoryError) or getattr(cause, "errno", None) == errno.ENOMEM:
        return "there is not enough memory for it"
    if isinstance(cause, OSError):
        return f"cannot be read: {cause.strerror or cause}"
    text = " ".join(str(cause).split())
    return text if isinstance(cause, AwnetError) else f"{type(cause).__name__}: {text}"


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put ``subject``, such as a file, before the cause of whatever goes wrong. A wrong call stays one."""
    try:
        yield
    except Exception as error:
        if isinstance(cause := cause_of(error), UsageError):
            raise cause from None
        raise InputError(f"{subject}: {describe(error)}") from error


def report(error: BaseException) -> None:
    """End the program with one line and an exit status, if ``error`` is ours or is Ctrl-C."""
    cause = cause_of(error)
    if isinstance(cause, AwnetError):
        print(f"awnet: {cause}", file=sys.stderr)
        sys.exit(cause.exit_status)
    if isinstance(cause, KeyboardInterrupt):
        print("awnet: interrupted. The same command carries on from here.", file=sys.stderr)
        sys.exit(130)


def report_errors_briefly() -> None:
    """Have :func:`report` see uncaught errors, in a program whose ``main`` is not ours."""
    sys.excepthook = _hook


def _hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    report(error)
    sys.__excepthook__(kind, error, traceback)
