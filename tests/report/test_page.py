"""The report, in headless Chromium."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from awnet_monai import Report, Segmenter
from tests.helpers import awnet
from tests.samples import fundus, save, scan_set

pytestmark = pytest.mark.slow

TRAP = "<img src=x onerror=alert(1)> #%41 é.png"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium).new_page(offline=True), []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        yield page
    assert faults == []


def column(page, number):
    return [text.splitlines()[0] for text in page.locator(f"#cases td:nth-child({number})").all_inner_texts()]


def share_of(colour, frame):
    """How much of the picture, as it is shown, is mostly this channel."""
    frame.locator("img").evaluate_all("images => Promise.all(images.map(image => image.decode()))")
    pixels = np.asarray(Image.open(io.BytesIO(frame.screenshot())).convert("RGB")).astype(int)
    return np.mean(pixels[..., colour] > np.delete(pixels, colour, 2).max(2) + 25)


def test_faults_come_first_and_the_mask_switches_off(page, tmp_path):
    save(fundus(), tmp_path / "in" / TRAP)
    save(fundus(120, 110), tmp_path / "in/small.png")
    (tmp_path / "in/zero.png").touch()
    awnet("segment", "retina", tmp_path / "in", "-o", tmp_path / "out", "--report")
    page.goto(shutil.move(tmp_path / "out", tmp_path / "moved").joinpath("report.html").as_uri())
    assert (column(page, 2), column(page, 3)) == (["zero.png", "small.png", TRAP], ["failed", "doubtful", "ok"])
    assert share_of(1, page.locator("#cases .frame").last) > 0.01
    page.get_by_label("Image", exact=True).check()
    assert share_of(1, page.locator("#cases .frame").last) == 0
    expect(page.locator("figcaption")).to_contain_text(["confidence", "vessel density", "tortuosity"])


def test_an_evaluation_adds_scores_and_errors(page, tmp_path):
    data = scan_set(tmp_path / "data", 1)
    assert awnet("evaluate", "liver", data, "-o", tmp_path / "out", "--report", clusters=1, crf=False) == (0, "")
    page.goto((tmp_path / "out/report.html").as_uri())
    expect(page.locator("#scores")).to_contain_text("dice")
    assert share_of(0, page.locator("#cases .frame")) == 0
    page.get_by_label("Errors").check()
    assert share_of(0, page.locator("#cases .frame")) > 0.1  # the background was chosen, so most of the body is extra


def test_ten_thousand_cases_are_paged_sorted_and_filtered(page, tmp_path):
    rows = [{"input": f"eye{n}.png", "status": "ok", "density": (n * 37 % 10_000) / 10} for n in range(10_000)]
    rows[7777] = {"input": "</script>", "status": "failed"}
    Report(Segmenter("retina").model)(rows, "", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert column(page, 2)[:2] == ["</script>", "eye0.png"]
    assert page.locator("*").count() < 1000
    page.get_by_role("button", name="density").click(click_count=2)
    assert column(page, 4)[:3] == ["999.9", "999.8", "999.7"]
    page.get_by_role("button", name="Next").click()
    assert column(page, 4)[0] == "994.9"
    page.get_by_label("Filter").fill("eye1234")
    assert column(page, 2) == ["eye1234.png"]
    bars = page.locator(".bars div").evaluate_all("bars => bars.map(bar => parseInt(bar.title))")
    assert sum(bars) == 9999
