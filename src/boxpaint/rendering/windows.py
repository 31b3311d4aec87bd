"""Where an edit works: the zone around each changed box, and the crops that hold the zones. No torch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boxpaint.layout import Box, Layout
from boxpaint.models.config import ModelConfig
from boxpaint.rendering.canvas import working_size
from boxpaint.rendering.orders import AnyConfig

# A margin is this share of the side of a square with the box's area, and at least this many pixels.
MARGIN, LEAST_MARGIN = 0.2, 4
# A crop shows this share of the model's side around its zones, and zones this many sides apart share one.
CONTEXT, SHARED_SIDES = 0.25, 2

Pixels = tuple[int, int, int, int]


class Zone(NamedTuple):
    """In pixels of the picture."""

    box: np.ndarray
    margin: float

    @classmethod
    def around(cls, box: Box, size: tuple[int, int], share: float) -> "Zone":
        pixels = np.multiply(box, 2 * size)
        return cls(pixels, max(LEAST_MARGIN, share * math.sqrt(np.prod(pixels[2:] - pixels[:2]))))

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


def plan_windows(zones: Sequence[Zone], layout: Layout, config: AnyConfig) -> list[Window]:
    """`layout` has the picture's size, and the objects that tell its scale."""
    assert layout.size is not None
    size, scale = np.array(layout.size), None
    side = math.sqrt(math.prod(config.size))
    if isinstance(config, ModelConfig) and config.window:
        scale = np.array(working_size(layout, config)) / size
        side = config.window / math.sqrt(scale.prod())
    windows = []
    for bounds, group in _groups(zones, SHARED_SIDES * side):
        extent = bounds[2:] - bounds[:2]
        if scale is None:
            # Such a model draws whole pictures, so the crop is one, with the zones as its subject.
            sides = np.minimum(math.ceil(max(side, 2 * extent.max())), size)
            working = working_size(Layout(size=sides.tolist(), objects=[]), config)
        else:
            wanted = np.minimum(np.maximum(side, extent + 2 * CONTEXT * side), size)
            cells = np.ceil((wanted * scale / config.stride).round(6)).astype(int) * config.stride
            working, sides = tuple(cells.tolist()), np.minimum((cells / scale).round().astype(int), size)
        corner = ((bounds[:2] + bounds[2:] - sides) / 2).round().astype(int).clip(0, size - sides)
        windows.append(Window(tuple(np.append(corner, corner + sides).tolist()), working, group))
    return windows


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
