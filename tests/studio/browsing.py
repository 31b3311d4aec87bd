"""Drives the page as a user does, and reads back only what a user could see or save."""

import base64
import io
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from boxpaint import Layout
from boxpaint.sampling.record import read_record

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
expect.set_options(timeout=120_000)

SEEN = """async () => {
  const $ = (id) => document.getElementById(id);
  const [stage, image] = [$("stage"), $("picture")];
  const size = [stage.clientWidth, stage.clientHeight];
  const boxes = [...document.querySelectorAll("#boxes g")].reverse().map((group) => {
    const body = group.querySelector(".body");
    const [x, y, width, height] = ["x", "y", "width", "height"].map((key) => Number(body.getAttribute(key)));
    const box = [x, y, x + width, y + height].map((value, at) => Number((value / size[at % 2]).toFixed(6)));
    return [group.querySelector("text").textContent, box];
  });
  let picture = null;
  if (!image.hidden) {
    await image.decode();
    const canvas = document.createElement("canvas");
    Object.assign(canvas, { width: image.naturalWidth, height: image.naturalHeight });
    canvas.getContext("2d").drawImage(image, 0, 0);
    picture = canvas.toDataURL();
  }
  const variation = document.querySelector("#variations [aria-pressed=true]")?.title ?? null;
  return [boxes, picture, $("badge").textContent, $("seed").value, variation, $("lock").textContent];
}"""

DROP = """(files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, content] of files) {
    const bytes = Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], name));
  }
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


class Seen(NamedTuple):
    # Labels and boxes, front first.
    boxes: list
    # A PNG's data URL.
    picture: str | None
    badge: str
    seed: str
    variation: str | None
    lock: str

    @property
    def pixels(self):
        return pixels_in(self.picture)


def pixels(source):
    image = source if isinstance(source, Image.Image) else Image.open(source)
    return np.asarray(image.convert("RGB")).astype(int)


def pixels_in(url):
    return pixels(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def asked_for(record):
    """The layout that a picture was drawn from, with the objects that do not show."""
    return record["layout"] | {"objects": record["layout"]["objects"] + record.get("unlabelled", [])}


def alike(first, second):
    """Batches of other sizes may round a pixel the other way."""
    return first.shape == second.shape and np.abs(first - second).max() <= 1


def write_photo(path, size=(120, 90), **options):
    """Smooth, so that its files are small, and different in every corner."""
    corners = np.array([[(200, 60, 60), (60, 200, 60)], [(60, 60, 200), (220, 220, 90)]], np.uint8)
    Image.fromarray(corners).resize(size, Image.Resampling.BILINEAR).save(path, **options)
    return path


class Tab:
    def __init__(self, context, address, folder):
        self.context, self.address, self.folder = context, address, folder
        self.page = context.new_page()
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.errors = self.page.locator("#notices .error")
        self.history = self.page.locator("#history img")
        self.names = self.page.locator("#objects .name")

    def start(self):
        self.page.goto(self.address)
        return self.settle()

    def another(self):
        return Tab(self.context, self.address, self.folder).start()

    def reload(self):
        self.page.reload()
        return self.settle()

    def settle(self):
        """Waits until the page has started, and nothing is being drawn, read or stored."""
        # Chromium slows down a tab that is behind another.
        self.page.bring_to_front()
        idle = "body:not(.starting):has(#stage[aria-busy=false]):not(:has(#saved.saving))"
        self.page.wait_for_function("idle => document.querySelector(idle)", arg=idle, polling=10)
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).first.click()
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.settle()

    def fill(self, field, value):
        self.page.fill(field, str(value))
        self.page.press(field, "Enter")
        self.page.focus("#stage")
        return self.settle()

    def on_screen(self, *points):
        stage = self.page.locator("#stage").bounding_box()
        return [(stage["x"] + x * stage["width"], stage["y"] + y * stage["height"]) for x, y in points]

    def drag(self, *points, wait=True):
        """With one point, it is a click."""
        for index, point in enumerate(self.on_screen(*points)):
            self.page.mouse.move(*point)
            if index == 0:
                self.page.mouse.down()
        self.page.mouse.up()
        return self.settle() if wait else self

    def draw(self, label, x0, y0, x1, y1):
        self.page.locator("#labels").get_by_text(label).click()
        return self.drag((x0, y0), (x1, y1))

    def open(self, *paths):
        self.page.set_input_files("#file", paths)
        return self.settle()

    def drop(self, *paths):
        self.page.evaluate(
            DROP, [(path.name, base64.b64encode(path.read_bytes()).decode()) for path in paths]
        )
        return self.settle()

    def edit_photo(self, photo):
        """Boxes one object, locks the photo, and adds another object."""
        self.open(photo).draw("WBC", 0.1, 0.1, 0.4, 0.4).click("Lock photo")
        self.draw("RBC", 0.6, 0.6, 0.8, 0.8)
        return self if self.page.is_checked("#live") else self.click("Edit")

    def seen(self):
        return Seen(*self.page.evaluate(SEEN))

    def saved(self, action):
        with self.page.expect_download() as download:
            action()
        path = self.folder / f"{len(list(self.folder.iterdir()))}-{download.value.suggested_filename}"
        download.value.save_as(path)
        return path

    def layout(self):
        return Layout.read(self.saved(lambda: self.page.click("#save")))

    def download(self):
        return self.saved(lambda: self.page.click("#download"))

    def check_download(self):
        """Downloads the picture, and asserts that its pixels, boxes and seed are those on the page."""
        seen, path = self.seen(), self.download()
        record = read_record(path)
        stored = sorted((item["label"], item["box"]) for item in asked_for(record)["objects"])
        assert seen.badge == "" and np.array_equal(pixels(path), seen.pixels)
        assert stored == [
            (label, pytest.approx(box, abs=1e-5)) for label, box in sorted(map(tuple, seen.boxes))
        ]
        if seen.variation:
            assert seen.variation == f"Variation {record['settings']['picture'] + 1}"
            assert seen.seed == str(record["settings"]["seed"])
        return path

    def shoot(self, name):
        if folder := os.environ.get("BOXPAINT_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"))
