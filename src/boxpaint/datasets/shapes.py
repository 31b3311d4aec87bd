"""Procedural scenes: up to four coloured shapes on a ground."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from boxpaint.layout import Box, Layout

SIDE = 64
COLORS = {"red": (220, 40, 40), "yellow": (250, 225, 30), "blue": (40, 90, 235), "white": (248, 248, 248)}
GROUNDS = {"grass": (70, 145, 65), "sand": (195, 165, 115), "night": (20, 22, 45)}
_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
# Each shape's polygon, in a box from 0 to 1.
OUTLINES = {
    "circle": (np.stack([np.cos(_TURN), np.sin(_TURN)], axis=1) + 1) / 2,
    "square": np.array([(0, 0), (1, 0), (1, 1), (0, 1)]),
    "triangle": np.array([(0.5, 0), (1, 1), (0, 1)]),
}
LABELS = [f"{color} {kind}" for color in COLORS for kind in OUTLINES]
# In pixels: an object's shortest side, the gap between objects, and the longest side for each count.
LEAST_SIDE, GAP = 12, 3
LONGEST_SIDES = {1: 44, 2: 34, 3: 28, 4: 25}
# In this share of the scenes with several objects, the last object lies on top of the first.
NESTED_SHARE = 0.08
SUPERSAMPLING = 4


class Scene(NamedTuple):
    image: Image.Image
    layout: Layout


def random_scene(random: np.random.Generator, count: int | None = None) -> Scene:
    """A scene with `count` objects, from 0 to 4. By default it has 1 to 4."""
    layout = random_layout(random, int(random.integers(1, 5)) if count is None else count)
    return Scene(draw(layout, random), layout)


def random_layout(random: np.random.Generator, count: int) -> Layout:
    labels = [LABELS[index] for index in random.integers(len(LABELS), size=count)]
    if count > 1 and random.random() < NESTED_SHARE:
        boxes = _apart(random, [(32, 40)] + [(LEAST_SIDE, 18)] * (count - 2))
        middle = (np.array(boxes[0][:2]) + boxes[0][2:]) / 2 + random.uniform(-2, 2, 2)
        boxes.append((*(middle - 7), *(middle + 7)))
        outer, inner = random.choice(list(COLORS), 2, replace=False)
        labels[0] = f"{outer} {random.choice(['circle', 'square'])}"
        labels[-1] = f"{inner} {random.choice(list(OUTLINES))}"
    else:
        boxes = _apart(random, [(LEAST_SIDE, LONGEST_SIDES.get(count, 0))] * count)
    ground = str(random.choice(list(GROUNDS)))
    named = " and ".join(f"a {label}" for label in labels)
    return Layout(
        size=(SIDE, SIDE),
        units="pixels",
        prompt=f"{named} on {ground}" if labels else ground,
        background=ground,
        objects=[
            {"label": label, "polygon": outline(label.split()[1], box).tolist()}
            for label, box in zip(labels, boxes, strict=True)
        ],
    )


def outline(kind: str, box: Box) -> np.ndarray:
    return box[:2] + OUTLINES[kind] * np.subtract(box[2:], box[:2])


def draw(layout: Layout, random: np.random.Generator) -> Image.Image:
    """The ground has soft patches of light and shade, and each object its own tint."""
    assert layout.background is not None
    shade = random.normal(0, 6, (5, 5, 1)) + random.normal(0, 5, 3)
    ground = Image.fromarray((GROUNDS[layout.background] + shade).clip(0, 255).astype(np.uint8))
    side = SIDE * SUPERSAMPLING
    image = ground.resize((side, side), Image.Resampling.BICUBIC)
    for item in layout.objects:
        tint = (COLORS[item.label.split()[0]] + random.normal(0, 5, 3)).clip(0, 255).astype(int)
        points = np.array(item.polygon) * side - 0.5
        ImageDraw.Draw(image).polygon(points.round().ravel().tolist(), tuple(tint.tolist()))
    return image.reduce(SUPERSAMPLING)


def _apart(random: np.random.Generator, side_ranges: Sequence[tuple[int, int]]) -> list[Box]:
    while True:
        boxes: list[Box] = []
        for least, longest in side_ranges:
            side = random.uniform(least, longest)
            for x, y in random.uniform(1, SIDE - 1 - side, (10, 2)).tolist():
                if all(max(x0 - x - side, x - x1, y0 - y - side, y - y1) >= GAP for x0, y0, x1, y1 in boxes):
                    boxes.append((x, y, x + side, y + side))
                    break
        if len(boxes) == len(side_ranges):
            return boxes
