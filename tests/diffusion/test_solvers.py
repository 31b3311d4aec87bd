import math

import numpy as np
import pytest
import seeded
import torch
from diffusers import DDIMScheduler, DDPMScheduler, DPMSolverMultistepScheduler
from torch.testing import assert_close

from boxpaint.diffusion.denoiser import Estimate
from boxpaint.diffusion.schedules import LinearBetas, StraightFlow
from boxpaint.diffusion.solvers import SOLVERS, ancestral, ddim, dpm_solver, multistep

X = seeded.normal("x", (1, 3, 16, 16))
MEAN, SPREAD = 0.3, 0.5
# A grid that diffusers and we both take: 999, 888, ... 0.
STEPS = 10
TIMES = list(range(999, -1, -111))


def gaussian(x, level):
    """The exact denoiser for data from N(MEAN, SPREAD²)."""
    gain = level.alpha * SPREAD**2 / (level.alpha**2 * SPREAD**2 + level.sigma**2)
    return Estimate(MEAN + gain * (x - level.alpha * MEAN))


def exact_flow(x, now, to):
    def spread(level):
        return math.hypot(level.alpha * SPREAD, level.sigma)

    return to.alpha * MEAN + (x - now.alpha * MEAN) * spread(to) / spread(now)


def result(solver, denoiser, schedule, steps, x=X, fresh=None):
    *_, last = solver(denoiser, x, schedule, steps, fresh)
    return last.sample


def noise_model(x, time):
    return torch.tanh(x + time / 1000) * 0.9


def as_denoiser(x, level):
    return Estimate((x - level.sigma * noise_model(x, level.time)) / level.alpha, torch.sigmoid(x))


def test_papers_solver_matches_the_authors():
    expected, times = seeded.outputs("tiny"), []

    def predictor(x, level):
        times.append(level.time)
        t = level.time / 1000 + 0.001
        alpha = math.exp(-(t**2) * 19.9 / 4 - 0.05 * t)
        sigma = math.sqrt(1 - alpha**2)
        noise = sigma * (x - MEAN * alpha) / (SPREAD**2 * alpha**2 + sigma**2)
        return Estimate((x - level.sigma * noise) / level.alpha)

    sample = result(dpm_solver, predictor, LinearBetas(), 25)
    np.testing.assert_allclose(times, expected["solver_times"].flatten(), atol=0.3)
    assert (sample - expected["solver_gaussian"]).abs().max() < 1e-3 * expected["solver_gaussian"].std()


@pytest.mark.parametrize("order", [1, 2, 3])
def test_each_order_converges_at_its_rate(order):
    def error(h):
        schedule = LinearBetas()
        # Three evaluations would split into orders 2 and 1, so order 3 is the first interval of four.
        schedule.log_snr_range = -0.5, -0.5 + h * (2 if order == 3 else 1)
        first = next(dpm_solver(gaussian, X.double(), schedule, 4 if order == 3 else order, None))
        return (first.sample - exact_flow(X.double(), schedule.at(-0.5), schedule.at(-0.5 + h))).abs().max()

    assert math.log2(error(0.02) / error(0.01)) == pytest.approx(order + 1, abs=0.15)


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("steps", [1, 2, 3, 6, 8, 25])
def test_steps_count_evaluations(name, steps):
    levels = []
    taken = SOLVERS[name](
        lambda x, level: levels.append(level) or gaussian(x, level), X, StraightFlow(), steps, X.clone
    )
    assert len(list(taken)) == len(levels) == steps


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("schedule", [LinearBetas(), StraightFlow()], ids=["betas", "flow"])
def test_solvers_draw_from_the_data_distribution(name, schedule):
    torch.manual_seed(0)
    sample = result(SOLVERS[name], gaussian, schedule, 400, torch.randn(20_000), lambda: torch.randn(20_000))
    assert sample.mean() == pytest.approx(MEAN, abs=0.02)
    # Most end on the mean at their last level, which lacks the spread that its noise hides.
    last = schedule.levels(400)[-1]
    hidden = 0 if name == "dpm-solver" else last.sigma / last.alpha
    assert sample.std() == pytest.approx(SPREAD**2 / (SPREAD**2 + hidden**2) ** 0.5, abs=0.02)


def test_ddim_matches_diffusers():
    scheduler = DDIMScheduler(clip_sample=False)
    scheduler.num_inference_steps = 9  # It steps back by 1000 // 9 = 111.
    x = X
    for time in TIMES:
        x = scheduler.step(noise_model(x, time), time, x).prev_sample
    assert_close(result(ddim, as_denoiser, LinearBetas(), STEPS), x, rtol=1e-3, atol=1e-3)


def test_multistep_matches_diffusers():
    scheduler = DPMSolverMultistepScheduler()
    scheduler.set_timesteps(timesteps=TIMES)
    x = X
    for time in scheduler.timesteps:
        x = scheduler.step(noise_model(x, time), time, x).prev_sample
    assert_close(result(multistep, as_denoiser, LinearBetas(), STEPS), x, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("learned", [True, False])
def test_ancestral_matches_diffusers(learned):
    scheduler = DDPMScheduler(clip_sample=False, variance_type="learned_range" if learned else "fixed_small")
    scheduler.set_timesteps(timesteps=TIMES)
    x, theirs, ours = X, torch.Generator().manual_seed(1), torch.Generator().manual_seed(1)
    for time in scheduler.timesteps:
        output = (
            torch.cat([noise_model(x, time), 2 * torch.sigmoid(x) - 1], 1)
            if learned
            else noise_model(x, time)
        )
        x = scheduler.step(output, time, x, generator=theirs).prev_sample
    denoiser = as_denoiser if learned else lambda x, level: Estimate(as_denoiser(x, level).x0)
    sample = result(
        ancestral, denoiser, LinearBetas(), STEPS, X, lambda: torch.randn(X.shape, generator=ours)
    )
    assert_close(sample, x, rtol=1e-3, atol=1e-2)
