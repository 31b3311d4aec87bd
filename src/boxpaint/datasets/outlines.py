"""Polygons and masks, from the forms that annotation files hold them in. Masks are decoded on use."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from boxpaint.datasets.entries import Points, Shape
from boxpaint.errors import BoxpaintError
from boxpaint.layout import Mask
from boxpaint.layout.limits import MAX_OVERHANG, MAX_POLYGON_POINTS, SIZE_LIMITS, size_is_allowed

Size = tuple[int, int]


class _RunLengths(msgspec.Struct):
    counts: str | list[int]
    # Height, width.
    size: tuple[int, int]


_Segmentation = list[list[float] | float] | _RunLengths | None
_DECODER = msgspec.json.Decoder(_Segmentation, strict=False)


def parse_segmentation(raw: msgspec.Raw) -> list[list[float]] | Mask | None:
    """Parses a COCO segmentation into flat lists of x and y, or a mask. None if it is neither."""
    try:
        parsed = _DECODER.decode(raw)
    except msgspec.DecodeError:
        return None
    if isinstance(parsed, _RunLengths):
        return Mask(partial(_decode_coco_runs, parsed.counts, parsed.size))
    # Some tools leave out the list around a single polygon.
    flat = [value for value in parsed or () if isinstance(value, float)]
    parts = [part for part in (*(parsed or ()), flat) if isinstance(part, list)]
    return [part for part in parts if len(part) >= 6 and len(part) % 2 == 0] or None


def in_fractions(outline: Any, canvas: Size) -> Points | Mask | None:
    """Converts an outline to fractions of the canvas. Several polygons become one mask."""
    if isinstance(outline, msgspec.Raw):
        outline = parse_segmentation(outline)
    if not isinstance(outline, list):
        return outline
    polygons = [
        np.clip(np.reshape(part, (-1, 2)) / canvas, -MAX_OVERHANG, 1 + MAX_OVERHANG) for part in outline
    ]
    if not all(np.isfinite(polygon).all() for polygon in polygons):
        return None
    if len(polygons) == 1 and len(polygons[0]) <= MAX_POLYGON_POINTS:
        return polygons[0].tolist()
    return Mask(partial(_fill, polygons, canvas if canvas != (1, 1) else (1024, 1024)))


def ellipse(centre: Sequence[float], radii: Sequence[float]) -> Points:
    angles = (step * math.tau / 64 for step in range(64))
    return [
        (centre[0] + radii[0] * math.cos(angle), centre[1] + radii[1] * math.sin(angle)) for angle in angles
    ]


def rotate(points: Points, centre: Sequence[float], degrees: float) -> Points:
    """Rotates points about `centre`, clockwise as seen on the screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = ((x - centre[0], y - centre[1]) for x, y in points)
    return [(centre[0] + x * cos - y * sin, centre[1] + x * sin + y * cos) for x, y in offsets]


def rotated_box(shape: Shape, degrees: float) -> Shape:
    """The box turned clockwise about its centre. Its four corners become its outline."""
    if degrees % 360 == 0:
        return shape
    x, y, width, height = shape.box
    corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
    turned = Shape.from_polygons(shape.label, rotate(corners, (x + width / 2, y + height / 2), degrees))
    return msgspec.structs.replace(shape, box=turned.box, outline=turned.outline)


def patch_mask(decode: Callable[[], Image.Image], corner: Size, canvas: Size | None) -> Mask | None:
    """Places a mask that covers only its box on the whole canvas, with its top left at `corner`."""
    return Mask(partial(_paste, decode, corner, canvas)) if canvas else None


def decode_runs(runs: Sequence[int], size: Size) -> Image.Image:
    """Decodes run lengths that alternate between background and object, row by row."""
    if not size_is_allowed(size):
        raise BoxpaintError(f"A mask of {size[0]}x{size[1]} is out of range: {SIZE_LIMITS}. Correct its size")
    if sum(runs) != size[0] * size[1] or min(runs) < 0:
        raise BoxpaintError(
            f"A mask's runs do not add up to its {size[0] * size[1]:,} pixels. Export it again"
        )
    values = (np.arange(len(runs)) % 2 * 255).astype(np.uint8)
    return Image.fromarray(np.repeat(values, runs).reshape(size[1], size[0]))


def encode_mask(image: Image.Image) -> dict[str, Any]:
    """Encodes a mask as COCO's compressed RLE."""
    encoded = coco_mask.encode(np.asfortranarray(np.asarray(image) > 127, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def _decode_coco_runs(counts: str | list[int], size: Size) -> Image.Image:
    # pycocotools is not used here: if the runs end early, it fills the mask with uninitialised memory.
    runs = _uncompress(counts) if isinstance(counts, str) else counts
    return decode_runs(runs, size).transpose(Image.Transpose.TRANSPOSE)


def _uncompress(text: str) -> list[int]:
    """Decodes COCO's compressed RLE string into run lengths.

    Each character holds five bits of a signed number, and a flag that says whether more follow. From the
    fourth run on, the number is the difference from the run two places earlier.
    """
    runs: list[int] = []
    value = shift = 0
    for character in text.encode():
        bits = character - 48
        value |= (bits & 31) << shift
        shift += 5
        if not bits & 32 or shift > 60:
            if bits & 16:
                value -= 1 << shift
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs


def _fill(polygons: list[np.ndarray], size: Size) -> Image.Image:
    parts = coco_mask.frPyObjects(
        [(polygon * size).ravel().tolist() for polygon in polygons], size[1], size[0]
    )
    return _decode_coco_runs(coco_mask.merge(parts)["counts"].decode(), (size[1], size[0]))


def _paste(decode: Callable[[], Image.Image], corner: Size, canvas: Size) -> Image.Image:
    image = Image.new("L", canvas)
    image.paste(decode(), corner)
    return image
