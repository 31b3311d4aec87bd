"""One batch of pictures from a trained model: denoiser, solver, codec."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser
from boxpaint.diffusion.guidance import Guided
from boxpaint.diffusion.solvers import SOLVERS, Step
from boxpaint.diffusion.tiling import Tile, Tiled
from boxpaint.layout import Layout
from boxpaint.layout.regions import Region
from boxpaint.models.config import Sampling
from boxpaint.models.scenes import Scenes
from boxpaint.models.trained import TrainedModel

# A canvas runs whole up to this many training windows a side, and as tiles beyond. Whole, it keeps one
# look from edge to edge, but attention costs the square of its area.
WINDOWS_PER_TILE = 6


def layout_denoiser(
    model: TrainedModel, layouts: Sequence[Layout], grid: tuple[int, int], sampling: Sampling
) -> Denoiser:
    """`grid` is the (width, height) of the samples: pixels, or latent cells."""
    config = model.config
    factor = config.codec.factor
    scenes = [Scenes(layout, config) for layout in layouts]

    def for_tile(tile: Tile) -> Denoiser:
        left, top, width, height = tile
        region = Region((left / grid[0], top / grid[1], (left + width) / grid[0], (top + height) / grid[1]))
        seen = [scene.of(region, (width * factor, height * factor)) for scene in scenes]
        conditional = model.denoiser(seen, height, width)
        if sampling.guidance == 1:
            return conditional
        unconditional = model.denoiser([None] * len(seen), height, width)
        return Guided(conditional, unconditional, sampling.guidance, sampling.guided_range)

    side = WINDOWS_PER_TILE * config.window // factor if config.window else max(grid)
    if max(grid) <= side:
        return for_tile(Tile(0, 0, *grid))
    return Tiled(for_tile, grid, side, config.network.stride)


@torch.no_grad()
def paint(
    model: TrainedModel,
    layouts: Sequence[Layout],
    grid: tuple[int, int],
    sampling: Sampling,
    streams: Sequence[np.random.Generator],
    noise: Tensor | None = None,
) -> Iterator[Step]:
    """Each picture draws from its own stream, so the rest of the batch changes nothing."""

    def fresh() -> Tensor:
        shape = model.config.network.channels, grid[1], grid[0]
        values = np.stack([stream.standard_normal(shape, np.float32) for stream in streams])
        return torch.from_numpy(values).to(model.device)

    start = fresh() if noise is None else noise.to(model.device, torch.float32)
    denoiser = layout_denoiser(model, layouts, grid, sampling)
    yield from SOLVERS[sampling.sampler](denoiser, start, model.schedule, sampling.steps, fresh)
