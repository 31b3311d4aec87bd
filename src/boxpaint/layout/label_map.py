"""A layout's boxes and outlines at full resolution, as one bit for each plane of each pixel. No torch.

Planes overlap freely, so the network learns from the photos which class lies in front of which.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from boxpaint.layout.regions import Region
from boxpaint.layout.types import LayoutObject

# Each class has one plane for outlines and one for plain boxes. Classes beyond this many share planes.
CLASS_PLANES = 12
# The last plane holds the edges of all objects, which keep neighbours of one class apart.
EDGE_PLANE = 2 * CLASS_PLANES
PLANES = EDGE_PLANE + 1


def label_map(
    objects: Iterable[tuple[int, LayoutObject, bool]], region: Region, size: tuple[int, int]
) -> np.ndarray:
    """The label map of a region, at this (width, height).

    Each of `objects` is a class id, the object, and whether to draw its outline instead of its box.
    """
    planes: dict[int, Image.Image] = defaultdict(lambda: Image.new("L", size))
    for class_id, item, outlined in objects:
        plane = planes[class_id % CLASS_PLANES + (0 if outlined else CLASS_PLANES)]
        if outlined and item.mask:
            _draw_mask(
                region.pixels(item.mask.decode(), size, Image.Resampling.BOX), plane, planes[EDGE_PLANE]
            )
            continue
        x0, y0, x1, y1 = item.box
        corners = item.polygon if outlined and item.polygon else ((x0, y0), (x1, y0), (x1, y1), (x0, y1))
        # Pillow puts whole coordinates at the centres of pixels.
        points = (region.points(np.array(corners)) * size - 0.5).round().ravel().tolist()
        ImageDraw.Draw(plane).polygon(points, fill=1)
        if outlined:
            ImageDraw.Draw(planes[EDGE_PLANE]).polygon(points, outline=1)
    bits = np.zeros(size[::-1], np.int32)
    for index, plane in planes.items():
        bits |= np.asarray(plane, np.int32) << index
    return bits


def _draw_mask(coverage: np.ndarray, plane: Image.Image, edges: Image.Image) -> None:
    inside = Image.fromarray((coverage > 127) * np.uint8(255))
    plane.paste(1, mask=inside)
    edges.paste(1, mask=ImageChops.subtract(inside, inside.filter(ImageFilter.MinFilter(3))))
