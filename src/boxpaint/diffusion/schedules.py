"""Which noise levels a model knows, and where a solver's steps fall among them."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from boxpaint.diffusion.denoiser import CLEAN, NoiseLevel

TIME_SCALE = 1000


class Schedule(Protocol):
    # The log-SNRs of the noisiest and cleanest levels, for solvers that choose their own steps.
    log_snr_range: tuple[float, float]
    # The level where DDIM stops. In Stable Diffusion's schedule, it still has a trace of noise.
    end: NoiseLevel

    def at(self, log_snr: float) -> NoiseLevel: ...

    def levels(self, count: int) -> list[NoiseLevel]:
        """Where to evaluate the model, noisiest first."""


class LinearBetas:
    """DDPM's schedule, which the published models use."""

    end = CLEAN

    def __init__(self) -> None:
        self.betas = np.linspace(1e-4, 0.02, TIME_SCALE)
        self.alpha_bars = np.cumprod(1 - self.betas)
        self.log_snr_range = self._log_snr(1), self._log_snr(1e-4)

    def levels(self, count: int) -> list[NoiseLevel]:
        steps = np.linspace(TIME_SCALE - 1, 0, count).round().astype(int).tolist()
        return [
            NoiseLevel(self.alpha_bars[step] ** 0.5, (1 - self.alpha_bars[step]) ** 0.5, step)
            for step in steps
        ]

    def at(self, log_snr: float) -> NoiseLevel:
        """The level at a log-SNR, on the schedule's continuous-time form, as in the paper's solver."""
        log_alpha = -0.5 * math.log1p(math.exp(-2 * log_snr))
        t = (math.sqrt(0.1**2 - 4 * (20 - 0.1) * log_alpha) - 0.1) / (20 - 0.1)
        return NoiseLevel(math.exp(log_alpha), math.exp(log_alpha - log_snr), TIME_SCALE * max(t - 0.001, 0))

    @staticmethod
    def _log_snr(t: float) -> float:
        log_alpha = -(t**2) * (20 - 0.1) / 4 - 0.1 * t / 2
        return log_alpha - 0.5 * math.log(-math.expm1(2 * log_alpha))


class StraightFlow:
    """`(1 - t) * clean + t * noise`, which the default recipe uses. The log-SNR is -logit(t)."""

    log_snr_range = -5.5, 5.5
    end = CLEAN

    def __init__(self, last_log_snr: float = 2) -> None:
        """`levels` ends at `last_log_snr`, where the model's clean estimate is the finished picture."""
        self.last_log_snr = last_log_snr

    def at(self, log_snr: float) -> NoiseLevel:
        t = 1 / (1 + math.exp(log_snr))
        return NoiseLevel(1 - t, t, TIME_SCALE * t)

    def levels(self, count: int) -> list[NoiseLevel]:
        return [
            self.at(log_snr)
            for log_snr in np.linspace(self.log_snr_range[0], self.last_log_snr, count).tolist()
        ]


class FixedLevels:
    """Wraps a schedule so that its steps are always at these log-SNRs, however many are asked for."""

    end = CLEAN

    def __init__(self, schedule: Schedule, log_snrs: Sequence[float]) -> None:
        self.schedule, self.log_snrs, self.log_snr_range = schedule, log_snrs, schedule.log_snr_range

    def at(self, log_snr: float) -> NoiseLevel:
        return self.schedule.at(log_snr)

    def levels(self, count: int) -> list[NoiseLevel]:
        return [self.at(log_snr) for log_snr in self.log_snrs]


def schedule_for(prediction: str, last_log_snr: float) -> Schedule:
    return StraightFlow(last_log_snr) if prediction == "clean" else LinearBetas()
