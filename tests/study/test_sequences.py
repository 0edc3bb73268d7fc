"""Any sequence of runs, edits, renames and kills: no byte that the user wrote is lost, and no row is stale."""

import contextlib
import csv
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from awnet_monai import CohortRunner, find_photos
from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle
from awnet_monai.errors import AwnetError, cause_of
from awnet_monai.io.study.study import Study
from awnet_monai.retina.fov import find_field_of_view
from tests.helpers import read, results
from tests.samples import drawn_fundus, save

PICK = st.integers(0, 99)


class Killed(BaseException):
    """No handler of ours sees it."""


@contextlib.contextmanager
def killed_at(count):
    """The ``count``-th renaming or deletion of a file never happens, and nor does any change after it."""
    steps = iter(range(10**6))

    def until_killed(real, counts=True):
        def call(*arguments, **options):
            if state["dead"] or (counts and next(steps) == count):
                state["dead"] = True
                raise Killed
            return real(*arguments, **options)

        return call

    state = {"dead": False}
    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        for name in ("replace", "unlink", "open"):
            patch.setattr(Path, name, until_killed(getattr(Path, name), name != "open"))
        patch.setattr(Study, "update", until_killed(Study.update, False))
        yield


class Folder(RuleBasedStateMachine):
    def __init__(self, runners):
        super().__init__()
        self.top, self.runners, self.count = Path(tempfile.mkdtemp()), runners, 0
        self.out, self.cohorts = self.top / "out", [self.top / "a", self.top / "b"]
        self.masks, self.others, self.notes = {}, set(), {}
        for cohort in self.cohorts:
            for name in ("left", "right"):
                save(drawn_fundus(self.fresh(), 48)[0], cohort / f"{name}.png")
        self.run(0, 0, None)

    def teardown(self):
        shutil.rmtree(self.top)

    def fresh(self):
        self.count += 1
        return self.count

    def pick(self, pattern, at, folder=None):
        paths = sorted((folder or self.out).glob(pattern))
        return paths[at % len(paths)] if paths else None

    @rule(which=PICK, cohort=PICK, kill=st.none() | st.integers(0, 14))
    def run(self, which, cohort, kill):
        like, source = self.runners[which % len(self.runners)], self.cohorts[cohort % 2]
        runner = CohortRunner(find_photos(source), like.analysis, like.outputs, self.out, report=like.report, workers=1)
        with killed_at(kill):
            try:
                runner.run()
            except Exception as error:
                assert isinstance(cause_of(error), AwnetError) and "failed" in str(error)
        self.nothing_is_lost()
        if kill is None:
            self.rows_are_true(source)

    def nothing_is_lost(self):
        assert {path: path.read_bytes() for path in self.masks} == self.masks
        assert self.others <= {path.read_bytes() for path in self.out.rglob("*") if path.is_file()}
        assert {row["case"]: row["note"] for row in results(self.out) if row.get("note")} == self.notes

    def rows_are_true(self, source):
        rows = [row for row in results(self.out) if row["status"] in ("ok", "doubtful")]
        assert len({row["mask"] for row in rows}) == len(rows)
        for row in rows:
            assert (row["edited"] == "true") == (self.out / row["mask"] in self.masks)
        for path in source.iterdir():
            if path.stat().st_size:
                fov = find_field_of_view(read(path)).mask
                own = [
                    (read(self.out / r["mask"]), float(r["vessel_density"])) for r in rows if r["input"] == path.name
                ]
                assert any(np.isclose((mask[fov] > 0).mean(), density, rtol=1e-4) for mask, density in own)

    @rule(at=PICK)
    def correct_a_mask(self, at):
        if path := self.pick("[!.]*_mask.png", at):
            self.masks[path] = save(drawn_fundus(self.fresh(), 48)[1], path).read_bytes()

    @rule(at=PICK)
    def discard_a_mask(self, at):
        if path := self.pick("[!.]*_mask.png", at):
            self.masks.pop(path, None)
            path.unlink()

    @rule(at=PICK)
    def scribble_on_a_picture_or_the_report(self, at):
        if (path := self.pick("[!.]*.[jh][pt][gm]*", at)) and path.read_bytes() not in self.others:
            path.write_text(f"mine {self.fresh()}")
            self.others.add(path.read_bytes())

    @precondition(lambda self: results(self.out))
    @rule(at=PICK, resort=st.booleans())
    def write_in_the_table(self, at, resort):
        rows = [{"note": "", **row} for row in results(self.out)]
        row = rows[at % len(rows)]
        row["note"] = self.notes[row["case"]] = f"note; {self.fresh()}"
        with open(self.out / "results.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, list(row))
            writer.writeheader()
            writer.writerows(rows[::-1] if resort else rows)

    @rule(cohort=PICK)
    def move_a_cohort(self, cohort):
        self.cohorts[cohort % 2] = self.cohorts[cohort % 2].rename(self.top / f"moved{self.fresh()}")

    @rule(cohort=PICK, at=PICK, how=st.sampled_from(["rename", "replace", "damage", "touch"]))
    def change_a_photo(self, cohort, at, how):
        path = self.pick("*", at, self.cohorts[cohort % 2])
        if how == "rename":
            path.rename(path.with_name(f"renamed{self.fresh()}.png"))
        elif how == "replace":
            save(drawn_fundus(self.fresh(), 48)[0], path)
        else:
            path.write_bytes(b"" if how == "damage" else path.read_bytes())
            os.utime(path, (self.fresh(), self.fresh()))


def test_no_byte_that_the_user_wrote_is_lost(archive):
    variants = [{}, {"threshold": 0.2}, {"overlay": True, "report": True}, {"probability": True, "threshold": 0.2}]
    bundle, quick = find_bundle("retina", archive / "retina"), {"geometry": False}
    runners = [open_config(bundle, "inference", (), quick | own).get_parsed_content("evaluator") for own in variants]
    run_state_machine_as_test(lambda: Folder(runners), settings=settings(max_examples=40, stateful_step_count=30))
