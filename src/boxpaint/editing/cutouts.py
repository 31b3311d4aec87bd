"""Carrying an object's own pixels to its new box. No torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from boxpaint.layout import Box, LayoutObject
from boxpaint.layout.depth import area, body, shared_area
from boxpaint.layout.regions import Pixels

# The matte is found on a square grid, over the box and this share of it around.
MATTE_SIDE, RIM = 72, 0.06
# An object is where the picture differs from the cleared one by this many times the rim's difference, and by
# at least these grey levels. The cut-out counts as whole only if the object exceeds that by the last factor.
OVER_RIM, LEAST_CONTRAST, CLEAR_CONTRAST = 2.5, 7, 1.5


class Cutout(NamedTuple):
    # The top left corner of its new place, which may lie outside the picture.
    corner: tuple[int, int]
    pixels: Image.Image
    matte: Image.Image
    # False if only the object's middle could be cut out. The rest must then be drawn.
    is_whole: bool


def cut_out(
    old: LayoutObject,
    new: LayoutObject,
    picture: Image.Image,
    cleared: Image.Image,
    before: Sequence[LayoutObject],
    after: Sequence[LayoutObject],
) -> Cutout:
    """`cleared` is the picture without the object. `before` and `after` are all objects of the layouts."""
    (start, view), (end, new_view) = _with_rim(old.box, picture.size), _with_rim(new.box, picture.size)
    square = MATTE_SIDE, MATTE_SIDE
    pixels, middle = picture.crop(start), body(old, view, square)
    change = ImageChops.difference(pixels.resize(square), cleared.crop(start).resize(square))
    contrast = np.asarray(change.filter(ImageFilter.BoxBlur(1))).max(-1)
    least = max(LEAST_CONTRAST, OVER_RIM * np.median([*contrast[[0, -1]].flat, *contrast[:, [0, -1]].flat]))
    usual = np.percentile(contrast[middle], 60) if middle.any() else 0
    inside, is_whole = middle, old.has_outline or bool(usual >= CLEAR_CONTRAST * least)
    if is_whole and not old.has_outline:
        inside = contrast >= max(least, 0.15 * usual)
        for other in before:
            if other is not old and shared_area(other.box, view) and not _lies_on(old, other):
                inside &= middle | ~body(other, view, square, roundness=8)
        opened = (
            Image.fromarray(inside)
            .convert("L")
            .filter(ImageFilter.MinFilter(5))
            .filter(ImageFilter.MaxFilter(7))
        )
        inside = _filled(inside & (np.asarray(opened) > 0))
    for item, others, seen in ((old, before, view), (new, after, new_view)):
        for other in others:
            if _lies_on(other, item) and (inside & (hidden := body(other, seen, square))).any():
                inside, is_whole = inside & ~hidden, is_whole and item is new
    size = end[2] - end[0], end[3] - end[1]
    matte = (
        Image.fromarray(inside)
        .convert("L")
        .filter(ImageFilter.BoxBlur(1))
        .resize(size, Image.Resampling.BILINEAR)
    )
    return Cutout(end[:2], pixels.resize(size, Image.Resampling.LANCZOS), matte, is_whole)


def _with_rim(box: Box, size: tuple[int, int]) -> tuple[Pixels, Box]:
    """The box with its rim, in pixels and in fractions. Its size in pixels is the same anywhere."""
    sides = np.subtract(box[2:], box[:2]) * size
    corner = (np.multiply(box[:2], size) - RIM * sides).round().astype(int)
    pixels = np.append(corner, corner + ((1 + 2 * RIM) * sides).round(3).round().clip(min=1).astype(int))
    return tuple(pixels.tolist()), tuple((pixels / (2 * size)).tolist())


def _lies_on(other: LayoutObject, item: LayoutObject) -> bool:
    in_front = other.z > item.z or (
        other.z == item.z
        and shared_area(other.box, item.box) > area(other.box) / 2
        and area(other.box) <= area(item.box) / 2
    )
    return in_front and shared_area(other.box, item.box) > 0


def _filled(mask: np.ndarray) -> np.ndarray:
    """The mask with its holes filled: every cell that has some of the mask on all four sides."""
    sides = [np.logical_or.accumulate(mask, axis) for axis in (0, 1)]
    sides += [np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis) for axis in (0, 1)]
    return np.logical_and.reduce(sides)
