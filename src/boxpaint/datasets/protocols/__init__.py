"""The papers' rules for which images and objects to keep."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from boxpaint.datasets.entries import Entry
from boxpaint.datasets.protocols import coco_stuff, lrdiff
from boxpaint.datasets.source import Source


class Protocol(NamedTuple):
    formats: tuple[str, ...]
    # None if the format's reader applies the rules itself, because they need data that entries lack.
    select: Callable[[Source, list[Entry]], list[Entry]] | None


PROTOCOLS = {
    "coco-stuff": Protocol(("coco",), partial(coco_stuff.select, subset=True, crowds=False)),
    "coco-stuff-crowds": Protocol(("coco",), partial(coco_stuff.select, subset=True, crowds=True)),
    "coco-stuff-full": Protocol(("coco",), partial(coco_stuff.select, subset=False, crowds=False)),
    "coco-stuff-full-crowds": Protocol(("coco",), partial(coco_stuff.select, subset=False, crowds=True)),
    "lrdiff": Protocol(("coco",), lrdiff.select),
    "vg": Protocol(("vg", "sg2im"), None),
}
