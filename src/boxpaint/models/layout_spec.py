"""What a LayoutDiffusion model takes. No torch."""

import math
import statistics

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.layered.group_layers import group_stack
from boxpaint.layered.settings import Layering
from boxpaint.layered.stack import LayerStack
from boxpaint.layered.strategies import Fits
from boxpaint.layout import Layout
from boxpaint.layout.depth import area
from boxpaint.layout.types import name_object
from boxpaint.models.config import ModelConfig, paper_sampling
from boxpaint.models.interface import Grid, ModelSpec

# Objects may be this much smaller or larger than usual before the canvas is scaled.
SMALLEST, LARGEST = 0.7, 1.3
# The canvas grows at most this much for the sake of small objects.
MAX_GROWTH = 2
# The network knows boxes, so its layers need no vision guidance.
GROUP_LAYERING = Layering(layered=1, vector="none", strength=0)


class LayoutDiffusionSpec(ModelSpec):
    @classmethod
    def of(cls, config: ModelConfig) -> "LayoutDiffusionSpec":
        return cls(
            size=config.size,
            channels=config.network.channels,
            factor=config.factor,
            stride=config.stride,
            sampling=config.sampling,
            layering=GROUP_LAYERING,
            paper=(paper_sampling(config.sampling.guidance), GROUP_LAYERING),
            vectors=("contrast", "constant", "none"),
            distilled=bool(config.student_levels),
            classes=config.classes,
            max_objects=config.network.max_objects,
            takes_masks=config.network.masks,
            window=config.window,
            object_sides=config.object_sides,
            views=config.network.views,
        )

    def working_size(self, layout: Layout) -> tuple[int, int]:
        """The model knows objects only near their sizes in training, so the canvas is scaled to suit them."""
        if self.window is None:
            return self.size
        width, height = layout.size or self.size
        side, own_side = math.sqrt(width * height), math.sqrt(math.prod(self.size))
        scale = own_scale = own_side / side
        usual_sides = ((item.box, self.usual_side(item.label)) for item in layout.objects)
        if ratios := [side * math.sqrt(area(box)) / usual for box, usual in usual_sides if usual]:
            ratio = statistics.median(ratios)
            scale = min(min(max(ratio, SMALLEST), LARGEST) / ratio, max(1, MAX_GROWTH * own_scale))
            scale = max(scale, own_scale * self.window / own_side)
        return self.on_stride(width * scale, height * scale)

    def layers(self, layout: Layout, grid: Grid, layering: Layering, fits: Fits) -> LayerStack:
        return group_stack(layout, grid, layering, self.max_objects, self.takes_masks)

    def check(self, layout: Layout, source: object, whole: bool) -> None:
        for index, item in enumerate(layout.objects):
            if not self.knows(item.label):
                problem = f"the model has no such label. {suggest(item.label, self.classes or ())}"
                raise BoxpaintError(f"{source}: {name_object(index, item.label)}: {problem}")
        if whole and (most := self.max_objects) is not None and len(layout.objects) > most:
            raise BoxpaintError(
                f"{source}: {len(layout.objects)} objects, but this model takes at most {most} in one pass."
                " Remove some, or draw it with layered steps."
            )
