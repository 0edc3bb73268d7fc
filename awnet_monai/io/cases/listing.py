"""A data set in a config: a list of cases that is made when it is first used."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from awnet_monai.io.cases.case import Case

__all__ = ["Cases"]


class Cases(Sequence[Case]):
    """What ``find`` returns for these ``arguments``. Building a config's parts then reads no data."""

    def __init__(self, find: Callable[..., list[Case]], **arguments: Any) -> None:
        self.find, self.arguments = find, arguments

    @cached_property
    def _cases(self) -> list[Case]:
        return self.find(**self.arguments)

    def __len__(self) -> int:
        return len(self._cases)

    def __iter__(self) -> Iterator[Case]:
        return iter(self._cases)

    def __getitem__(self, index: Any) -> Any:
        return self._cases[index]
