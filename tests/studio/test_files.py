"""Opening pictures, layouts and annotations on the page."""

import json

import pytest
from playwright.sync_api import expect
from studio.browsing import alike, pixels, write_photo

from boxpaint import Layout
from boxpaint.sampling.record import read_record

LAYOUT = Layout(objects=[{"label": "WBC", "box": (0.1, 0.1, 0.5, 0.5)}])


def test_a_dropped_picture_is_drawn_again_and_hides_no_setting(ui, toy, tmp_path):
    cases = [{"only": 2, "n": 3, "seed": 2**64 - 1}, {"only": 57, "n": 60}, {"preset": "paper", "steps": 4}]
    for options in cases:
        toy(LAYOUT, **options).save(path := tmp_path / "ours.png")
        again = ui.drop(path).click("Generate").check_download()
        assert alike(pixels(again), pixels(path))
        assert read_record(again)["settings"] == read_record(path)["settings"]
    shown = [ui.page.locator(field) for field in ("#preset", "#sampler") if ui.page.input_value(field)]
    assert shown and all(field.is_visible() for field in shown)
    ui.shoot("more-settings")
    later = ui.click("Red cells").click("Generate").check_download()
    assert read_record(later)["settings"]["sampler"] == "multistep"


def test_an_object_that_does_not_show_is_noted_and_comes_back_with_its_picture(ui):
    ui.draw("WBC", 0.1, 0.1, 0.5, 0.5).draw("RBC", 0.7, 0.7, 0.73, 0.73).click("Generate")
    expect(ui.page.locator("#status")).to_contain_text("Too small for the model to draw")
    seen, path = ui.seen(), ui.check_download()
    assert ui.click("Empty").drop(path).seen() == seen


def test_a_picture_that_cannot_be_drawn_again_is_not_replaced(live, toy, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toy, "name", "elsewhere")
        toy(LAYOUT).save(path := tmp_path / "theirs.png")
    assert alike(pixels(live.drop(path).check_download()), pixels(path))
    expect(live.page.locator("#status")).to_contain_text("does not run elsewhere")


def test_a_photo_opens_with_its_annotations(ui, tmp_path):
    photo = write_photo(tmp_path / "photo.jpg")
    (labels := tmp_path / "photo.txt").write_text("1 0.3 0.4 0.2 0.4\n")
    (classes := tmp_path / "classes.txt").write_text("WBC\nRBC\n")
    expect(ui.drop(labels).errors).to_contain_text(["Open it together with its photo"])
    boxes = [["RBC", pytest.approx([0.2, 0.2, 0.4, 0.6])]]
    assert ui.drop(photo, labels, classes).seen().boxes == boxes
    assert ui.drop(photo).seen().boxes == [] and ui.drop(labels, classes).seen().boxes == boxes
    ui.fill("#n", 1).click("Lock photo").click("Delete").click("Edit")
    before, after = pixels(photo), pixels(ui.check_download())
    assert alike(before[:, 70:], after[:, 70:]) and not alike(before[18:54, 24:48], after[18:54, 24:48])


def test_labels_and_prompts_stay_text(ui, tmp_path):
    markup = "<img src=x onerror=window.ran=1>"
    layout = {"background": markup, "objects": [{"label": markup, "box": [0, 0, 0.5, 0.5]}]}
    (path := tmp_path / "given.json").write_text(json.dumps(layout))
    expect(ui.open(path).names).to_have_text(markup)
    expect(ui.click("Generate").errors).to_contain_text([markup])
    assert ui.page.locator("img[src=x]").count() == 0 and ui.layout().objects[0].label == markup
