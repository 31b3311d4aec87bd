"""A seeded random walk over the page's actions, in two tabs.

Set BOXPAINT_WALKS to a number to walk with that many seeds.
"""

import os
import random

import pytest
from studio.browsing import alike, asked_for, pixels, write_photo

from boxpaint.sampling.record import read_record

ROUNDS = 2
# The actions that one undo takes back.
ONE_STEP = ("#shuffle", "#history button", "#lock", "#unlock", "#add", "example")


def actions(tab, chance, files):
    """Each gives nothing. One that the page does not offer at the moment does nothing."""
    page = tab.page

    def point():
        return chance.uniform(0.05, 0.95), chance.uniform(0.05, 0.95)

    def click(selector):
        offered = page.locator(f"{selector}:not([aria-disabled=true])")
        if count := offered.count():
            offered.nth(chance.randrange(count)).click()

    def with_selected(*keys):
        click("#objects .name")
        tab.press(*keys)

    def paint():
        with_selected("m")
        tab.drag(point(), point()).press("b")

    def edit():
        click("#lock")
        tab.settle().drag(point(), point()).press("Enter")

    def reload_in_a_job():
        click("#shuffle")
        page.locator("#saved.saved").wait_for()
        tab.reload()

    buttons = ["#generate", "#shuffle", "#lock", "#unlock", "#undo", "#redo", "#live", "#add"]
    buttons += ["#variations button", "#history button", "#objects [title=Delete]"]
    return {
        **{selector: lambda selector=selector: click(selector) for selector in buttons},
        "drag": lambda: tab.drag(point(), point()),
        "nudge": lambda: with_selected("Shift+ArrowLeft", "Alt+Shift+ArrowDown"),
        "relabel and reorder": lambda: with_selected(chance.choice("123"), "["),
        "paint": paint,
        "edit": edit,
        "photo": lambda: tab.open(files[0]).drag(point(), point()).press("l", "n"),
        "count": lambda: tab.fill("#n", chance.randint(1, 3)),
        "width": lambda: page.is_enabled("#width") and tab.fill("#width", chance.choice([32, 48])),
        "example": lambda: tab.click("Two white cells"),
        "open": lambda: tab.open(chance.choice(files)),
        "cancel": lambda: tab.press("r", "Escape"),
        "reload": tab.reload,
        "reload in a job": reload_in_a_job,
    }


def check(tab, toy, files):
    """The picture is marked, or it is that of the boxes, and then so is the download."""
    seen, can_download = tab.seen(), tab.button("Download picture").is_enabled()
    assert tab.errors.all_inner_texts() == []
    if not can_download:
        is_photo = seen.lock != "Lock picture" and seen.variation is None
        assert seen.badge == "Out of date" or seen.picture is None or is_photo
        return
    files.append(path := tab.check_download())
    record = read_record(path)
    if "margin" not in (settings := record["settings"]):
        number, steps = settings["picture"], int(tab.page.input_value("#steps") or toy.config.sampling.steps)
        drawn = toy(asked_for(record), seed=int(seen.seed), steps=steps, n=number + 1, only=number)
        assert alike(pixels(path), pixels(drawn.images[0]))


@pytest.mark.filterwarnings("ignore:.*and so not labelled")
@pytest.mark.parametrize("seed", range(int(os.environ.get("BOXPAINT_WALKS", 1))))
def test_picture_boxes_and_download_always_agree(live, toy, tmp_path, seed):
    chance, photos = random.Random(seed), [write_photo(tmp_path / "photo.png", (48, 32))]
    tabs, downloads = [live.click("Two white cells").fill("#n", 2), live.another()], []
    last = {tab: tab.seen() for tab in tabs}
    # Every action comes as often as every other.
    names = list(actions(live, chance, photos)) * ROUNDS
    chance.shuffle(names)
    for index, name in enumerate(names):
        tab = tabs[chance.random() < 0.3]
        print(index, tabs.index(tab), name)
        assert tab.settle().seen() == last[tab]
        actions(tab, chance, photos + downloads[-1:])[name]()
        before, now = last[tab], tab.settle().seen()
        if name == "reload" and not (before.badge and tab.page.is_checked("#live")):
            assert now == before
        if name in ONE_STEP and now != before and not before.badge:
            assert tab.click("Undo").seen() == before and tab.click("Redo").seen() == now
        check(tab, toy, downloads)
        last[tab] = now
    assert len(downloads) >= len(names) / 5
    assert [tab.reload().seen().boxes for tab in tabs] == [last[tab].boxes for tab in tabs]
