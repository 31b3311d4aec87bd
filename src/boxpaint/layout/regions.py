"""A layout seen through a rectangle of its canvas: a training crop or a tile."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from boxpaint.layout.types import Box, Layout, LayoutObject

WHOLE: Box = (0, 0, 1, 1)
# A box this near the canvas's edge is taken to be cut by it.
EDGE = 0.004
Pixels = tuple[int, int, int, int]


@dataclass(frozen=True)
class Region:
    """`box` is in fractions of the canvas. The region is mirrored, then flipped, then transposed."""

    box: Box = WHOLE
    mirror: bool = False
    flip: bool = False
    transpose: bool = False

    def visible(self, boxes: np.ndarray, least: tuple[float, float]) -> np.ndarray:
        """The indices of the boxes that show in the region.

        Along each axis, the part inside must be `least` of the region or half of the box, whichever is less.
        """
        corner, far_corner = np.array(self.box[:2]), np.array(self.box[2:])
        seen = np.minimum(boxes[:, 2:], far_corner) - np.maximum(boxes[:, :2], corner)
        enough = np.minimum((far_corner - corner) * least, (boxes[:, 2:] - boxes[:, :2]) / 2)
        return np.flatnonzero((seen >= enough).all(axis=1))

    def boxes(self, boxes: np.ndarray, clipped: bool = True) -> np.ndarray:
        """Converts boxes from fractions of the canvas to fractions of the region."""
        corners = np.sort(self.points(boxes.reshape(-1, 2, 2)), axis=1).reshape(-1, 4)
        return corners.clip(0, 1) if clipped else corners

    def points(self, points: np.ndarray) -> np.ndarray:
        """Converts points, (..., 2), from fractions of the canvas to fractions of the region."""
        points = (points - self.box[:2]) / np.subtract(self.box[2:], self.box[:2])
        points = np.where((self.mirror, self.flip), 1 - points, points)
        return points[..., ::-1] if self.transpose else points

    def frame(self) -> np.ndarray:
        """The (2, 3) affine map from the region to the canvas, each running from -1 to 1."""
        x0, y0, x1, y1 = self.box
        linear = np.diag([x0 - x1 if self.mirror else x1 - x0, y0 - y1 if self.flip else y1 - y0])
        offset = x0 + x1 - 1, y0 + y1 - 1
        return np.column_stack([linear[:, ::-1] if self.transpose else linear, offset]).astype(np.float32)

    def pixels(self, image: Image.Image, size: tuple[int, int], resampling: Image.Resampling) -> np.ndarray:
        """Cuts the region from an image of the canvas, and resizes it. Returns (height, width, ...)."""
        x0, y0, x1, y1 = self.box
        crop = x0 * image.width, y0 * image.height, x1 * image.width, y1 * image.height
        array = np.asarray(image.resize(size[::-1] if self.transpose else size, resampling, crop))
        array = array[:: -1 if self.flip else 1, :: -1 if self.mirror else 1]
        return np.array(array.swapaxes(0, 1) if self.transpose else array, order="C")

    def coverage(self, item: LayoutObject, grid: tuple[int, int]) -> np.ndarray:
        """The outline's share of each cell of a grid over the region. All 0 if there is no outline."""
        across, down = grid[::-1] if self.transpose else grid
        x0, y0, x1, y1 = self.box
        samples_per_cell = 4
        size = round(samples_per_cell * across / (x1 - x0)), round(samples_per_cell * down / (y1 - y0))
        outline = item.outline(size)
        if outline is None:
            return np.zeros(grid[::-1], np.float32)
        return self.pixels(outline, grid, Image.Resampling.BOX) / np.float32(255)


def box_array(layout: Layout) -> np.ndarray:
    return np.array([item.box for item in layout.objects], np.float64).reshape(-1, 4)


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The IoU of each box with each other one, (boxes, others)."""
    shared = shared_areas(boxes, others)
    return shared / (areas(boxes)[:, None] + areas(others) - shared).clip(min=1e-18)


def shared_areas(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    sides = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    return sides.clip(min=0).prod(-1)


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).clip(min=0).prod(-1)


def pixel_box(box: Box, size: tuple[int, int]) -> Pixels:
    """The box in whole pixels, at least one pixel wide and high."""
    x0, y0 = min(round(box[0] * size[0]), size[0] - 1), min(round(box[1] * size[1]), size[1] - 1)
    return x0, y0, max(round(box[2] * size[0]), x0 + 1), max(round(box[3] * size[1]), y0 + 1)
