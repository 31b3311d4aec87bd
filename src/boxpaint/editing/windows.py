"""Where an edit works: the zone around each changed box, and the crops that hold the zones. No torch."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from boxpaint.layout import Box, Layout
from boxpaint.layout.regions import Pixels
from boxpaint.models.interface import ModelSpec
from boxpaint.models.layout_spec import LARGEST

# A margin is a share of the side of a square with the box's area, but at least this many pixels.
LEAST_MARGIN = 4
# In units of the model's window: how much a crop shows around its zones, and how far apart they may lie.
CONTEXT, SHARED_SIDES = 0.25, 2
# A new object below this share of its usual side is drawn at that side, as far as the zoom allows.
SMALL, LEAST_ZOOM, MOST_ZOOM = 0.85, 0.6, 3


class Zone(NamedTuple):
    """A changed box and the margin around it, in pixels of the picture."""

    box: np.ndarray
    margin: float
    # The label of the new object that is drawn there, if any.
    label: str | None

    @classmethod
    def around(cls, box: Box, size: tuple[int, int], share: float, label: str | None) -> "Zone":
        pixels = np.multiply(box, 2 * size)
        return cls(pixels, max(LEAST_MARGIN, share * math.sqrt(np.prod(pixels[2:] - pixels[:2]))), label)

    @property
    def reach(self) -> np.ndarray:
        return self.box + self.margin * np.array([-1, -1, 1, 1])


class Window(NamedTuple):
    crop: Pixels
    # The size at which the network draws the crop.
    working: tuple[int, int]
    zones: list[Zone]

    @property
    def size(self) -> tuple[int, int]:
        return self.crop[2] - self.crop[0], self.crop[3] - self.crop[1]

    def redrawn(self) -> np.ndarray:
        """For each pixel: 1 in a box and the inner half of its margin, falling to 0 within the outer half."""
        share = np.zeros(self.size[::-1], np.float32)
        for zone in self.zones:
            reach = zone.reach - 2 * self.crop[:2]
            x0, y0, x1, y1 = reach.clip(0, 2 * self.size).round().astype(int)
            across, down = (
                (np.minimum(at - start, end - at - 1) / (zone.margin / 2 - 0.5)).clip(0, 1)
                for at, start, end in ((np.arange(x0, x1), *reach[::2]), (np.arange(y0, y1), *reach[1::2]))
            )
            part = share[y0:y1, x0:x1]
            np.maximum(part, np.outer(down, across), out=part)
        return share


def plan_windows(zones: Sequence[Zone], layout: Layout, spec: ModelSpec) -> list[Window]:
    """`layout` has the picture's size, and the objects that tell its scale."""
    assert layout.size is not None
    size = np.array(layout.size)
    if spec.window:
        scale, by_zoom = np.array(spec.working_size(layout)) / size, defaultdict(list)
        for zone in zones:
            by_zoom[_zoom(zone, math.sqrt(scale.prod()), spec)].append(zone)
        return [
            window
            for zoom, alike in sorted(by_zoom.items())
            for window in _at_scale(alike, size, scale * zoom, spec.window, spec.stride)
        ]
    # The model learned from whole pictures, so each crop is drawn as one, with the zones in its middle.
    side, windows = math.sqrt(math.prod(spec.size)), []
    for bounds, group in _groups(zones, side):
        sides = np.minimum(math.ceil(max(side, 2 * max(bounds[2:] - bounds[:2]))), size)
        working = spec.working_size(Layout(size=sides.tolist(), objects=[]))
        windows.append(Window(_centred(sides, bounds, size), working, group))
    return windows


def _zoom(zone: Zone, scale: float, spec: ModelSpec) -> float:
    """A model guesses an object's class from its size too, so an unusual size is zoomed to a usual one."""
    if not zone.label or not (usual := spec.usual_side(zone.label)):
        return 1
    ratio = scale * math.sqrt(np.prod(zone.box[2:] - zone.box[:2])) / usual
    zoom = 1 / ratio if ratio < SMALL else min(1, LARGEST / ratio)
    # The zoom is rounded, so that objects of similar size share a window.
    return 2 ** (round(3 * math.log2(np.clip(zoom, LEAST_ZOOM, MOST_ZOOM))) / 3)


def _at_scale(
    zones: list[Zone], size: np.ndarray, scale: np.ndarray, window: int, stride: int
) -> Iterator[Window]:
    side = window / math.sqrt(scale.prod())
    for bounds, group in _groups(zones, SHARED_SIDES * side):
        wanted = np.minimum(np.maximum(side, bounds[2:] - bounds[:2] + 2 * CONTEXT * side), size)
        working = np.ceil((wanted * scale / stride).round(6)).astype(int) * stride
        sides = np.minimum(np.ceil((working / scale).round(6)).astype(int), size)
        yield Window(_centred(sides, bounds, size), tuple(working.tolist()), group)


def _centred(sides: np.ndarray, bounds: np.ndarray, size: np.ndarray) -> Pixels:
    corner = ((bounds[:2] + bounds[2:] - sides) / 2).round().astype(int).clip(0, size - sides)
    return tuple(np.append(corner, corner + sides).tolist())


def _groups(zones: Sequence[Zone], longest: float) -> list[tuple[np.ndarray, list[Zone]]]:
    groups: list[tuple[np.ndarray, list[Zone]]] = []
    for zone in sorted(zones, key=lambda zone: zone.box.tolist()):
        for bounds, members in groups:
            joined = np.append(np.minimum(bounds, zone.reach)[:2], np.maximum(bounds, zone.reach)[2:])
            if (joined[2:] - joined[:2] <= np.maximum(longest, bounds[2:] - bounds[:2])).all():
                bounds[:] = joined
                members.append(zone)
                break
        else:
            groups.append((zone.reach, [zone]))
    return groups
