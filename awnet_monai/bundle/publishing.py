"""Leaving trained weights in a bundle that runs as it is, and describes them."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from awnet_monai.bundle.description import OWN_LICENCE, card_of, metadata_of
from awnet_monai.bundle.location import METADATA, Bundle, find_bundle
from awnet_monai.engines import processes
from awnet_monai.errors import UsageError
from awnet_monai.format1.bundle import todays_files, upgrade
from awnet_monai.io.atomic import atomic, keep_aside
from awnet_monai.io.cases.case import Case
from awnet_monai.io.files import checksum
from awnet_monai.model.declaration import Declaration
from awnet_monai.model.structures import declare_structure
from awnet_monai.model.weights import save_model

__all__ = ["Publisher"]


class Publisher:
    """Saves weights into ``output_dir``. Whatever it replaces there is first kept under another name.

    Args:
        bundle_root: the bundle being trained, whose configs are copied where they are missing.
        output_dir: the bundle to make or update.
        finetune: the weights start from that bundle's, and so keep its licence.
    """

    def __init__(self, bundle_root: str | Path, output_dir: str | Path, finetune: bool = False) -> None:
        self.bundle_root, self.output_dir, self.from_scratch = Path(bundle_root), Path(output_dir), not finetune
        self._written: set[Path] = set()

    def check(self, model: Declaration) -> None:
        """Refuse a folder that is another task's bundle."""
        if (self.output_dir / METADATA).exists() and (task := Bundle.at(self.output_dir).task) != model.task:
            raise UsageError(f"{self.output_dir} is a {task} bundle; choose a new or empty folder")

    def __call__(self, network: Any, model: Declaration, cases: Sequence[Case] = (), name: str = "model.pt") -> None:
        """Save ``network``, which ``model`` declares and which was trained on ``cases``, as ``models/<name>``."""
        if processes.rank() > 0:
            return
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
        with atomic(weights := target / "models" / name) as partial:
            save_model(network, partial, model)
            if kept := self._keep(weights, checksum(partial)):
                print(f"The weights that were here are now {kept}", file=sys.stderr)
        if name == "model.pt" or not (target / "models" / "model.pt").exists():
            shipped = json.loads((find_bundle(model.task).root / METADATA).read_bytes())
            own = {"authors": "Whoever trained it with awnet-monai", "copyright": "See LICENSE."}
            base |= {key: text for key, text in own.items() if base.get(key) == shipped[key]}
            inherited = [] if self.from_scratch else [path.read_bytes() for path in source.root.glob("LICENSE")]
            self._put(target / "LICENSE", inherited[0] if inherited else OWN_LICENCE.encode())
            self._put(target / "docs" / "README.md", card_of(model).encode())
            self._put(target / METADATA, metadata_of(model, network.arguments, base).encode())
        print(f"Saved {weights}", file=sys.stderr)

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
