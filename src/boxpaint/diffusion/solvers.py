"""Solvers. Each evaluates a denoiser `steps` times and yields as many steps. The last one is the result."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import CLEAN, Denoiser, NoiseLevel
from boxpaint.diffusion.schedules import Schedule


class Step(NamedTuple):
    sample: Tensor
    # The current estimate of the clean sample, for previews.
    x0: Tensor


# Gives fresh noise in the sample's shape.
Noise = Callable[[], Tensor]
Solver = Callable[[Denoiser, Tensor, Schedule, int, Noise], Iterator[Step]]


def _move(x: Tensor, x0: Tensor, now: NoiseLevel, to: NoiseLevel) -> Tensor:
    kept, gain = now.weights_toward(to)
    return kept * x + gain * x0


def ddim(denoise: Denoiser, x: Tensor, schedule: Schedule, steps: int, fresh: Noise) -> Iterator[Step]:
    for now, to in pairwise([*schedule.levels(steps), schedule.end]):
        x0 = denoise(x, now).x0
        x = _move(x, x0, now, to)
        yield Step(x, x0)


def multistep(denoise: Denoiser, x: Tensor, schedule: Schedule, steps: int, fresh: Noise) -> Iterator[Step]:
    """DPM-Solver++(2M): Lu et al. 2022b, Algorithm 2."""
    earlier: tuple[NoiseLevel, Tensor] | None = None
    for now, to in pairwise([*schedule.levels(steps), CLEAN]):
        x0 = extrapolated = denoise(x, now).x0
        if earlier and to.sigma:
            slope = (x0 - earlier[1]) / (now.log_snr - earlier[0].log_snr)
            extrapolated = x0 + slope * (to.log_snr - now.log_snr) / 2
        x, earlier = _move(x, extrapolated, now, to), (now, x0)
        yield Step(x, x0)


def ancestral(denoise: Denoiser, x: Tensor, schedule: Schedule, steps: int, fresh: Noise) -> Iterator[Step]:
    """DDPM's sampler, with the model's learned variance if it has one."""
    for now, to in pairwise([*schedule.levels(steps), CLEAN]):
        x0, variance_mix = denoise(x, now)
        if not to.sigma:
            yield Step(x0, x0)
            return
        decay = now.alpha / to.alpha
        forward_variance = now.sigma**2 - (decay * to.sigma) ** 2
        mean = (decay * to.sigma**2 * x + to.alpha * forward_variance * x0) / now.sigma**2
        # The posterior's standard deviation is the forward step's times to.sigma / now.sigma.
        narrowing = (to.sigma / now.sigma) ** (1 if variance_mix is None else 1 - variance_mix)
        x = mean + math.sqrt(forward_variance) * narrowing * fresh()
        yield Step(x, x0)


def dpm_solver(denoise: Denoiser, x: Tensor, schedule: Schedule, steps: int, fresh: Noise) -> Iterator[Step]:
    """The paper's solver: single-step DPM-Solver in noise form (Lu et al. 2022a, Algorithms 1 and 2)."""
    orders = [3] * (steps // 3 - 1) + [2, 1] if steps % 3 == 0 else [3] * (steps // 3) + [steps % 3]
    edges = np.linspace(*schedule.log_snr_range, len(orders) + 1).tolist()
    for order, (start, end) in zip(orders, pairwise(edges), strict=True):
        x, x0 = _dpm_interval(denoise, x, schedule, start, end - start, order)
        # Callers count steps to show progress, and an interval takes `order` evaluations.
        yield from [Step(x, x0)] * order


def _dpm_interval(
    denoise: Denoiser, x: Tensor, schedule: Schedule, start: float, h: float, order: int
) -> Step:
    now = schedule.at(start)
    x0 = denoise(x, now).x0
    noise = now.eps(x, x0)

    def reach(r: float, change: Tensor | None = None, weight: float = 0) -> Tensor:
        to = schedule.at(start + r * h)
        first_order = _move(x, x0, now, to)
        return first_order if change is None else torch.add(first_order, change, alpha=-to.sigma * weight)

    def change_at(r: float, u: Tensor) -> Tensor:
        level = schedule.at(start + r * h)
        return level.eps(u, denoise(u, level).x0) - noise

    def phi(r: float) -> float:
        return math.expm1(r * h) / (r * h) - 1

    if order == 1:
        return Step(reach(1), x0)
    if order == 2:
        return Step(reach(1, change_at(1 / 2, reach(1 / 2)), math.expm1(h)), x0)
    r1, r2 = 1 / 3, 2 / 3
    u2 = reach(r2, change_at(r1, reach(r1)), r2 / r1 * phi(r2))
    return Step(reach(1, change_at(r2, u2), phi(1) / r2), x0)


SOLVERS: dict[str, Solver] = {
    "multistep": multistep,
    "dpm-solver": dpm_solver,
    "ddim": ddim,
    "ancestral": ancestral,
}
