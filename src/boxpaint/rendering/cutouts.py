"""Carrying an object's own pixels to its new box. No torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from boxpaint.layout import Box, LayoutObject
from boxpaint.layout.depth import area, shared_area
from boxpaint.layout.moving import carried
from boxpaint.layout.regions import WHOLE
from boxpaint.rendering.windows import Pixels

# The matte is found at this side. An object is where the picture differs from the cleared one by this
# share of the box's upper quartile.
MATTE_SIDE, MATTE_CONTRAST = 64, 0.35
# A box's corners mostly hold other things: |x|^n + |y|^n <= 1.
ROUNDNESS = 2.5


class Cutout(NamedTuple):
    """In its new box."""

    box: Pixels
    pixels: Image.Image
    matte: Image.Image


def cut_out(
    old: LayoutObject,
    new: LayoutObject,
    picture: Image.Image,
    cleared: Image.Image,
    before: Sequence[LayoutObject],
    after: Sequence[LayoutObject],
) -> Cutout:
    """`cleared` is the picture without the object. `before` and `after` are all objects of the layouts."""
    start, end = pixel_box(old.box, picture.size), pixel_box(new.box, picture.size)
    pixels, square = picture.crop(start), (MATTE_SIDE, MATTE_SIDE)
    inside = _body(old, old.box)
    if not old.has_outline:
        change = ImageChops.difference(pixels.resize(square), cleared.crop(start).resize(square))
        contrast = np.asarray(change.filter(ImageFilter.BoxBlur(1))).max(-1)
        inside = _filled(inside & (contrast >= MATTE_CONTRAST * np.percentile(contrast[inside], 75)))
    for item, others in ((old, before), (new, after)):
        for other in others:
            if _lies_on(other, item):
                inside &= ~_body(other, item.box)
    size = end[2] - end[0], end[3] - end[1]
    matte = (
        Image.fromarray(inside).convert("L").filter(ImageFilter.MinFilter(3)).filter(ImageFilter.BoxBlur(1))
    )
    return Cutout(
        end, pixels.resize(size, Image.Resampling.LANCZOS), matte.resize(size, Image.Resampling.BILINEAR)
    )


def pixel_box(box: Box, size: tuple[int, int]) -> Pixels:
    """At least one pixel."""
    x0, y0 = min(round(box[0] * size[0]), size[0] - 1), min(round(box[1] * size[1]), size[1] - 1)
    return x0, y0, max(round(box[2] * size[0]), x0 + 1), max(round(box[3] * size[1]), y0 + 1)


def _lies_on(other: LayoutObject, item: LayoutObject) -> bool:
    in_front = other.z > item.z or (other.z == item.z and area(other.box) <= area(item.box) / 2)
    return in_front and shared_area(other.box, item.box) > 0


def _body(item: LayoutObject, view: Box) -> np.ndarray:
    """The object's outline, else the rounded middle of its box, on a square grid over `view`."""
    if outline := carried(item, view, WHOLE).outline((MATTE_SIDE, MATTE_SIDE)):
        return np.asarray(outline) > 127
    centres = np.linspace(view[:2], view[2:], 2 * MATTE_SIDE + 1)[1::2]
    x, y = (np.abs(2 * (centres - item.box[:2]) / np.subtract(item.box[2:], item.box[:2]) - 1) ** ROUNDNESS).T
    return x + y[:, None] <= 1


def _filled(mask: np.ndarray) -> np.ndarray:
    """Also what has some of the mask on each of its four sides."""
    sides = [np.logical_or.accumulate(mask, axis) for axis in (0, 1)]
    sides += [np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis) for axis in (0, 1)]
    return np.logical_and.reduce(sides)
