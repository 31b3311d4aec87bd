"""The two kinds of model, as the painter sees them for one batch on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser, NoiseLevel
from boxpaint.diffusion.schedules import Schedule
from boxpaint.diffusion.tiling import Tile, Tiled
from boxpaint.layered.caption_layers import caption_stack
from boxpaint.layered.group_layers import group_stack
from boxpaint.layered.stack import LayerSpec, LayerStack
from boxpaint.layout import Layout
from boxpaint.layout.regions import Region
from boxpaint.models.config import Layering, Sampling
from boxpaint.models.scenes import Scenes
from boxpaint.models.trained import TrainedModel
from boxpaint.networks.tokens import Frame

if TYPE_CHECKING:
    from boxpaint.models.text.adapters import Text
    from boxpaint.models.text.model import TextModel

# A canvas runs whole up to this many training windows a side, and as tiles beyond. Whole, it keeps one
# look from edge to edge, but attention costs the square of its area.
WINDOWS_PER_TILE = 6
WHOLE_FRAME = Frame()


@dataclass(frozen=True)
class LayoutEngine:
    model: TrainedModel
    # The (width, height) of the samples: pixels, or latent cells.
    grid: tuple[int, int]
    sampling: Sampling
    frame: Frame = WHOLE_FRAME

    @property
    def schedule(self) -> Schedule:
        return self.model.schedule

    @property
    def guided(self) -> bool:
        return self.sampling.guidance != 1

    def stack(self, layout: Layout, layering: Layering) -> LayerStack[Layout | None]:
        return group_stack(layout, self.grid, layering, self.model.config)

    def denoiser(self, layouts: Sequence[Layout | None]) -> Denoiser:
        config, (across, down) = self.model.config, self.grid
        scenes = [Scenes(layout, config) if layout else None for layout in layouts]

        def for_tile(tile: Tile) -> Denoiser:
            left, top, width, height = tile
            region = Region((left / across, top / down, (left + width) / across, (top + height) / down))
            pixels = width * config.factor, height * config.factor
            seen = [scene.of(region, pixels) if scene else None for scene in scenes]
            affine = self.frame.affine @ np.vstack([region.frame(), np.array([0, 0, 1], np.float32)])
            return self.model.denoiser(seen, [Frame(affine, self.frame.view)] * len(seen), height, width)

        side = WINDOWS_PER_TILE * config.window // config.factor if config.window else max(self.grid)
        if max(self.grid) <= side:
            return for_tile(Tile(0, 0, *self.grid))
        return Tiled(for_tile, self.grid, side, config.network.stride)


@dataclass(frozen=True)
class CaptionEngine:
    model: "TextModel"
    grid: tuple[int, int]
    sampling: Sampling
    texts: dict[str | None, "Text"] = field(default_factory=dict)

    @property
    def schedule(self) -> Schedule:
        return self.model.schedule(self.sampling.sampler, self.grid)

    @property
    def guided(self) -> bool:
        """As in diffusers, where users write 0 for none."""
        return self.sampling.guidance > 1 and not self.model.config.family.embeds_guidance

    def stack(self, layout: Layout, layering: Layering) -> LayerStack[str | None]:
        """Encodes its captions at once, so that an offloaded text encoder is not called back."""
        stack = caption_stack(layout, self.grid, layering, lambda caption: not self.model.overflow(caption))
        captions = [plane.condition for plane in (*stack.planes, stack.whole) if plane]
        captions += [plane.subject.absent for plane in stack.planes if plane.subject]
        for caption in [*captions, stack.negative] if self.guided else captions:
            if caption not in self.texts:
                self.texts[caption] = self.model.encode(caption)
        return stack

    def denoiser(self, captions: Sequence[str | None]) -> Denoiser:
        return self.model.denoiser([self.texts[caption] for caption in captions], self.sampling.guidance)

    def attention(self, x: Tensor, level: NoiseLevel, plane: LayerSpec[str]) -> Tensor:
        assert plane.subject is not None
        return self.model.attention(
            x, level, plane.condition, plane.subject.item.label, self.denoiser([plane.condition])
        )


Engine = LayoutEngine | CaptionEngine
AnyModel: TypeAlias = "TrainedModel | TextModel"


def engine_for(model: AnyModel, grid: tuple[int, int], sampling: Sampling, frame: Frame) -> Engine:
    if isinstance(model, TrainedModel):
        return LayoutEngine(model, grid, sampling, frame)
    return CaptionEngine(model, grid, sampling)
