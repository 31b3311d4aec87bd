"""A pipeline's noise levels. Its scheduler says where the steps fall, and our solvers take them."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from diffusers import DDIMScheduler, DPMSolverMultistepScheduler, FlowMatchEulerDiscreteScheduler

from boxpaint.diffusion.denoiser import CLEAN, NoiseLevel
from boxpaint.diffusion.schedules import TIME_SCALE, StraightFlow
from boxpaint.errors import BoxpaintError


class BetaSchedule:
    """Stable Diffusion's and SDXL's table of levels."""

    def __init__(self, scheduler: Any, sampler: str) -> None:
        if "beta_schedule" not in scheduler.config:
            raise BoxpaintError(f"boxpaint cannot run a UNet that needs {type(scheduler).__name__}.")
        self.ddim = DDIMScheduler.from_config(scheduler.config)
        self.spacing = self.ddim
        if sampler == "multistep":
            self.spacing = DPMSolverMultistepScheduler.from_config(scheduler.config)
        # A schedule that ends in pure noise would have no log-SNR there.
        bars = self.ddim.alphas_cumprod.double().numpy().clip(min=2**-24)
        self.log_snrs = np.log(bars / (1 - bars)) / 2
        self.log_snr_range = float(self.log_snrs[-1]), float(self.log_snrs[0])
        # Euler's steps are DDIM's, but always end clean.
        ends_clean = self.ddim.config.set_alpha_to_one or "Euler" in type(scheduler).__name__
        self.end = CLEAN if ends_clean else self._at_time(0)

    def levels(self, count: int) -> list[NoiseLevel]:
        self.spacing.set_timesteps(min(count, len(self.log_snrs) - 1))
        return [self._at_time(time) for time in dict.fromkeys(self.spacing.timesteps.tolist())]

    def at(self, log_snr: float) -> NoiseLevel:
        return self._at_time(float(np.interp(-log_snr, -self.log_snrs, np.arange(len(self.log_snrs)))))

    def _at_time(self, time: float) -> NoiseLevel:
        ratio = math.exp(np.interp(time, np.arange(len(self.log_snrs)), self.log_snrs))
        return NoiseLevel(ratio / math.hypot(1, ratio), 1 / math.hypot(1, ratio), time)


@lru_cache(maxsize=1)
def beta_schedule(scheduler: Any, sampler: str) -> BetaSchedule:
    """Kept for the next batch. The key is the scheduler, which a caller may replace at any time."""
    return BetaSchedule(scheduler, sampler)


class ShiftedFlow(StraightFlow):
    """SD3's and FLUX.1's straight flow, whose steps crowd toward the noisy end as the picture grows."""

    def __init__(self, scheduler: Any, grid: tuple[int, int], evenly: bool) -> None:
        """`evenly` spaces the steps from 1 to 1 / count before the shift, as FLUX.1 does."""
        self.spacing, self.evenly = FlowMatchEulerDiscreteScheduler.from_config(scheduler.config), evenly
        config, patches = self.spacing.config, grid[0] * grid[1] // 4
        growth = (patches - config.base_image_seq_len) / (
            config.max_image_seq_len - config.base_image_seq_len
        )
        self.shift = config.base_shift + growth * (config.max_shift - config.base_shift)

    def levels(self, count: int) -> list[NoiseLevel]:
        unshifted = np.linspace(1, 1 / count, count) if self.evenly else None
        self.spacing.set_timesteps(count, sigmas=unshifted, mu=self.shift)
        return [NoiseLevel(1 - t, t, TIME_SCALE * t) for t in self.spacing.sigmas[:-1].tolist()]
