"""One batch of pictures from any model: layers, guidance, solver."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser
from boxpaint.diffusion.guidance import Guided
from boxpaint.diffusion.layers import Layer, Layered, Switched
from boxpaint.diffusion.solvers import SOLVERS, Step
from boxpaint.layout import Layout
from boxpaint.models.config import Layering
from boxpaint.rendering.engines import Engine
from boxpaint.rendering.stack import Plane, Stack
from boxpaint.rendering.vision import guidance_vectors

# Is shown a picture's place in the batch, one of its planes, and that plane's estimate at each layered step.
Watch = Callable[[int, Plane, Tensor], None]


@torch.no_grad()
def paint(
    engine: Engine,
    layouts: Sequence[Layout],
    layering: Layering,
    streams: Sequence[np.random.Generator],
    batch_size: int,
    noise: Tensor | None = None,
    watch: Watch | None = None,
) -> Iterator[Step]:
    """Each picture draws from its own stream, so the rest of the batch changes nothing.

    The network sees at most `batch_size` samples at once, however many layers there are.
    """
    model, sampling, schedule = engine.model, engine.sampling, engine.schedule

    def fresh() -> Tensor:
        shape = model.config.channels, *engine.grid[::-1]
        values = np.stack([stream.standard_normal(shape, np.float32) for stream in streams])
        return torch.from_numpy(values).to(model.device)

    def blended(layers: Sequence[Layer]) -> Denoiser:
        return Layered(engine.denoiser, layers, batch_size)

    x = fresh() if noise is None else noise.to(model.device, torch.float32, copy=True)
    stacks: list[Stack] = [engine.stack(layout, layering) for layout in layouts]
    levels = schedule.levels(sampling.steps)
    planes = [(picture, plane) for picture, stack in enumerate(stacks) for plane in stack.planes]
    vectors = guidance_vectors(
        engine, [(x[at], plane) for at, plane in planes], levels[0], layering, batch_size
    )
    layers = []
    for (picture, plane), vector in zip(planes, vectors, strict=True):
        layer = _layer(picture, plane, x.device)
        if plane.subject and vector is not None:
            inside = torch.from_numpy(plane.subject.mask).to(x.device)
            layer = replace(layer, shift=vector[:, None, None] * (2 * inside - 1))
            if layering.in_noise:
                x[picture] += vector[:, None, None] * layer.weight
        layers.append(replace(layer, watch=watch and partial(watch, picture, plane)))

    denoiser = blended(layers)
    layered_steps = math.ceil(round(layering.layered * len(levels), 6))
    if layered_steps < len(levels) and any(stack.planes[0] is not stack.whole for stack in stacks):
        rest = [
            _layer(picture, plane, x.device)
            for picture, stack in enumerate(stacks)
            for plane in ([stack.whole] if stack.whole else stack.planes)
        ]
        denoiser = Switched(denoiser, blended(rest), levels[layered_steps].log_snr)
    if engine.guided:
        negative = blended([Layer(picture, stack.negative) for picture, stack in enumerate(stacks)])
        denoiser = Guided(denoiser, negative, sampling.guidance, sampling.guided_range)
    yield from SOLVERS[sampling.sampler](denoiser, x, schedule, sampling.steps, fresh)


def _layer(picture: int, plane: Plane, device: torch.device) -> Layer:
    return Layer(
        picture, plane.condition, 1 if plane.weight is None else torch.from_numpy(plane.weight).to(device)
    )
