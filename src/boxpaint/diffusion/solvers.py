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
    # The estimate so far, for previews.
    clean: Tensor


FreshNoise = Callable[[], Tensor]
Solver = Callable[[Denoiser, Tensor, Schedule, int, FreshNoise], Iterator[Step]]


def _move(x: Tensor, clean: Tensor, now: NoiseLevel, to: NoiseLevel) -> Tensor:
    kept, gain = now.weights_toward(to)
    return kept * x + gain * clean


def ddim(denoise: Denoiser, x: Tensor, schedule: Schedule, steps: int, fresh: FreshNoise) -> Iterator[Step]:
    for now, to in pairwise([*schedule.levels(steps), schedule.end]):
        clean = denoise(x, now).clean
        x = _move(x, clean, now, to)
        yield Step(x, clean)


def multistep(
    denoise: Denoiser, x: Tensor, schedule: Schedule, steps: int, fresh: FreshNoise
) -> Iterator[Step]:
    """DPM-Solver++(2M): Lu et al. 2022b, Algorithm 2."""
    earlier: tuple[NoiseLevel, Tensor] | None = None
    for now, to in pairwise([*schedule.levels(steps), CLEAN]):
        clean = extrapolated = denoise(x, now).clean
        if earlier and to.sigma:
            slope = (clean - earlier[1]) / (now.log_snr - earlier[0].log_snr)
            extrapolated = clean + slope * (to.log_snr - now.log_snr) / 2
        x, earlier = _move(x, extrapolated, now, to), (now, clean)
        yield Step(x, clean)


def ancestral(
    denoise: Denoiser, x: Tensor, schedule: Schedule, steps: int, fresh: FreshNoise
) -> Iterator[Step]:
    """DDPM's sampler, with the model's learned variance if it has one."""
    for now, to in pairwise([*schedule.levels(steps), CLEAN]):
        clean, variance_mix = denoise(x, now)
        if not to.sigma:
            yield Step(clean, clean)
            return
        decay = now.alpha / to.alpha
        forward_variance = now.sigma**2 - (decay * to.sigma) ** 2
        mean = (decay * to.sigma**2 * x + to.alpha * forward_variance * clean) / now.sigma**2
        # The posterior's spread is the forward step's, times to.sigma / now.sigma.
        narrowing = (to.sigma / now.sigma) ** (1 if variance_mix is None else 1 - variance_mix)
        x = mean + math.sqrt(forward_variance) * narrowing * fresh()
        yield Step(x, clean)


def dpm_solver(
    denoise: Denoiser, x: Tensor, schedule: Schedule, steps: int, fresh: FreshNoise
) -> Iterator[Step]:
    """The paper's solver: single-step DPM-Solver in noise form (Lu et al. 2022a, Algorithms 1 and 2)."""
    orders = [3] * (steps // 3 - 1) + [2, 1] if steps % 3 == 0 else [3] * (steps // 3) + [steps % 3]
    edges = np.linspace(*schedule.log_snr_range, len(orders) + 1).tolist()
    for order, (start, end) in zip(orders, pairwise(edges), strict=True):
        x, clean = _dpm_interval(denoise, x, schedule, start, end - start, order)
        # Callers count steps to show progress, and an interval takes `order` evaluations.
        yield from [Step(x, clean)] * order


def _dpm_interval(
    denoise: Denoiser, x: Tensor, schedule: Schedule, start: float, h: float, order: int
) -> Step:
    now = schedule.at(start)
    clean = denoise(x, now).clean
    noise = now.noise_in(x, clean)

    def reach(r: float, change: Tensor | None = None, weight: float = 0) -> Tensor:
        to = schedule.at(start + r * h)
        first_order = _move(x, clean, now, to)
        return first_order if change is None else torch.add(first_order, change, alpha=-to.sigma * weight)

    def change_at(r: float, u: Tensor) -> Tensor:
        level = schedule.at(start + r * h)
        return level.noise_in(u, denoise(u, level).clean) - noise

    def phi(r: float) -> float:
        return math.expm1(r * h) / (r * h) - 1

    if order == 1:
        return Step(reach(1), clean)
    if order == 2:
        return Step(reach(1, change_at(1 / 2, reach(1 / 2)), math.expm1(h)), clean)
    r1, r2 = 1 / 3, 2 / 3
    u2 = reach(r2, change_at(r1, reach(r1)), r2 / r1 * phi(r2))
    return Step(reach(1, change_at(r2, u2), phi(1) / r2), clean)


SOLVERS: dict[str, Solver] = {
    "multistep": multistep,
    "dpm-solver": dpm_solver,
    "ddim": ddim,
    "ancestral": ancestral,
}
