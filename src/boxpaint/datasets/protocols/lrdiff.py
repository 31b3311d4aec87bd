"""Captioned COCO scenes for layered rendering, over the categories in LRDiff's supplement.

The paper does not say how it chose its 1,134 captions, so the rule for that is ours.
"""

import re

from boxpaint.datasets.entries import Entry
from boxpaint.datasets.protocols.coco_stuff import MAX_OBJECTS, large_shapes
from boxpaint.datasets.source import Source
from boxpaint.errors import BoxpaintError

DEFAULT_BACKGROUND = "a natural background"

_NAMES = """
bear, bird, cat, cow, dog, elephant, giraffe, horse, person, sheep, zebra,
apple, airplane, banana, bed, bench, bowl, boat, book, bottle, bus, car, cake, carrot, cell phone, chair,
clock, couch, donut, fire hydrant, fork, frisbee, kite, knife, laptop, mouse, motorcycle, orange, oven, pizza,
remote, scissors, sink, skis, stop sign, suitcase, surfboard, snowboard, teddy bear, toilet, toothbrush,
traffic light, train, truck, vase
"""
CATEGORIES = frozenset(name.strip() for name in _NAMES.split(","))


def select(source: Source, entries: list[Entry]) -> list[Entry]:
    if not any(entry.captions for entry in entries):
        raise BoxpaintError(
            f"{source.path} has no captions for these images, and the protocol needs them."
            " Put captions_*.json beside instances_*.json"
        )
    for name in source.classes.ids.keys() - CATEGORIES:
        del source.classes.ids[name]
    kept = []
    for entry in entries:
        entry.shapes = [
            shape for shape in large_shapes(entry) if shape.label in CATEGORIES and not shape.crowd
        ]
        if entry.captions and 1 <= len(entry.shapes) <= MAX_OBJECTS:
            for shape in entry.shapes:
                shape.prompt = f"a {shape.label}"
            entry.captions = (_best_caption(entry),)
            entry.background = entry.background or DEFAULT_BACKGROUND
            kept.append(entry)
    return kept


def _best_caption(entry: Entry) -> str:
    """The caption that names the most of the objects. In a tie, the first one."""
    patterns = {rf"\b{shape.label}(e?s)?\b" for shape in entry.shapes}
    return max(
        entry.captions,
        key=lambda caption: sum(bool(re.search(pattern, caption.lower())) for pattern in patterns),
    )
