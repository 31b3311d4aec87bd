"""The contract between models and solvers: a denoiser maps a noisy sample and its level to `x0`."""

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class NoiseLevel(NamedTuple):
    """A noisy sample is `alpha * x0 + sigma * eps`. `time` is the network's input for this level."""

    alpha: float
    sigma: float
    time: float

    @property
    def log_snr(self) -> float:
        """log(alpha / sigma), the lambda of DPM-Solver."""
        if not self.alpha:
            return -math.inf
        return math.log(self.alpha / self.sigma) if self.sigma else math.inf

    def eps(self, sample: Tensor, x0: Tensor) -> Tensor:
        return (sample - self.alpha * x0) / self.sigma

    def x0(self, sample: Tensor, eps: Tensor) -> Tensor:
        return (sample - self.sigma * eps) / self.alpha

    def weights_toward(self, to: "NoiseLevel") -> tuple[float, float]:
        """The (a, b) of the DDIM step to the level `to`: `x_next = a * x + b * x0`."""
        kept = to.sigma / self.sigma
        return kept, to.alpha - kept * self.alpha


CLEAN = NoiseLevel(1, 0, 0)


class Estimate(NamedTuple):
    x0: Tensor
    # Improved DDPM's learned variance. It mixes the log variances of the posterior (0) and forward step (1).
    variance_mix: Tensor | None = None


Denoiser = Callable[[Tensor, NoiseLevel], Estimate]
