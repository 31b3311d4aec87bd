"""The page in headless Chromium. Set BOXPAINT_SCREENSHOTS to a folder to keep pictures of it."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import boxpaint
from boxpaint import Layout
from boxpaint.rendering.record import read_record

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on PATH")
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


class Studio:
    def __init__(self, browser, address, folder):
        self.page, self.folder = browser.new_page(viewport={"width": 1280, "height": 860}), folder
        self.faults, self.requests = [], []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(address)
        self.finish()
        self.shoot("start")
        self.page.uncheck("#live")
        self.page.get_by_role("button", name="Empty").click()

    def drag(self, *points):
        stage = self.page.locator("#stage").bounding_box()
        for index, (x, y) in enumerate(points):
            self.page.mouse.move(stage["x"] + x * stage["width"], stage["y"] + y * stage["height"], steps=3)
            if index == 0:
                self.page.mouse.down()
        self.page.mouse.up()

    def draw(self, label, x0, y0, x1, y1):
        self.page.locator("#labels").get_by_text(label).click()
        self.drag((x0, y0), (x1, y1))

    def finish(self):
        expect(self.page.locator("#status")).to_contain_text("Done in")

    def generate(self):
        self.page.click("#generate")
        self.finish()

    def saved(self, button, name):
        with self.page.expect_download() as download:
            self.page.click(button)
        download.value.save_as(self.folder / name)
        return self.folder / name

    def layout(self):
        return Layout.read(self.saved("#save", "layout.json"))

    def open(self, path):
        with self.page.expect_response("**/api/open*"):
            self.page.set_input_files("#file", path)

    def shoot(self, name):
        if folder := os.environ.get("BOXPAINT_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"))


@pytest.fixture
def ui(browser, studio, tmp_path):
    opened = Studio(browser, studio, tmp_path)
    yield opened
    opened.page.close()
    assert not opened.faults
    assert all(url.startswith((studio, "data:", "blob:")) for url in opened.requests)


def pixels(path):
    return np.asarray(Image.open(path)).astype(int)


def test_draw_generate_move_edit_download_and_reload(ui, cells):
    ui.draw("WBC", 0.05, 0.05, 0.45, 0.45)
    ui.draw("RBC", 0.7, 0.05, 0.93, 0.28)
    ui.generate()
    expect(ui.page.locator("#variations img")).to_have_count(4)
    ui.page.get_by_title("Variation 2").click()
    first, layout = ui.saved("#download", "first.png"), ui.layout()
    assert np.allclose(
        [item.box for item in layout.objects], [(0.05, 0.05, 0.45, 0.45), (0.7, 0.05, 0.93, 0.28)], atol=0.005
    )
    assert np.abs(pixels(first) - cells(layout, n=2).images[1]).max() <= 1

    ui.page.click("#lock")
    ui.drag((0.25, 0.25), (0.3, 0.75))
    ui.generate()
    ui.shoot("edited")
    before, after = pixels(first), pixels(edited := ui.saved("#download", "edited.png"))
    assert np.array_equal(before[:, 80:], after[:, 80:])
    assert np.abs(after[84:108, 26:50].mean((0, 1)) - before[20:44, 20:44].mean((0, 1))).max() < 12
    assert after[20:44, 20:44].mean() > before[20:44, 20:44].mean() + 20
    assert read_record(edited)["layout"]["objects"][0]["box"][1] == pytest.approx(0.55, abs=0.005)

    moved, kept = ui.layout(), ui.page.locator("#history img").count()
    ui.page.reload()
    expect(ui.page.locator("#history img")).to_have_count(kept)
    assert ui.layout() == moved and np.array_equal(pixels(ui.saved("#download", "again.png")), after)
    ui.page.keyboard.press("Control+z")
    assert ui.layout() == layout
    ui.page.keyboard.press("Control+Shift+z")
    assert ui.layout() == moved


def test_resize_reorder_relabel_paint_and_delete(ui):
    ui.draw("WBC", 0.1, 0.1, 0.5, 0.5)
    ui.drag((0.3, 0.3))
    ui.drag((0.5, 0.5), (0.6, 0.7))
    ui.page.keyboard.press("Escape")
    ui.draw("RBC", 0.9, 0.9, 0.55, 0.6)
    names = ui.page.locator("#objects .name")
    expect(names).to_have_text(["RBC", "WBC"])
    names.first.click()
    ui.page.keyboard.press("[")
    ui.page.keyboard.press("3")
    expect(names).to_have_text(["WBC", "Platelets"])
    white, small = ui.layout().objects
    assert white.box == pytest.approx((0.1, 0.1, 0.6, 0.7), abs=0.005) and white.z > small.z
    ui.page.keyboard.press("Delete")
    ui.page.keyboard.press("m")
    ui.drag((0.7, 0.2), (0.9, 0.2), (0.9, 0.4))
    expect(names).to_have_count(2)
    ui.page.keyboard.press("b")
    ui.drag((0.8, 0.3), (0.8, 0.8))
    ui.generate()
    ui.shoot("mask")
    painted = ui.layout().objects[1]
    mask = np.asarray(painted.outline((100, 100)))
    assert painted.box == pytest.approx((0.65, 0.65, 0.95, 0.95), abs=0.01)
    assert mask[70, 80] == mask[85, 90] == 255 and mask[85, 72] == mask[20, 80] == 0


def test_files_restore_their_layout_and_settings_and_photos_are_edited(ui, cells, tmp_path):
    layout = Layout(objects=[{"label": "WBC", "box": (0.1, 0.1, 0.5, 0.5)}])
    result = cells(layout, seed=2**64 - 1, steps=3)
    result.save(tmp_path / "ours.png")
    ui.open(tmp_path / "ours.png")
    expect(ui.page.locator("#seed")).to_have_value(str(2**64 - 1))
    ui.generate()
    assert np.abs(pixels(ui.saved("#download", "again.png")) - result.images[0]).max() <= 1

    result.images[0].resize((400, 300)).save(tmp_path / "photo.jpg")
    ui.open(tmp_path / "photo.jpg")
    expect(ui.page.locator("#lock")).to_have_text("Lock photo")
    ui.draw("WBC", 0.1, 0.1, 0.5, 0.5)
    ui.page.click("#lock")
    ui.page.get_by_title("Delete").click()
    ui.generate()
    before, after = pixels(tmp_path / "photo.jpg"), pixels(ui.saved("#download", "cleared.png"))
    assert (
        np.array_equal(before[200:], after[200:])
        and after[60:120, 80:160].mean() > before[60:120, 80:160].mean() + 20
    )


def test_labels_and_prompts_stay_text(browser, serving, tmp_path):
    markup = "<img src=x onerror=window.ran=1>"
    (tmp_path / "given.json").write_text(
        json.dumps({"background": markup, "objects": [{"label": markup, "box": [0, 0, 0.5, 0.5]}]})
    )
    with serving(boxpaint.load("shapes", device="cpu"), "a token with spaces") as address:
        ui = Studio(browser, address, tmp_path)
        ui.open(tmp_path / "given.json")
        expect(ui.page.locator("#objects .name")).to_have_text(markup)
        expect(ui.page.locator("#background")).to_have_value(markup)
        assert ui.page.locator("img[src=x]").count() == 0 and ui.layout().objects[0].label == markup
        assert "token" not in ui.page.url and not ui.faults
        ui.page.close()
