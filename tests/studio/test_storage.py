"""What the browser keeps: across reloads, between tabs, when it is full, and from the last release."""

import base64
import json
import lzma
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect
from studio.browsing import Tab, alike, pixels, write_photo

from boxpaint import Layout
from boxpaint.studio.messages import png_url

RELEASED = Path(__file__).parents[1] / "released"
COUNT_FILES = """() => new Promise((resolve) => {
  indexedDB.open("boxpaint").onsuccess = ({ target: { result } }) => {
    const counting = result.transaction("files").objectStore("files").count();
    counting.onsuccess = () => resolve(counting.result);
  };
})"""

# As the released page stored its state.
STORE_VERSION_1 = """([model, state]) => new Promise((resolve) => {
  const opening = indexedDB.open(`boxpaint ${model}`, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("state");
  opening.onsuccess = () => {
    const transaction = opening.result.transaction("state", "readwrite");
    for (const [key, value] of Object.entries(state)) transaction.objectStore("state").put(value, key);
    transaction.oncomplete = () => resolve(opening.result.close());
  };
})"""


def test_two_tabs_keep_their_own_work(live, tmp_path):
    second = live.fill("#n", 1).another()
    edited = live.edit_photo(write_photo(tmp_path / "photo.jpg")).seen()
    shuffled = second.click("Shuffle").seen()
    assert live.reload().seen() == edited and second.reload().seen() == shuffled
    expect(live.history).to_have_count(5)
    live.check_download()
    assert len(live.click("Undo").seen().boxes) == 1
    live.click("Redo")

    # A new tab goes on with the latest work, and the other's is a click away.
    for tab in (live, second):
        tab.page.goto("about:blank")
    third = live.another()
    assert third.seen() == edited
    third.shoot("other-work")
    with third.page.expect_navigation():
        third.page.get_by_title("Go on with this work here").click()
    assert third.settle().seen() == shuffled

    files = third.page.evaluate(COUNT_FILES)
    third.button("Delete this work").click()
    expect(third.page.locator("#others")).to_be_hidden()
    assert third.settle().page.evaluate(COUNT_FILES) < files and third.reload().seen() == shuffled


def test_deleting_the_work_of_an_open_tab_does_not_harm_it(live):
    second = live.another().click("Shuffle")
    shuffled = second.seen()
    live.reload()
    second.page.evaluate("addEventListener('storage', (event) => (window.wasDeleted ||= !event.newValue))")
    live.button("Delete this work").click()
    # The open tab stores its work again.
    second.page.wait_for_function("() => window.wasDeleted")
    assert second.settle().reload().seen() == shuffled


def test_large_edits_leave_the_history_whole(ui, tmp_path):
    """Pictures are counted, not weighed, and a list shows only small copies."""
    ui.fill("#n", 1).edit_photo(write_photo(tmp_path / "photo.jpg", (2000, 1500)))
    ui.click("Keep this edit").draw("RBC", 0.1, 0.6, 0.2, 0.7).click("Edit").reload()
    expect(ui.history).to_have_count(6)
    expect(ui.history.first).to_have_js_property("naturalWidth", 256)
    assert Image.open(ui.download()).size == (2000, 1500)


def test_a_full_disk_is_reported_and_the_page_goes_on(new_window, studio, tmp_path):
    ui = new_window()
    quota = {"origin": studio.rstrip("/"), "quotaSize": 2_000_000}
    ui.context.new_cdp_session(ui.page).send("Storage.overrideQuotaForOrigin", quota)
    # Uncompressed, it is larger than the quota.
    photo = write_photo(tmp_path / "photo.bmp", (1000, 750))
    ui.start().fill("#n", 1).edit_photo(photo)
    expect(ui.errors).to_contain_text(["could not save your latest work: its storage is full"])
    expect(ui.page.locator("#saved")).to_have_text("Not saved")
    ui.shoot("full")
    ui.check_download()
    after = ui.click("Red cells").click("Clear").seen()
    expect(ui.page.locator("#saved")).to_have_text("Saved")
    assert ui.reload().seen() == after


def test_boxes_outlive_pictures_that_were_never_written(ui, tmp_path):
    ui.page.evaluate("""() => {
      const put = IDBObjectStore.prototype.put;
      IDBObjectStore.prototype.put = function (value, key) { return key ? null : put.call(this, value) };
    }""")
    boxes = ui.open(write_photo(tmp_path / "photo.png")).draw("WBC", 0.1, 0.1, 0.4, 0.4).seen().boxes
    assert ui.reload().seen()[:2] == (boxes, None)
    expect(ui.page.locator("#notices")).to_contain_text("Some pictures had not been saved")
    expect(ui.history).to_have_count(4)


def test_a_browser_that_stores_nothing_says_so(new_window):
    ui = new_window()
    ui.page.add_init_script("indexedDB.open = () => { throw new DOMException('', 'SecurityError') }")
    expect(ui.start().errors).to_contain_text(["This browser stores nothing"])
    ui.click("Shuffle").check_download()


@pytest.fixture
def version_1(new_window, studio):
    """Stores a model's state as the released page did, and gives a tab that has not been started."""
    tab = new_window()
    tab.page.goto(f"{studio}icon.svg")

    def store(model, **state):
        tab.page.evaluate(STORE_VERSION_1, [model, state])
        return Tab(tab.context, studio, tab.folder)

    return store


def test_the_last_releases_work_opens_whole(version_1, toy, tmp_path):
    mask = Image.new("L", (32, 32))
    mask.paste(255, (16, 16, 32, 32))
    first = {"objects": [{"id": 1, "label": "WBC", "box": [0.1, 0.1, 0.4, 0.4]}]}
    painted = {"id": 2, "label": "RBC", "box": [0.5, 0.5, 1, 1], "mask": png_url(mask)}
    second, settings = {"objects": [*first["objects"], painted]}, {"n": 2, "seed": "7", "steps": 3}

    def stored(images, layout, edited=False):
        return [
            {"image": png_url(i), "layout": layout, "settings": settings, "edited": edited} for i in images
        ]

    drawn = toy(first, n=2, seed=7, steps=3).images
    edits = toy.edit(drawn[1], target=second, n=2).images
    base = {"image": png_url(drawn[1]), "layout": first}
    photo = {"image": png_url(Image.open(write_photo(tmp_path / "photo.png"))), "layout": None}
    version_1("shapes", scene={"layout": {"background": "sand", "objects": []}, "base": None}, live=False)
    ui = version_1(
        "toy",
        past=[{"layout": first, "base": None}, {"layout": first, "base": base}],
        scene={"layout": second, "base": base},
        future=[{"layout": {"size": [120, 90], "objects": []}, "base": photo}],
        settings=settings,
        pictures=stored(edits, second, True),
        shown=1,
        history=stored(edits, second, True) + stored(drawn, first),
        **{"label": "RBC", "tool": "brush", "live": False, "show": True},
    ).start()

    for _ in ("migrated", "reloaded"):
        assert alike(pixels(ui.check_download()), pixels(edits[1]))
        assert ui.layout() == Layout(size=(32, 32), **second)
        expect(ui.history).to_have_count(4)
        expect(ui.page.locator("#left [aria-pressed=true]")).to_have_text(["Brush", "RBC"])
        expect(ui.page.locator("#steps")).to_have_value("3")
        ui.reload()
    assert alike(ui.click("Redo").seen().pixels, pixels(tmp_path / "photo.png"))
    assert alike(ui.click("Undo").click("Undo").seen().pixels, pixels(drawn[1]))
    assert alike(pixels(ui.click("Undo").check_download()), pixels(drawn[0]))
    assert ui.page.evaluate("indexedDB.databases()") == [{"name": "boxpaint", "version": 2}]
    ui.page.get_by_title("Go on with this work here").click()
    expect(ui.page.locator("#background")).to_have_value("sand")


def test_what_the_released_page_itself_stored_opens_whole(version_1):
    stored = json.loads(lzma.decompress((RELEASED / "101e29c-studio.json.xz").read_bytes()))
    state = stored["state"]
    # This studio opens with the toy model, and Undo goes back to the stored work.
    ui = version_1("cells", **state, live=False).start().click("Undo")
    assert len(ui.seen().boxes) == len(state["scene"]["layout"]["objects"]) > 0
    expect(ui.history).to_have_count(len(state["history"]))
    assert ui.download().read_bytes() == base64.b64decode(stored["download"])
