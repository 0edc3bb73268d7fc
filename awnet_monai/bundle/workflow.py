"""Making ``python -m monai.bundle run`` as strict as ``awnet``. MONAI itself takes any name, and any value."""

from __future__ import annotations

import inspect
import os
import sys
from pathlib import Path

from monai.bundle import ConfigParser, ConfigWorkflow

from awnet_monai.bundle.checks import LAID_OVER, build, settle
from awnet_monai.bundle.config_files import read_yaml
from awnet_monai.bundle.settings import PATHS
from awnet_monai.engines.program import keep_freed_memory
from awnet_monai.errors import UsageError, report_errors_briefly

__all__ = ["start_run"]


def start_run(task: str, name: str, part: str) -> None:
    """A config's ``initialize``: report errors in one line, reuse memory, and check the config.

    Args:
        task: ``retina`` or ``liver``.
        name: the config's own, such as ``train``.
        part: the one that its ``run`` runs.
    """
    report_errors_briefly()
    keep_freed_memory()
    if (workflow := _running_workflow()) is None:  # whoever opened the config has checked it
        return
    parser = workflow.parser
    if name in LAID_OVER:
        base = read_yaml(workflow.config_root_path / f"{LAID_OVER[name]}.yaml")
        parser.update({key: value for key, value in base.items() if key not in parser})
    _keep_paths_as_typed(parser)
    settle(parser, task, name, {workflow.run_id: "", workflow.init_id: "", workflow.final_id: ""})
    build(parser, part)


def _running_workflow() -> ConfigWorkflow | None:
    """MONAI gives an expression no way to see the config that it is in, so this looks among its callers."""
    frame = inspect.currentframe()
    while frame is not None and not isinstance(frame.f_locals.get("self"), ConfigWorkflow):
        frame = frame.f_back
    return frame and frame.f_locals["self"]


def _keep_paths_as_typed(parser: ConfigParser) -> None:
    """Its command line reads 2024.10 as 2024.1 and run#2 as run, and evaluates a folder named $x or @x."""
    words = [part for word in sys.argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    typed = {flag[2:].replace("-", "_"): text for flag, text in zip(words, words[1:], strict=False) if flag[:2] == "--"}
    for name in (name for name in PATHS if name in typed and name in parser):
        text, value = typed[name], parser[name]
        if os.path.exists(text) or (str(value) == text and not isinstance(value, str)):
            parser[name] = Path(text)
        elif str(value) != text and text[:1] not in ("[", "'", '"', "$", "@", "%") and text != "None":
            raise UsageError(f"MONAI reads the {name} {text} as {value!r}; make that folder first, or use `awnet`")
