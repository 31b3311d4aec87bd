"""Moving and cropping objects together with their outlines."""

from functools import partial

import numpy as np
from PIL import Image

from boxpaint.layout.mask import Mask
from boxpaint.layout.regions import WHOLE, Region, box_array
from boxpaint.layout.types import Box, Layout, LayoutObject


def carried(item: LayoutObject, start: Box, end: Box) -> LayoutObject:
    """The object after the shift and stretch that takes `start` to `end`, clipped to the canvas."""
    scale = np.subtract(end[2:], end[:2]) / np.subtract(start[2:], start[:2])
    shift = end[:2] - scale * start[:2]
    box = (np.reshape(item.box, (2, 2)) * scale + shift).clip(0, 1)
    polygon = item.polygon and tuple(map(tuple, (np.array(item.polygon) * scale + shift).tolist()))
    mask = item.mask and Mask(partial(_carried_mask, item.mask, scale, shift))
    return item.model_copy(update={"box": tuple(box.ravel().tolist()), "polygon": polygon, "mask": mask})


def _carried_mask(mask: Mask, scale: np.ndarray, shift: np.ndarray) -> Image.Image:
    image = mask.decode()
    left, top = -shift / scale * image.size
    return image.transform(image.size, Image.Transform.AFFINE, (1 / scale[0], 0, left, 0, 1 / scale[1], top))


def cropped(layout: Layout, box: Box, size: tuple[int, int], least: float) -> Layout:
    """The part of a layout inside `box`, at `size`. A cut object stays if `least` pixels a side remain."""
    kept = Region(box).visible(box_array(layout), (least / size[0], least / size[1]))
    objects = tuple(carried(layout.objects[index], box, WHOLE) for index in kept)
    return layout.model_copy(update={"size": size, "objects": objects})
