"""The tools, the keyboard, the fields and touch."""

import json
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

from boxpaint import Layout
from boxpaint.layout.depth import front_to_back


def near(box):
    return pytest.approx(box, abs=0.01)


def test_the_list_has_the_librarys_order(ui, tmp_path):
    boxes = {"WBC": [0.1, 0.1, 0.5, 0.5], "RBC": [0.3, 0.3, 0.7, 0.7], "Platelets": [0.2, 0.3, 0.6, 0.7]}
    layout = {"objects": [{"label": label, "box": box} for label, box in boxes.items()]}
    (path := tmp_path / "equal.json").write_text(json.dumps(layout))
    order = [item.label for item in front_to_back(Layout(**layout))]
    expect(ui.open(path).names).to_have_text(order)
    for row in (1, 1, 2, 1, 2):
        ui.button("Bring forward").nth(row).click()
        order[row - 1], order[row] = order[row], order[row - 1]
        expect(ui.names).to_have_text(order)
        objects = front_to_back(ui.layout())
        assert [item.label for item in objects] == order and objects[row - 1].z > objects[row].z


def test_the_brush_paints_the_selected_box_and_nudges_leave_its_mask_whole(ui):
    ui.draw("WBC", 0.1, 0.1, 0.5, 0.5).drag((0.3, 0.3)).click("Brush")
    ui.drag((0.2, 0.2), (0.4, 0.2), wait=False).drag((0.4, 0.2), (0.4, 0.4))
    ui.shoot("mask")
    (item,) = ui.layout().objects
    mask = np.asarray(item.outline((100, 100)))
    assert item.label == "WBC" and item.box == near((0.15, 0.15, 0.45, 0.45))
    assert mask[20, 30] == mask[35, 40] == 255 and mask[35, 20] == 0
    ui.press("b", *["ArrowRight", "ArrowDown"] * 10, *["Alt+ArrowRight"] * 3, *["Alt+ArrowLeft"] * 3)
    moved = np.asarray(ui.layout().objects[0].outline((100, 100)))
    assert np.abs(moved[10:, 10:].astype(int) - mask[:-10, :-10]).sum() < 0.03 * mask.sum()
    ui.press(*["ArrowLeft", "ArrowUp"] * 10)
    assert np.array_equal(ui.layout().objects[0].outline((384, 384)), item.outline((384, 384)))
    ui.press("e").drag((0.4, 0.33), (0.4, 0.45))
    assert ui.layout().objects[0].box[3] < 0.35


def test_polygons_are_drawn_and_their_corners_moved(ui):
    corners = [(0.2, 0.2), (0.8, 0.3), (0.5, 0.7)]
    ui.click("Polygon")
    for corner in (*corners, (0.1, 0.9)):
        ui.drag(corner)
    ui.shoot("polygon")
    ui.press("Backspace").drag(corners[0])
    ui.names.click()
    ui.drag(corners[2], (0.5, 0.9))
    (item,) = ui.layout().objects
    assert np.ravel(item.polygon) == near([0.2, 0.2, 0.8, 0.3, 0.5, 0.9])
    assert item.box == near((0.2, 0.2, 0.8, 0.9))
    ui.drag((0.1, 0.1)).press("Escape").click("Box").drag((0.5, 0.5), (0.6, 0.5))
    assert ui.layout().objects[0].polygon[0] == near((0.3, 0.2))


def test_no_click_is_lost_after_typing_or_during_a_job(ui, gate):
    ui.draw("WBC", 0.1, 0.1, 0.5, 0.5)
    gate.clear()
    ui.page.click("#generate")
    expect(ui.history).to_have_count(5)
    ui.button("Variation 3").hover()
    ui.page.mouse.down()
    gate.set()
    ui.settle().page.mouse.up()
    assert ui.seen().variation == "Variation 3"

    ui.page.select_option("#model", "shapes")
    ui.page.fill("#background", "sand")
    ui.click("white circle")
    expect(ui.button("white circle")).to_have_attribute("aria-pressed", "true")
    ui.page.fill("#background", "night")
    layout = ui.click("Delete").layout()
    assert layout.background == "night" and len(layout.objects) == 2


def test_a_toy_models_words_are_suggested_in_their_colors(ui):
    ui.page.select_option("#model", "shapes")
    ui.shoot("shapes")
    expect(ui.page.locator("#background")).to_be_in_viewport(ratio=1)
    expect(ui.page.locator("#backgrounds button")).to_have_text(["grass", "sand", "night"])
    expect(ui.page.locator("#known-labels option")).to_have_count(12)
    assert ui.click("sand").layout().background == "sand"
    strokes = ui.page.locator("#boxes .body").evaluate_all(
        "all => all.map(one => getComputedStyle(one).stroke)"
    )
    yellow, red, blue = (np.array(stroke[4:-1].split(","), int) > 160 for stroke in strokes)
    assert (yellow.tolist(), red.tolist(), blue.tolist()) == ([1, 1, 0], [1, 0, 0], [0, 0, 1])
    ui.fill("#label", "dog").click("Add box")
    expect(ui.page.locator("#hint")).to_contain_text("shapes was not taught “dog”")


def test_the_keyboard_alone_is_enough(ui):
    ui.press("n", "Shift+ArrowLeft", "Alt+Shift+ArrowRight", "Alt+Shift+ArrowDown", "n", "2")
    assert ui.seen().boxes == [
        ["RBC", near([0.375] * 2 + [0.625] * 2)],
        ["WBC", near([0.325, 0.375, 0.625, 0.675])],
    ]
    send_back = ui.page.locator("#objects li", has_text="RBC").get_by_title("Send back")
    send_back.focus()
    expect(ui.press("Enter").names).to_have_text(["WBC", "RBC"])
    expect(send_back).to_be_focused()
    expect(ui.press("]").names).to_have_text(["RBC", "WBC"])

    boxes = ui.press("m").seen().boxes
    ui.page.press("#brush-size", "ArrowRight")
    assert ui.page.input_value("#brush-size") == "11" and ui.seen().boxes == boxes
    ui.page.focus("#cancel")
    expect(ui.press("r").button("Cancel")).to_be_focused()
    expect(ui.press("?").page.locator("#keys")).to_be_visible()
    ui.shoot("keys")
    ui.press("Escape").page.fill("#width", "64")
    assert Layout.read(ui.saved(lambda: ui.press("Control+s"))).size == (64, 32)
    ui.page.focus("#stage")
    for _ in range(3):
        ui.page.keyboard.down("ArrowUp")
    ui.page.keyboard.up("ArrowUp")
    assert ui.press("Control+z", "Control+z").seen().boxes == boxes
    send_back.focus()
    expect(ui.press("Delete").page.locator("#stage")).to_be_focused()


def test_a_wider_canvas_keeps_shapes_and_stays(live):
    def sides():
        layout = live.layout()
        assert layout.size == (96, 32)
        return np.array([np.subtract(item.box[2:], item.box[:2]) * layout.size for item in layout.objects])

    before = live.seen().boxes
    live.fill("#width", 96)
    live.shoot("wide")
    assert sides()[0] == near([0.42 * 32] * 2)
    for thumbnail in (live.history.first, live.page.locator("#variations img").first):
        expect(thumbnail).to_have_js_property("naturalWidth", 96)
        expect(thumbnail).to_have_css("object-fit", "contain")
    narrowed = live.fill("#width", 32).seen().boxes
    assert np.ravel(sorted(np.round(box, 3).tolist() for _, box in narrowed)) == near(
        np.ravel(sorted(box for _, box in before))
    )
    live.fill("#width", 96).click("Red cells")
    assert sides()[:, 0] == near(sides()[:, 1])


def test_errors_use_the_pages_names_and_stay(ui):
    expect(ui.fill("#steps", 101).errors).to_contain_text(["Steps: "])
    expect(ui.page.locator("#steps")).to_have_value("")
    ui.fill("#seed", 2**64).click("Generate")
    expect(ui.errors.first).to_contain_text("Seed: input should be less than")
    ui.fill("#seed", 1).page.click("#more summary")
    ui.fill("#strength", 2).click("Generate")
    expect(ui.errors.first).to_contain_text("Strength would change nothing")
    ui.click("Dismiss").click("Reset").click("Generate")
    expect(ui.page.locator("#status")).to_contain_text("Done in")
    expect(ui.errors).to_have_count(2)
    ui.shoot("errors")
    expect(ui.click("Dismiss").press("Escape").errors).to_have_count(0)


def test_the_tokens_address_works_in_the_tab_that_asked_for_it(new_window, serving, catalog):
    token = "clé secrète 鍵 100%41"
    with serving(catalog, token) as server:
        ui = new_window(server.address.partition("#")[0])
        ui.page.goto(ui.address)
        expect(ui.errors).to_contain_text(["The token is missing or wrong"])
        assert server.address.endswith(quote(token, ""))
        ui.page.goto(server.address)
        ui.settle().reload().click("Shuffle").check_download()
        assert "token" not in ui.page.url and ui.errors.count() == 0


@pytest.mark.parametrize("size", [(820, 1180), (1180, 820)])
def test_a_tablet_is_used_by_touch(new_window, size):
    ui = new_window(viewport={"width": size[0], "height": size[1]}, has_touch=True, is_mobile=True).start()
    screen = ui.context.new_cdp_session(ui.page)

    def swipe(*points):
        for index, (x, y) in enumerate(ui.on_screen(*points)):
            kind = "touchMove" if index else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        ui.settle()

    ui.button("Empty").tap()
    swipe((0.1, 0.1), (0.3, 0.3), (0.4, 0.4))
    expect(ui.names).to_have_count(1)
    swipe((0.25, 0.25), (0.3, 0.3), (0.45, 0.45))
    # A finger misses the corner by some pixels.
    swipe((0.612, 0.612), (0.7, 0.7), (0.8, 0.9))
    ui.shoot(f"tablet-{size[0]}")
    assert ui.seen().boxes == [["WBC", near([0.3, 0.3, 0.8, 0.9])]]
    for name in ("Generate", "Undo", "Brush", "RBC", "Delete", "Add box"):
        expect(ui.button(name)).to_be_in_viewport(ratio=1)
        assert ui.button(name).bounding_box()["height"] >= 40
    expect(ui.page.locator("#stage")).to_be_in_viewport(ratio=0.99)
