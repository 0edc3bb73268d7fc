"""The docs' ``bash`` and ``python`` blocks run as printed. Blocks marked ``sh`` install things or start servers."""

import re
import shlex
import sys

import pytest

from tests.helpers import LIVER, RETINA, ROOT, awnet, run
from tests.samples import TINY_LIVER, fundus, photo_set, save, scan_set

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), RETINA / "docs/README.md", LIVER / "docs/README.md"]
SHORT = {"retina": {"epoch_length": 1}, "liver": TINY_LIVER}


def blocks(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_the_commands_run(page, tmp_path, monkeypatch):
    save(fundus(), tmp_path / "photos/eye.png")
    photo_set(tmp_path / "data")
    scan_set(tmp_path / "scans", 2)
    monkeypatch.chdir(tmp_path)
    for language, text in blocks(page):
        if language == "python":
            run(sys.executable, "-c", text)
            continue
        for words in map(shlex.split, text.replace("\\\n", "").splitlines()):
            if words[0] == "cd":
                monkeypatch.chdir(words[1])
            elif words[0] == "awnet":
                short = {"epochs": 1, "epoch_length": 1} if "--finetune" in words else SHORT.get(words[2])
                if "--reference" in words and "one_label" not in words:  # in four steps no cluster forms
                    short = {**short, "clusters": [1, 2, 3, 4]}
                assert awnet(*words[1:], **(short if words[1] == "train" else {})) == (0, "")
            elif "onnx_export" not in words:  # it is slow, and test_zoo.py runs it as printed
                run(*words)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
