"""Leaving trained weights in a bundle that runs as it is, and describes them."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from awnet_monai.bundle.description import OWN_LICENCE, card_of, metadata_of
from awnet_monai.bundle.location import COMPANIONS, METADATA, Bundle, find_bundle
from awnet_monai.engines import processes
from awnet_monai.errors import UsageError
from awnet_monai.format1.bundle import todays_files, upgrade
from awnet_monai.io.atomic import atomic, keep_aside
from awnet_monai.io.cases.case import Case
from awnet_monai.io.files import checksum
from awnet_monai.model.declaration import Declaration
from awnet_monai.model.structures import declare_structure
from awnet_monai.model.weights import read_model, save_model, with_companions

__all__ = ["Publisher"]

_MAIN = "model.pt"


class Publisher:
    """Saves weights into ``output_dir``. Whatever it replaces there is first kept under another name.

    Args:
        bundle_root: the bundle being trained, whose configs are copied where they are missing.
        output_dir: the bundle to make or update.
        finetune: the weights start from that bundle's, and so keep its licence.
        part: ``model``, or the name of a companion network. The bundle's other networks are copied with it, unless
            the main one is new, or no longer finds what it did.
    """

    def __init__(
        self, bundle_root: str | Path, output_dir: str | Path, finetune: bool = False, part: str = "model"
    ) -> None:
        self.file = f"{part}.pt"
        self.bundle_root, self.output_dir, self.from_scratch = Path(bundle_root), Path(output_dir), not finetune
        self._written: set[Path] = set()

    def check(self, model: Declaration) -> None:
        """Refuse a folder that is another task's bundle."""
        if (self.output_dir / METADATA).exists() and (task := Bundle.at(self.output_dir).task) != model.task:
            raise UsageError(f"{self.output_dir} is a {task} bundle; choose a new or empty folder")
        if self.file != _MAIN:
            main = self.output_dir / "models" / _MAIN
            own = read_model(main if main.exists() else self.bundle_root / "models" / _MAIN, model.task).declaration
            if not own.accepts(model):
                raise UsageError(f"a network for the {model.title} cannot join one that finds the {own.title}")
        elif model.main.within:
            raise UsageError(f"classes within the {model.main.within} need a network of their own; set part to a name")

    def __call__(self, network: Any, model: Declaration, cases: Sequence[Case] = (), name: str = "") -> None:
        """Save ``network``, which ``model`` declares and which was trained on ``cases``, as ``models/<name>``."""
        if processes.rank() > 0:
            return
        name = name or self.file
        source, target, model = Bundle.at(self.bundle_root), self.output_dir, _named_as_in(cases, model)
        if (target / METADATA).exists() and Bundle.at(target).format == 1:
            upgrade(Bundle.at(target))
            source = Bundle.at(self.bundle_root)
        files = {f"configs/{path.name}": path.read_bytes() for path in source.root.glob("configs/*.*")}
        files |= todays_files(source) if source.format == 1 else {}
        base = json.loads((target / METADATA).read_bytes() if (target / METADATA).exists() else files[METADATA])
        for path, content in files.items():
            if not (target / path).exists() and path != METADATA and ".replaced-" not in path:
                self._put(target / path, content)
        companions = self._bring_others(source, model, base.get(COMPANIONS, []))
        with atomic(weights := target / "models" / name) as partial:
            save_model(network, partial, model)
            if kept := self._keep(weights, checksum(partial)):
                print(f"The weights that were here are now {kept}", file=sys.stderr)
        if name == self.file or not (target / "models" / _MAIN).exists():
            main = read_model(weights if self.file == _MAIN else weights.with_name(_MAIN), model.task)
            whole = with_companions(main.declaration, [weights.with_name(file) for file in companions])
            self._describe(source, whole, main.arguments, base)
        print(f"Saved {weights}", file=sys.stderr)

    def _bring_others(self, source: Bundle, model: Declaration, listed: list[str]) -> list[str]:
        """Copy the networks that stay as they are, where they are missing. Returns the companions' files."""
        own, target = source.root / "models", self.output_dir / "models"
        if self.file != _MAIN:
            listed = list(dict.fromkeys([*listed, self.file]))
        elif (
            not listed
            or self.from_scratch
            or read_model(own / _MAIN, model.task).declaration.main.name != model.main.name
        ):
            return listed if (self.output_dir / METADATA).exists() else []
        for file in {_MAIN, *listed} - {self.file}:
            if not (target / file).exists():
                self._put(target / file, (own / file).read_bytes())
        return listed

    def _describe(self, source: Bundle, model: Declaration, arguments: dict[str, Any], base: dict[str, Any]) -> None:
        target = self.output_dir
        shipped = json.loads((find_bundle(model.task).root / METADATA).read_bytes())
        own = {"authors": "Whoever trained it with awnet-monai", "copyright": "See LICENSE."}
        base = base | {key: text for key, text in own.items() if base.get(key) == shipped[key]}
        is_all_new = self.from_scratch and model.own == list(model.structures)
        inherited = [] if is_all_new else [path.read_bytes() for path in source.root.glob("LICENSE")]
        self._put(target / "LICENSE", inherited[0] if inherited else OWN_LICENCE.encode())
        self._put(target / "docs" / "README.md", card_of(model).encode())
        self._put(target / METADATA, metadata_of(model, arguments, base).encode())

    def _put(self, path: Path, content: bytes) -> None:
        with atomic(path) as partial:
            partial.write_bytes(content)
            self._keep(path, checksum(partial))

    def _keep(self, path: Path, new: str) -> Path | None:
        """Keep a file that is about to change, unless this training wrote it a stage ago."""
        is_passing = path in self._written
        self._written.add(path)
        return None if is_passing or checksum(path) in ("", new) else keep_aside(path)


def _named_as_in(cases: Sequence[Case], model: Declaration) -> Declaration:
    """``label_values`` may pick another of a public data set's organs than the one that the model was named for."""
    known = {tuple(values): name for case in cases for name, values in case.label_values.items()}
    name = known.get(tuple(model.main.label_values or ()), model.main.name)  # type: ignore[arg-type]
    if name in model.names or model.main.name not in known.values():
        return model
    fields = model.main.model_dump(include={"channels", "threshold", "label_values"})
    return model.model_copy(update={"structures": (declare_structure({"name": name, **fields}), *model.structures[1:])})
