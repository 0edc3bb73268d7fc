"""Telling which of a run's cases a folder knows already, and naming the files of the rest."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from awnet_monai.errors import NotForThisTask
from awnet_monai.io.cases.case import Case, file_names, short_names
from awnet_monai.io.fingerprint import content_digest, fingerprint
from awnet_monai.io.study.ledger import Ledger
from awnet_monai.io.study.outputs import Output
from awnet_monai.io.study.records import Entry, File, place_of

__all__ = ["claim_files", "identify"]


def identify(ledger: Ledger, cases: Sequence[Case], task: str, structure: str) -> list[Entry]:
    """Each case's entry, which is added if the folder has none.

    A case is the one that was at its place before, or else one with the same bytes that has been moved or renamed.
    A name alone decides nothing, so another cohort with the same names gets entries of its own.
    """
    kind, places = f"{task} {structure}".strip(), [place_of(case.path) for case in cases]
    known = {(e.place, e.series): e for e in ledger.entries.values() if e.kind in (kind, task)}
    found = [known.pop((place, case.series), None) for case, place in zip(cases, places, strict=True)]
    by_content, in_this_run = defaultdict(list), set(places)
    for entry in known.values():
        if entry.content:
            by_content[entry.content].append(entry)
        elif entry.place in in_this_run and not entry.mask_sums(ledger.folder):  # its files have been grouped anew
            del ledger.entries[entry.id]
    roots = {root: place_of(root) for root in {case.root for case in cases}}

    def has_moved(entry: Entry, case: Case) -> bool:
        if entry.root == roots[case.root]:
            return entry.place in in_this_run or not os.path.lexists(case.root / entry.input)
        return PurePosixPath(entry.input).name == case.path.name or entry.input == "."

    entries = []
    for case, place, old in zip(cases, places, found, strict=True):
        if old is None and by_content and not case.fault:
            alike = by_content.get(_digest(case), [])
            if old := min((e for e in alike if has_moved(e, case)), key=lambda e: e.input != case.input, default=None):
                alike.remove(old)
        if old is None:
            ids = ("c" + fingerprint(kind, case.input, case.series, count)[:10] for count in itertools.count())
            old = Entry(id=next(name for name in ids if name not in ledger.entries), kind=kind, place="")
        if old.place != place or not old.root:
            old.place, old.root, old.input = place, roots[case.root], case.input
        old.kind, old.series, old.columns = kind, case.series, dict(case.columns) or old.columns
        for file in old.files.values():
            file.holds = tuple(name or structure for name in file.holds)
        entries.append(ledger.entries.setdefault(old.id, old))
    return entries


def claim_files(ledger: Ledger, cases: Sequence[Case], entries: Sequence[Entry], outputs: Sequence[Output]) -> None:
    """Give each entry a file for each output, mirroring the input tree, where there is no file but its own."""
    folder, real = ledger.folder, _real_paths()
    inputs = {real(file) for case in cases for file in case.files}
    for entry in entries:  # one that has become a label is no longer ours to replace
        entry.files = {end: file for end, file in entry.files.items() if real(folder / file.path) not in inputs}
    paths = {path.casefold() for path in ledger.claimed()}
    names = {(entry.kind, entry.name.casefold()) for entry in ledger.entries.values()}

    def is_free(name: str, entry: Entry, endings: list[str]) -> bool:
        taken = ((name + end).casefold() in paths or os.path.lexists(folder / (name + end)) for end in endings)
        return (name == entry.name or (entry.kind, name.casefold()) not in names) and not any(taken)

    for case, entry, short in zip(cases, entries, short_names(cases), strict=True):
        if isinstance(case.fault, NotForThisTask):
            continue
        if missing := [output for output in outputs if output.ending not in entry.files]:
            endings = [output.ending for output in missing]
            choices = itertools.chain(filter(None, [entry.name]), file_names(case, short))
            name = next(name for name in choices if is_free(name, entry, endings))
            entry.name = entry.name or name
            names.add((entry.kind, entry.name.casefold()))
            paths.update((name + ending).casefold() for ending in endings)
            entry.files |= {o.ending: File(path=name + o.ending, column=o.column, holds=o.holds) for o in missing}


def _digest(case: Case) -> str:
    try:
        return content_digest(case.image)
    except OSError:  # its row will say so
        return ""


def _real_paths() -> Callable[[os.PathLike[str]], str]:
    """``realpath``, which looks up each folder only once."""
    folders: dict[str, str] = {}

    def real(path: os.PathLike[str]) -> str:
        folder, name = os.path.split(path)
        if folder not in folders:
            folders[folder] = os.path.realpath(folder)
        return os.path.realpath(path) if os.path.islink(path) else os.path.join(folders[folder], name)

    return real
