"""`inspect`'s sheet. Every box has its class's colour and number, and a key below gives the names."""

from collections import Counter
from collections.abc import Mapping
from math import ceil, sqrt

import numpy as np
from PIL import Image, ImageDraw

from boxpaint.datasets.dataset import Dataset, Sample
from boxpaint.layout.drawing import PALETTE, SHEET_GROUND, draw_boxes, fit, sheet
from boxpaint.layout.lettering import lettering

Rectangle = tuple[int, int, int, int]

SHEET_IMAGES, SHEET_WIDTH = 20, 1600
# A photo's side grows with the number of its objects, so that their tags have room.
LEAST_SIDE, MOST_SIDE, SIDE_PER_OBJECT = 320, 1600, 60
TAG_FONT, TAG_HEIGHT, KEY_FONT, KEY_ROW, MARGIN = 12, 14, 15, 22, 8
# Where to try a tag, nearest first: offsets from its box's corner, in tag widths and heights.
_OFFSETS = sorted(((x, y) for x in range(-6, 7) for y in range(-6, 7)), key=lambda at: np.hypot(*at))


def class_numbers(dataset: Dataset) -> dict[str, int]:
    """Numbers the classes from 1, the commonest first, as in `inspect`'s table."""
    counts = Counter(shape.label for entry in dataset.entries for shape in entry.shapes)
    ordered = sorted(dataset.classes, key=lambda name: -counts[name])
    return {name: number for number, name in enumerate(ordered, 1)}


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Samples from all through the data set, with their boxes drawn; on white where there is no photo."""
    indices = np.linspace(0, len(dataset) - 1, min(SHEET_IMAGES, len(dataset))).round()
    samples, numbers = [dataset[int(index)] for index in indices], class_numbers(dataset)
    most = max(len(sample.layout.objects) for sample in samples)
    side = int(np.clip(SIDE_PER_OBJECT * sqrt(most), LEAST_SIDE, MOST_SIDE))
    photos = sheet([_tile(sample, side, numbers) for sample in samples], max(3, SHEET_WIDTH // side))
    shown = {item.label for sample in samples for item in sample.layout.objects}
    key = _key({name: number for name, number in numbers.items() if name in shown}, photos.width)
    page = Image.new("RGB", (max(photos.width, key.width), photos.height + key.height), SHEET_GROUND)
    page.paste(photos)
    page.paste(key, (0, photos.height))
    return page


def _color(number: int) -> str:
    return PALETTE[(number - 1) % len(PALETTE)]


def _tile(sample: Sample, side: int, numbers: Mapping[str, int]) -> Image.Image:
    size = fit(sample.layout.size or (1, 1), side)
    photo = sample.open_image(size) if sample.image_path else None
    colors = {item.label: _color(numbers[item.label]) for item in sample.layout.objects}
    tile = draw_boxes(sample.layout, size, photo, colors)
    pen, taken, tags = ImageDraw.Draw(tile), np.zeros(size[::-1], bool), []
    for item in sample.layout.objects:
        corner = round(item.box[0] * (size[0] - 1)), round(item.box[1] * (size[1] - 1))
        left, top, right, bottom = _free_place(taken, corner, _tag_width(numbers[item.label]))
        taken[top:bottom, left:right] = True
        # A tag that had to move away is tied to its corner by a line.
        nearest = min(max(corner[0], left), right), min(max(corner[1], top), bottom)
        pen.line([corner, nearest], colors[item.label])
        tags.append((numbers[item.label], left, top))
    for tag in tags:
        _draw_tag(pen, *tag)
    return tile


def _free_place(taken: np.ndarray, corner: tuple[int, int], width: int) -> Rectangle:
    """Where to put a tag: just above the corner, or else the nearest place that no other tag covers."""

    def place(offset: tuple[int, int]) -> Rectangle:
        left = max(0, min(corner[0] + offset[0] * width, taken.shape[1] - width))
        top = max(0, min(corner[1] + (offset[1] - 1) * TAG_HEIGHT, taken.shape[0] - TAG_HEIGHT))
        return left, top, left + width, top + TAG_HEIGHT

    places = map(place, _OFFSETS)
    return next((at for at in places if not taken[at[1] : at[3], at[0] : at[2]].any()), place((0, 0)))


def _tag_width(number: int) -> int:
    return 7 * len(str(number)) + 5


def _draw_tag(pen: ImageDraw.ImageDraw, number: int, left: int, top: int) -> None:
    pen.rectangle((left, top, left + _tag_width(number) - 2, top + TAG_HEIGHT - 2), _color(number))
    text, font = lettering(str(number), TAG_FONT)
    pen.text((left + 2, top - 1), text, "white", font)


def _key(numbers: Mapping[str, int], width: int) -> Image.Image:
    """Draws the key of tags and class names, in as many columns as fit in `width`."""
    names = [lettering(name, KEY_FONT) for name in numbers]
    indent = _tag_width(max(numbers.values(), default=0)) + 4
    column = indent + ceil(max((font.getlength(text) for text, font in names), default=0)) + 2 * MARGIN
    rows = max(1, ceil(len(names) / max(1, (width - MARGIN) // column)))
    key = Image.new("RGB", (max(width, column + MARGIN), rows * KEY_ROW + MARGIN), SHEET_GROUND)
    pen = ImageDraw.Draw(key)
    for index, (number, (text, font)) in enumerate(zip(numbers.values(), names, strict=True)):
        left, top = MARGIN + index // rows * column, index % rows * KEY_ROW + 2
        _draw_tag(pen, number, left, top + 3)
        pen.text((left + indent, top), text, "black", font)
    return key
