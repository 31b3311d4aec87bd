"""One batch of pictures from any model: layers, guidance, solver."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser, NoiseLevel
from boxpaint.diffusion.guidance import Guided
from boxpaint.diffusion.inpainting import Inpainted, Known
from boxpaint.diffusion.layers import Backdrop, Layer, Layered, Switched
from boxpaint.diffusion.solvers import SOLVERS, Step
from boxpaint.layered.stack import LayerMasks, LayerSpec, LayerStack
from boxpaint.layered.vision_guidance import steering
from boxpaint.layout import Layout
from boxpaint.models.config import Layering
from boxpaint.sampling.engines import Engine

# Is shown a picture's place in the batch, one of its planes, and that plane's estimate at each layered step.
Watch = Callable[[int, LayerSpec, Tensor], None]
# Vision guidance lasts for this share of the layered steps. Kept longer, it fills each box to its corners.
STEERED_SHARE = 0.4


@torch.no_grad()
def paint(
    engine: Engine,
    layouts: Sequence[Layout],
    layering: Layering,
    streams: Sequence[np.random.Generator],
    batch_size: int,
    noise: Tensor | None = None,
    watch: Watch | None = None,
    known: Known | None = None,
    unwanted: Layout | None = None,
) -> Iterator[Step]:
    """Each picture draws from its own stream, so the rest of the batch changes nothing.

    The network sees at most `batch_size` samples at once, however many layers there are. `known` is the
    picture to draw into, and `unwanted` a layout that a trained model's guidance leads away from.
    """
    model, sampling, schedule = engine.model, engine.sampling, engine.schedule

    def fresh() -> Tensor:
        shape = model.config.channels, *engine.grid[::-1]
        values = np.stack([stream.standard_normal(shape, np.float32) for stream in streams])
        return torch.from_numpy(values).to(model.device)

    noise = fresh() if noise is None else noise.to(model.device, torch.float32)
    stacks: list[LayerStack] = [engine.stack(layout, layering) for layout in layouts]
    if unwanted:
        stacks = [replace(stack, negative=unwanted) for stack in stacks]
    denoiser, start = _layered(
        engine, stacks, layering, noise, schedule.levels(sampling.steps), batch_size, watch
    )
    if known:
        denoiser = Inpainted(denoiser, known)
    yield from SOLVERS[sampling.sampler](denoiser, start, schedule, sampling.steps, fresh)


def _layered(
    engine: Engine,
    stacks: Sequence[LayerStack],
    layering: Layering,
    noise: Tensor,
    levels: Sequence[NoiseLevel],
    batch_size: int,
    watch: Watch | None,
) -> tuple[Denoiser, Tensor]:
    """Layers with vision guidance, then without, then the whole picture. And the sample to start from."""
    backdrop = None
    if behind := [Layer(picture, stack.backdrop) for picture, stack in enumerate(stacks) if stack.backdrop]:
        backdrop = Backdrop(Layered(engine.denoiser, behind, batch_size)(noise, levels[0]).x0, noise)

    def blended(layers: Sequence[Layer]) -> Denoiser:
        conditional = Layered(engine.denoiser, layers, batch_size, backdrop)
        if not engine.guided:
            return conditional
        negatives = []
        for picture, stack in enumerate(stacks):
            own = [one for one in layers if one.picture == picture] if stack.guides_each_layer else []
            parts = [(one.weight, one.view) for one in own] or [(None, None)]
            negatives += [Layer(picture + len(stacks), stack.negative, *part) for part in parts]
        paired = Layered(engine.denoiser, [*layers, *negatives], batch_size, backdrop)
        return Guided(conditional, paired, engine.sampling.guidance, engine.sampling.guided_range)

    def layer(picture: int, plane: LayerSpec, reach: LayerMasks, watch: Watch | None = watch) -> Layer:
        weight, view = (
            None if cells is None else torch.from_numpy(cells).to(noise.device) for cells in reach
        )
        return Layer(picture, plane.condition, weight, view, watch=watch and partial(watch, picture, plane))

    planes = [(picture, plane) for picture, stack in enumerate(stacks) for plane in stack.planes]
    if all(stack.planes[0] is stack.whole for stack in stacks):
        return blended([layer(picture, plane, plane.late) for picture, plane in planes]), noise

    start, steered = noise.clone(), []
    nudges = steering(engine, planes, noise, levels[0], layering, batch_size)
    for (picture, plane), nudge in zip(planes, nudges, strict=True):
        steered.append(replace(layer(picture, plane, plane.early), shift=nudge.shift if nudge else None))
        if nudge and nudge.inside is not None:
            start[picture] += nudge.inside
    rest = [
        layer(picture, plane, plane.late, None)
        for picture, stack in enumerate(stacks)
        for plane in ([stack.whole] if stack.whole else stack.planes)
    ]

    def after(share: float) -> float:
        steps = math.ceil(round(share * len(levels), 6))
        return levels[steps].log_snr if steps < len(levels) else math.inf

    denoiser = blended(steered)
    if not layering.as_published:
        free = blended([layer(picture, plane, plane.late) for picture, plane in planes])
        denoiser = Switched(denoiser, free, after(STEERED_SHARE * layering.layered))
    return Switched(denoiser, blended(rest), after(layering.layered)), start
