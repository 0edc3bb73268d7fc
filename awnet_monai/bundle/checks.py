"""Settling a config before any work starts: every name is known, every setting is in range, and every part builds."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from monai.bundle import ConfigParser
from monai.bundle.utils import DEFAULT_MLFLOW_SETTINGS

from awnet_monai.bundle.config_files import read_yaml
from awnet_monai.bundle.location import find_bundle
from awnet_monai.bundle.settings import PATHS, SETTINGS, Chosen, convert
from awnet_monai.errors import AwnetError, UsageError, cause_of, describe

__all__ = ["LAID_OVER", "build", "settle"]

# These configs hold only what differs from another.
LAID_OVER = {"evaluate": "inference", "measure": "inference"}

# These change no row. Paths and descriptions may name a patient.
_UNRECORDED = ("workers", "report", "overlay", "probability", "write_fov", "segments", "format", "series", "split")
_TRACKING: Any = DEFAULT_MLFLOW_SETTINGS["configs"]
_MONAIS_OWN = {"_meta_", "imports", "initialize", "run", "finalize", "tracking_uri", "experiment_name", "run_name"}


def settle(parser: ConfigParser, task: str, name: str, origins: Mapping[str, str] | None = None) -> None:
    """Check the config ``name`` with all that has been laid over it, and give each setting its own type.

    ``origins`` gives the file that a name came from, or nothing for one that a program may run.
    """
    config, origins = parser.get(), origins or {}
    shipped = {path.stem: read_yaml(path) for path in (find_bundle(task).root / "configs").glob("*.yaml")}
    known = {**shipped.get(LAID_OVER.get(name, ""), {}), **shipped[name]}
    for overlay in shipped.values():
        if all(key.lstrip("+") in parser for key in overlay):
            known = {**overlay, **known}
    used = set(re.findall(r"[@%](\w+(?:::\w+)*)", json.dumps(config, default=repr).replace("#", "::")))
    free = (
        _MONAIS_OWN
        | {key for key, origin in origins.items() if not origin}
        | ({*_TRACKING} if "run_name" in config else set())
    )
    for key, choices in _strangers(config, known):
        if key not in free and not any(f"{other}::".startswith(f"{key}::") for other in used):
            close = difflib.get_close_matches(key.rpartition("::")[2].lower(), choices, 1)
            where, hint = (
                f"{origins[key]}: " if key in origins else "",
                f"; did you mean {close[0]!r}?" if close else "",
            )
            raise UsageError(f"{where}there is no setting {key.replace('::', '#')!r}{hint}")

    # This handler is MONAI's way to start from the bundle's weights, and the one that MONAI Label takes.
    if any(isinstance(h, dict) and h.get("_target_") == "CheckpointLoader" for h in parser.get("train::handlers", ())):
        parser["finetune"] = True
    names = [key for key in config if key in SETTINGS[task] and key in known]
    parser.update({key: convert(task, key, value) for key, value in [(key, build(parser, key)) for key in names]})
    if "chosen" in known:
        parser["chosen"] = Chosen({key: parser[key] for key in names if key not in (*PATHS, *_UNRECORDED)})


def build(parser: ConfigParser, part: str) -> Any:
    """Building reads no data, so whatever goes wrong is a wrong call."""
    try:
        return parser.get_parsed_content(part)
    except Exception as error:
        cause = cause_of(error)
        raise UsageError(
            str(cause) if isinstance(cause, AwnetError) else f"in the config's {part}: {describe(error)}"
        ) from None


def _strangers(config: Any, known: Any, above: str = "") -> Iterator[tuple[str, list[str]]]:
    """Names that the shipped config lacks, with those that it has there. A part refuses its own when it is built."""
    if isinstance(config, dict) and isinstance(known, dict):
        for key, value in config.items():
            if key in known:
                yield from _strangers(value, known[key], f"{above}{key}::")
            elif "_target_" not in config and "_target_" not in known and not above.startswith(("plan::", "_meta_")):
                yield f"{above}{key}", list(known)
