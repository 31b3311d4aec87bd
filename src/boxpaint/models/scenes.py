"""From a layout to what one model sees of it."""

import numpy as np

from boxpaint.layout import Layout
from boxpaint.layout.label_map import label_map
from boxpaint.layout.regions import Region, box_array
from boxpaint.models.config import ModelConfig
from boxpaint.networks.tokens import Scene


class Scenes:
    """One layout, ready to be cut into the scenes of many regions."""

    def __init__(self, layout: Layout, config: ModelConfig) -> None:
        self.layout, self.config = layout, config
        self.rows = np.array([config.row(item.label) for item in layout.objects], np.int64)
        self.boxes = box_array(layout)
        self.has_outline = np.array([item.has_outline for item in layout.objects], bool)

    def of(
        self,
        region: Region,
        pixels: tuple[int, int],
        kept: np.ndarray | None = None,
        outlines: bool | np.ndarray = True,
    ) -> Scene:
        """The region, drawn at `pixels`, with the `kept` objects: by default, all that show in it.

        `outlines` says, for all of the layout's objects or for each, whether its outline is used.
        """
        network = self.config.network
        if kept is None:
            width, height = pixels[::-1] if region.transpose else pixels
            kept = region.visible(self.boxes, (1 / width, 1 / height))
        objects = [self.layout.objects[index] for index in kept]
        outlined = (self.has_outline & outlines & network.masks)[kept]
        size = pixels[0] // self.config.factor, pixels[1] // self.config.factor
        masks = labels = None
        if network.label_map:
            labels = label_map(zip(self.rows[kept].tolist(), objects, outlined, strict=True), region, size)
        elif outlined.any():
            grid = size[0] // network.patch, size[1] // network.patch
            masks = np.stack([region.coverage(item, grid) for item in objects]) * outlined[:, None, None]
        # A fixed camera's small crops cut most objects, and a clipped box would squash the class's template.
        boxes = region.boxes(self.boxes[kept], clipped=network.scenery is None)
        return Scene(self.rows[kept], boxes, masks, labels)
