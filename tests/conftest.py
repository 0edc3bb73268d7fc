import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.helpers import ROOT

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def _isolate(monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared():
    """Real data and vendors' files, which are not part of the project."""
    folder = Path(os.environ.get("AWNET_SHARED", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"needs the real data in {folder}; set AWNET_SHARED if it is elsewhere")
    return folder
