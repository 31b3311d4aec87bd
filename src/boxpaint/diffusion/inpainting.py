"""Drawing part of a picture: a denoiser whose estimate is the picture itself wherever that is known."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel


class Known(NamedTuple):
    """The weights are (1, 1, height, width), from 0 to 1."""

    x0: Tensor
    # Where the estimate is replaced.
    pinned: Tensor
    # Where the model's error is measured, and where it is then made up for.
    around: Tensor
    matched: Tensor


@dataclass(frozen=True)
class Inpainted:
    denoise: Denoiser
    known: Known

    def __call__(self, x: Tensor, level: NoiseLevel) -> Estimate:
        estimate, (x0, pinned, around, matched) = self.denoise(x, level), self.known
        # Under heavy noise a model cannot see the picture's light, and would settle on its own.
        toned = estimate.x0 + matched * spread_inward(x0 - estimate.x0, around)
        return estimate._replace(x0=toned.lerp(x0, pinned))


def spread_inward(values: Tensor, weights: Tensor) -> Tensor:
    """The values where their weight is 1, and a smooth fill elsewhere (Gortler et al. 1996's pull-push)."""
    if max(values.shape[2:]) == 1:
        return values * (weights > 0)
    total, weight = (F.avg_pool2d(part, 2, ceil_mode=True) for part in (values * weights, weights))
    coarse = spread_inward(total / weight.clamp(min=1e-6), (2 * weight).clamp(max=1))
    return F.interpolate(coarse, values.shape[2:], mode="bilinear").lerp(values, weights)
