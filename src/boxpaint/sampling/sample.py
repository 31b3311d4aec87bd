"""Sampling one batch of pictures from any model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.inpainting import Inpainted, Known
from boxpaint.diffusion.solvers import SOLVERS, Step
from boxpaint.layered.denoiser import LayeredBatch, OnLayer
from boxpaint.layered.settings import Layering
from boxpaint.layered.stack import LayerStack
from boxpaint.layered.vision_guidance import VisionGuidance
from boxpaint.layout import Layout
from boxpaint.models.config import Sampling
from boxpaint.models.interface import Grid, Model
from boxpaint.sampling.plan import Picture


@torch.no_grad()
def sample(
    model: Model,
    pictures: Sequence[Picture],
    grid: Grid,
    sampling: Sampling,
    layering: Layering,
    streams: Sequence[np.random.Generator],
    batch_size: int,
    *,
    noise: Tensor | None = None,
    on_layer: OnLayer | None = None,
    known: Known | None = None,
    negative: Layout | None = None,
) -> Iterator[Step]:
    """Yields each step of the solver. The last one holds the finished samples.

    Each picture takes its noise from its own stream, so the rest of the batch does not change it. The network
    gets at most `batch_size` samples at once, however many layers there are. For an edit, `known` is the
    picture to draw into, and `negative` replaces the unconditional side of classifier-free guidance.
    """

    def fresh_noise() -> Tensor:
        shape = model.spec.channels, *grid[::-1]
        values = np.stack([stream.standard_normal(shape, np.float32) for stream in streams])
        return torch.from_numpy(values).to(model.device)

    def layers_of(picture: Picture) -> LayerStack:
        stack = model.spec.layers(picture.layout, grid, layering, lambda text: not model.overflow(text))
        return replace(stack, view=picture.view, crop=picture.crop, negative=negative or stack.negative)

    stacks = [layers_of(picture) for picture in pictures]
    cfg = (sampling.guidance, sampling.guided_range) if model.spec.uses_cfg(sampling.guidance) else None
    model.prepare(content for stack in stacks for content in stack.contents(with_negative=bool(cfg)))

    noise = fresh_noise() if noise is None else noise.to(model.device, torch.float32)
    schedule = model.schedule(sampling.sampler, grid)
    levels = schedule.levels(sampling.steps)
    denoiser_for = partial(model.denoiser, grid=grid, guidance=sampling.guidance)
    vision = VisionGuidance(denoiser_for, model.codec.encode_color, model.attention, stacks, noise, levels[0])
    batch = LayeredBatch(denoiser_for, stacks, noise, levels, batch_size, cfg, on_layer)
    denoiser, start = batch.denoiser(layering, vision)
    if known:
        denoiser = Inpainted(denoiser, known)
    yield from SOLVERS[sampling.sampler](denoiser, start, schedule, sampling.steps, fresh_noise)
