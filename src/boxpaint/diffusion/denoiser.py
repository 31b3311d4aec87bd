"""The contract between models and solvers: a noisy sample and its level give an estimate of the clean one."""

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class NoiseLevel(NamedTuple):
    """A noisy sample is `alpha * x0 + sigma * eps`. `time` is the model's own name for this level."""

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
        """Of the sample and of its clean estimate, in the exact step if that estimate stays as it is."""
        kept = to.sigma / self.sigma
        return kept, to.alpha - kept * self.alpha


CLEAN = NoiseLevel(1, 0, 0)


class Estimate(NamedTuple):
    x0: Tensor
    # Improved DDPM's learned variance: 0 picks the posterior's and 1 the forward step's, mixed in logarithms.
    variance_mix: Tensor | None = None


Denoiser = Callable[[Tensor, NoiseLevel], Estimate]
