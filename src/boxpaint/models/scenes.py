"""From a layout to what one model sees of it."""

import numpy as np

from boxpaint.layout import Layout
from boxpaint.layout.regions import Region, box_array
from boxpaint.models.config import ModelConfig
from boxpaint.networks.tokens import Scene


class Scenes:
    """One layout, ready to be cut into the scenes of many regions."""

    def __init__(self, layout: Layout, config: ModelConfig) -> None:
        self.layout, self.config = layout, config
        self.rows = np.array([config.row(item.label) for item in layout.objects], np.int64)
        self.boxes = box_array(layout)

    def of(
        self, region: Region, pixels: tuple[int, int], kept: np.ndarray | None = None, outlines: bool = True
    ) -> Scene:
        """The region, drawn at `pixels`, with the `kept` objects: by default, all that show in it."""
        if kept is None:
            width, height = pixels[::-1] if region.transpose else pixels
            kept = region.visible(self.boxes, (1 / width, 1 / height))
        objects = [self.layout.objects[index] for index in kept]
        masks = None
        if outlines and self.config.network.masks and any(item.has_outline for item in objects):
            cell = self.config.network.patch * self.config.codec.factor
            masks = np.stack(
                [region.coverage(item, (pixels[0] // cell, pixels[1] // cell)) for item in objects]
            )
        # A fixed camera's small crops cut most objects, and a clipped box would squash the class's template.
        boxes = region.boxes(self.boxes[kept], clipped=self.config.network.scenery is None)
        return Scene(self.rows[kept], boxes, masks)
