"""Picture, boxes and settings stay together through undo, locking, jobs and the history."""

import copy

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from studio.browsing import alike, pixels, write_photo

from boxpaint.sampling.record import read_record
from boxpaint.studio.catalog import Catalog


def test_undo_brings_back_the_picture_the_seed_and_the_variation(ui, toy):
    ui.draw("WBC", 0.1, 0.1, 0.5, 0.5).click("Generate").click("Variation 3")
    third = ui.seen()
    assert alike(third.pixels, pixels(toy(ui.layout(), n=3).images[2]))
    changes = [
        lambda: ui.drag((0.3, 0.3), (0.6, 0.6)).click("Generate"),
        lambda: ui.click("Shuffle"),
        lambda: ui.history.last.click(),
        lambda: ui.click("Lock picture"),
    ]
    for change in changes:
        change()
        changed = ui.settle().seen()
        assert changed != third and ui.click("Undo").seen() == third
        ui.check_download()
        assert ui.click("Redo").seen() == changed
        ui.click("Undo")


def test_a_picture_under_other_boxes_is_marked_and_can_be_locked(ui):
    drawn = ui.draw("WBC", 0.1, 0.1, 0.5, 0.5).click("Generate").seen()
    moved = ui.drag((0.3, 0.3), (0.6, 0.6)).seen()
    ui.shoot("out-of-date")
    assert moved.picture == drawn.picture and moved.badge == "Out of date"
    expect(ui.button("Download picture")).to_be_disabled()
    # The move becomes the first edit of the picture that was on show.
    edited = ui.click("Lock picture").click("Edit").seen()
    assert edited.boxes == moved.boxes and "margin" in read_record(ui.check_download())["settings"]
    assert np.array_equal(edited.pixels[:6, -6:], drawn.pixels[:6, -6:]) and edited.picture != drawn.picture


@pytest.mark.parametrize("ending", ["cancel", "reload", "reload with Live on"])
def test_a_job_that_is_cut_short_keeps_its_finished_pictures(ui, gate, ending):
    ui.draw("WBC", 0.1, 0.1, 0.5, 0.5).click("Generate").drag((0.3, 0.3), (0.6, 0.6))
    gate.clear()
    ui.page.click("#live" if "Live" in ending else "#generate")
    expect(ui.history).to_have_count(9)
    expect(ui.page.locator("#saved")).to_have_text("Saved")
    first = ui.seen()
    if ending == "cancel":
        ui.click("Cancel")
    else:
        ui.page.reload()
        gate.set()
    assert ui.settle().seen() == first
    ui.check_download()
    second = ui.click("Variation 2").seen()
    assert second.badge == ("" if "Live" in ending else "Out of date")
    expect(ui.history).to_have_count(12 if "Live" in ending else 9)


def test_a_studio_that_stops_says_so_and_one_with_another_model_takes_over(
    new_window, serving, catalog, gate
):
    with serving(catalog) as server:
        ui = new_window(server.address).start()
        gate.clear()
        ui.page.click("#shuffle")
        expect(ui.history).to_have_count(5)
    gate.set()
    expect(ui.errors).to_contain_text(["The studio was stopped before the picture was done."])
    ui.settle().check_download()
    assert ui.click("Variation 2").seen().badge == "Out of date"
    expect(ui.click("Generate").errors.first).to_contain_text("The studio does not answer")

    other = copy.copy(catalog.source("toy"))
    other.name = "other"
    with serving(Catalog([other], "cpu", None), port=server.port):
        ui.click("Generate")
        expect(ui.page.locator("#model")).to_have_value("other")
        expect(ui.page.locator("#notices")).to_contain_text("The studio now runs other.")
        assert read_record(ui.settle().check_download())["model"]["name"] == "other"
        expect(ui.click("Undo").page.locator("#hint")).to_contain_text("was not started with toy")


def test_keeping_an_edit_draws_it_first(ui):
    drawn = ui.draw("WBC", 0.1, 0.1, 0.4, 0.4).click("Generate").click("Lock picture").seen()
    kept = ui.draw("RBC", 0.6, 0.6, 0.9, 0.9).click("Keep this edit").seen()
    assert [label for label, _ in kept.boxes] == ["RBC", "WBC"] and kept.picture != drawn.picture
    assert np.array_equal(kept.pixels[:12], drawn.pixels[:12])
    ui.check_download()
    expect(ui.button("Keep this edit")).to_be_disabled()


def test_an_unlocked_photo_is_boxed_again_and_never_replaced(live, tmp_path):
    photo = write_photo(tmp_path / "photo.png")
    edited = live.fill("#n", 1).edit_photo(photo).seen()
    live.shoot("photo")
    assert np.array_equal(edited.pixels[:40], pixels(photo)[:40])
    assert not np.array_equal(edited.pixels, pixels(photo))
    boxed = live.click("Unlock").draw("Platelets", 0.6, 0.1, 0.8, 0.3).seen()
    assert (boxed.picture, boxed.lock, len(boxed.boxes)) == (edited.picture, "Lock photo", 3)
    assert live.click("Remove photo").seen().boxes == boxed.boxes
    assert "margin" not in read_record(live.check_download())["settings"]


def test_a_large_jpeg_is_sent_as_it_is_and_shown_upright(ui, tmp_path):
    """Grain makes a PNG many times as large as the JPEG."""
    grain = np.random.default_rng(0).integers(110, 146, (900, 1800, 3), dtype=np.uint8)
    grain[:450, :900] += 100
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(grain).save(photo := tmp_path / "camera.jpg", exif=exif)
    ui.fill("#n", 1).open(photo).draw("WBC", 0.1, 0.6, 0.3, 0.7)
    shown = ui.seen().pixels
    assert shown.shape[:2] == (1600, 800) and shown[:700, 500:].mean() > shown[:700, :300].mean() + 90
    ui.click("Lock photo").click("Delete")
    with ui.page.expect_request("**/api/edit") as request:
        ui.click("Edit")
    assert len(request.value.post_data) < 1.4 * photo.stat().st_size
    assert np.array_equal(pixels(ui.download())[:900], np.rot90(pixels(photo), -1)[:900])


def test_each_model_keeps_its_own_layout_unless_the_other_can_draw_it(ui):
    mine = ui.draw("WBC", 0.1, 0.1, 0.5, 0.5).click("Generate").seen()
    assert {"toy", "cells", "cells-fast", "shapes"} <= set(ui.page.locator("#model option").all_inner_texts())
    ui.page.select_option("#model", "shapes")
    expect(ui.names).to_have_text(["blue square", "red circle", "yellow triangle"])
    ui.page.select_option("#model", "toy")
    assert ui.settle().seen() == mine
    ui.page.select_option("#model", "cells-fast")
    assert ui.settle().seen() == mine._replace(badge="Out of date")
    record = read_record(ui.fill("#n", 1).click("Generate").check_download())
    assert record["model"]["name"] == "cells-fast" and record["layout"]["size"] == [128, 128]
