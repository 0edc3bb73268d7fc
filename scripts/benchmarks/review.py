"""The report with 10,000 cases, in Chromium, and its disk use: python -m scripts.benchmarks.review"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import cv2
from playwright.sync_api import sync_playwright

from awnet_monai import Report, Segmenter
from awnet_monai.io.study.study import Study
from scripts.benchmarks.paths import SPACING
from scripts.phantom import phantom
from scripts.studies.runs import heading, row
from tests.helpers import awnet
from tests.samples import fundus, save

# From a key to the frame after the next picture's.
STEP = """async () => {
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }));
  do await new Promise(requestAnimationFrame); while (document.getElementById("stage").dataset.case === undefined);
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""


def timed(task, source, out, page):
    awnet("segment", task, source, "-o", out, "--report")
    study = Study(out, ())
    (own,) = study.update()
    numbers = [name for name, value in own.items() if isinstance(value, float)]
    rows = [
        own | {"case": f"c{n}", **{name: own[name] * (1 + n * 37 % 999 / 5000) for name in numbers}}
        for n in range(10_000)
    ]
    Report(Segmenter(task).model)(rows, "", study.ledger, out / "report.html")
    start = time.perf_counter()
    page.goto((out / "report.html").as_uri())
    page.wait_for_selector("#stage[data-case]")
    opening, steps = time.perf_counter() - start, []
    for _ in range(15):
        page.wait_for_timeout(500)
        steps.append(page.evaluate(STEP))
    size = sum((out / own[column]).stat().st_size for column in ("view", "preview"))
    return opening, statistics.median(steps), size / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, (scan, _, affine) = Path(name), phantom(spacing=SPACING)
        cases = {
            "A photo of 1 megapixel": ("retina", save(fundus(1000, 1000), folder / "a.png")),
            "A photo of 8 megapixels": ("retina", save(cv2.resize(fundus(1400, 1400), (2830, 2830)), folder / "b.jpg")),
            "A scan of 256×256×26": ("liver", save(scan, folder / "c.nii.gz", affine)),
        }
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        heading("Each case", "Opening, s", "The next case, s", "MB for each case")
        for number, (title, case) in enumerate(cases.items()):
            row(title, *timed(*case, folder / f"out{number}", page), digits=2)
