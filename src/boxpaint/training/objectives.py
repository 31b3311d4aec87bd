"""The two recipes' losses. Each gives one value an example."""

import math
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.schedules import TIME_SCALE, LinearBetas, StraightFlow


class CleanPrediction:
    """Flow matching, with a network that predicts x0."""

    # The weight is that of flow matching, 1 / t², but stops growing below this t.
    WEIGHT_FLOOR = 0.2
    # How the logit of t is spread in training.
    LOGITS = NormalDist(1.2, 1.7)

    def time_at(self, quantile: float) -> float:
        """The model time below which this share of the training examples lie."""
        return StraightFlow().at(-self.LOGITS.inv_cdf(min(max(quantile, 1e-9), 1 - 1e-9))).time

    def noisy(self, x0: Tensor, noise: Tensor, time: Tensor) -> Tensor:
        return x0.lerp(noise, time[:, None, None, None] / TIME_SCALE)

    def error(self, output: Tensor, x0: Tensor, noise: Tensor, time: Tensor) -> Tensor:
        return _mean((output - x0).square()) / (time / TIME_SCALE).clamp(min=self.WEIGHT_FLOOR).square()


class HybridLoss:
    """Improved DDPM's loss, as the paper uses it: squared noise error plus the step's variational term."""

    def __init__(self) -> None:
        schedule = LinearBetas()
        betas, alpha_bars = schedule.betas, schedule.alpha_bars
        earlier_bars = np.append(1, alpha_bars[:-1])
        posterior = betas * (1 - earlier_bars) / (1 - alpha_bars)
        posterior[0] = posterior[1]
        columns = (
            np.sqrt(alpha_bars),
            np.sqrt(1 - alpha_bars),
            # How far an error in the noise moves the posterior's mean.
            betas / np.sqrt((1 - betas) * (1 - alpha_bars)),
            np.log(betas),
            np.log(posterior),
        )
        self.table = torch.tensor(np.stack(columns), dtype=torch.float32)

    def time_at(self, quantile: float) -> float:
        return float(int(quantile * TIME_SCALE))

    def noisy(self, x0: Tensor, noise: Tensor, time: Tensor) -> Tensor:
        alpha, sigma, *_ = self._row(time)
        return alpha * x0 + sigma * noise

    def error(self, output: Tensor, x0: Tensor, noise: Tensor, time: Tensor) -> Tensor:
        squared_error, variational = self.terms(output, x0, noise, time)
        return squared_error + variational

    def _row(self, time: Tensor) -> Tensor:
        return self.table.to(time.device)[:, time.long(), None, None, None]

    def terms(self, output: Tensor, x0: Tensor, noise: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The squared error, and the variational term in bits per dimension."""
        _, _, mean_gain, log_beta, log_posterior = self._row(time)
        predicted, *variance = output.split(x0.shape[1], dim=1)
        squared_error = _mean((predicted - noise).square())
        if not variance:
            return squared_error, torch.zeros_like(squared_error)
        log_variance = log_posterior.lerp(log_beta, (variance[0] + 1) / 2)
        # The true mean minus the model's. At step 0 the true mean is the clean image itself.
        miss = mean_gain * (predicted.detach() - noise)
        log_ratio = log_variance - log_posterior
        divergence = (log_ratio + torch.expm1(-log_ratio) + miss.square() * torch.exp(-log_variance)) / 2
        surprise = -_log_bin_probability(x0, miss, log_variance)
        return squared_error, torch.where(time == 0, _mean(surprise), _mean(divergence)) / math.log(2)


Objective = CleanPrediction | HybridLoss


def _log_bin_probability(x0: Tensor, miss: Tensor, log_variance: Tensor) -> Tensor:
    """The log-probability of each grey level under a Gaussian. The first and last bins are open-ended."""

    def below(edge: Tensor) -> Tensor:
        z = edge * torch.exp(-log_variance / 2)
        return (1 + torch.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))) / 2

    upper = torch.where(x0 > 0.999, 1, below(miss + 1 / 255))
    lower = torch.where(x0 < -0.999, 0, below(miss - 1 / 255))
    return (upper - lower).clamp(min=1e-12).log()


def _mean(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)
