"""The report, in headless Chromium."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from skimage.color import deltaE_ciede2000, rgb2lab

from awnet_monai import Report, Segmenter
from awnet_monai.io.study.ledger import Ledger
from tests.helpers import awnet, results
from tests.samples import fundus, save, scan_set

pytestmark = pytest.mark.slow

TRAP = "<img src=x onerror=alert(1)> #%41 é.png"
VEIN, EXTRA = (0, 160, 255), (255, 70, 255)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium).new_page(offline=True), []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    save(fundus(1400, 1300), folder / "in" / TRAP)
    save(fundus(120, 110), folder / "in/small.png")
    (folder / "in/zero.png").touch()
    awnet("segment", "retina", folder / "in", "-o", folder / "out", "--report")
    return folder


def open_report(page, folder):
    page.goto((folder / "report.html").as_uri())
    press(page)


def press(page, *keys):
    for key in (*keys, None):
        page.wait_for_selector("#stage[data-case]")
        if key:
            page.keyboard.press(key)


def column(page, number):
    return [text.partition("\n")[0] for text in page.locator(f"#cases td:nth-child({number})").all_inner_texts()]


def share_of(colour, page):
    page.locator("#picture img").evaluate_all("images => Promise.all(images.map(image => image.decode()))")
    pixels = np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB")).astype(int)
    return np.mean(np.abs(pixels - colour).max(2) < 30)


def test_faults_come_first_and_each_layer_switches_off(page, made, tmp_path):
    open_report(page, shutil.copytree(made / "out", tmp_path / "moved"))
    assert (column(page, 2), column(page, 3)) == (["zero.png", "small.png", TRAP], ["failed", "doubtful", "ok"])
    press(page, "ArrowRight", "ArrowRight")
    expect(page.locator("#name")).to_have_text(TRAP)
    expect(page.locator("#values")).to_contain_text("tortuosity")
    expect(page.locator("#layers label")).to_contain_text(["vessels", "disc", "artery", "vein", "unusable", "zones"])
    assert share_of(VEIN, page) > 0.005
    page.get_by_label("vein").uncheck()
    assert share_of(VEIN, page) == 0
    press(page, "5")
    assert share_of(VEIN, page) > 0.005
    press(page, "z")
    image = page.get_by_alt_text("image")
    assert image.bounding_box()["width"] == image.evaluate("image => image.naturalWidth") > 1350
    expect(page.locator("#methods")).to_contain_text("Knudtson")
    expect(page.locator("#credits")).to_contain_text("Hemelings")


def test_decisions_survive_a_reload_reach_the_table_and_lapse(page, made, tmp_path, monkeypatch):
    open_report(page, out := shutil.copytree(made / "out", tmp_path / "out"))
    press(page, "ArrowRight", "r", "n")
    page.keyboard.type("=a <b>rare</b> case")
    press(page, "Enter", "a")
    page.reload()
    assert column(page, 4) == ["", "reject", "accept"]
    page.get_by_label("Decision").select_option("reject")
    assert column(page, 2) == ["small.png"]
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save decisions").click()
    saving.value.save_as(tmp_path / "Downloads" / saving.value.suggested_filename)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert awnet("review", out) == (0, "")
    decided = {row["input"]: (row["review"], row["review_note"]) for row in results(out)}
    assert decided == {TRAP: ("accept", "'=a <b>rare</b> case"), "small.png": ("reject", ""), "zero.png": ("", "")}
    page.evaluate("localStorage.clear()")
    save(np.zeros((110, 120), bool), out / "small_mask.png")
    awnet("segment", "retina", made / "in", "-o", out, "--report")
    open_report(page, out)
    assert column(page, 4) == ["", "", "accept"]
    page.get_by_label("Reason").select_option("small_field")
    expect(page.locator("#decision")).to_contain_text("lapsed")


def test_an_evaluation_of_a_scan_has_scores_errors_and_every_slice(page, tmp_path):
    data = scan_set(tmp_path / "data", 1)
    assert awnet("evaluate", "liver", data, "-o", tmp_path / "out", "--report", clusters=1, crf=False) == (0, "")
    open_report(page, tmp_path / "out")
    expect(page.locator("#scores")).to_contain_text("dice")
    assert share_of(EXTRA, page) > 0.1  # the background was chosen, so most of the body is extra
    press(page, "m", *["ArrowUp"] * 30)
    assert share_of(EXTRA, page) == 0
    expect(page.locator("#slice")).to_have_text("slice 1 of 30")
    page.locator("#stage").hover()
    page.mouse.wheel(0, 100)
    expect(page.locator("#slice")).to_have_text("slice 2 of 30")


def test_ten_thousand_cases_are_paged_sorted_and_filtered(page, tmp_path):
    rows = [{"input": f"eye{n}.png", "status": "ok", "density": (n * 37 % 10_000) / 10} for n in range(10_000)]
    rows[7777], rows[5]["density"] = {"input": "</script>", "status": "failed"}, -300
    Report(Segmenter("retina").model)(rows, "", Ledger(tmp_path), tmp_path / "report.html")
    open_report(page, tmp_path)
    assert column(page, 2)[:2] == ["</script>", "eye0.png"]
    assert page.locator("*").count() < 1000
    page.get_by_role("button", name="density").click(click_count=2)
    assert column(page, 5)[:3] == ["999.9", "999.8", "999.7"]
    page.get_by_role("button", name="Next page").click()
    assert column(page, 5)[0] == "994.9"
    page.get_by_label("Filter").fill("eye1234")
    assert column(page, 2) == ["eye1234.png"]
    assert sum(page.locator(".bars button").evaluate_all("bars => bars.map(bar => parseInt(bar.title))")) == 9999
    page.locator(".bars button").first.click()
    expect(page.locator("#name")).to_have_text("eye5.png")


# Machado et al. (2009), at full severity, in linear light.
PROTANOPIA = [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]
DEUTERANOPIA = [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]


@pytest.mark.parametrize("sight", [PROTANOPIA, DEUTERANOPIA])
@pytest.mark.parametrize("task", ["retina", "liver"])
def test_structures_that_lie_side_by_side_differ_for_colour_blind_readers(task, sight):
    colours = np.array([s.colour for s in Segmenter(task).model.structures if s.name not in ("vessels", "fovea")])
    seen = rgb2lab(((colours / 255) ** 2.2 @ np.transpose(sight)).clip(0, 1) ** (1 / 2.2))
    assert min(deltaE_ciede2000(one, other) for at, one in enumerate(seen) for other in seen[:at]) > 10
