"""Inpainting: a denoiser whose estimate is replaced by the known picture outside the edited zone."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel


class Known(NamedTuple):
    """The known picture, and three masks of shape (1, 1, height, width) with values from 0 to 1."""

    x0: Tensor
    # Where the model's estimate is replaced by `x0`.
    pinned: Tensor
    # The estimate's difference from `x0` is measured in `around`, and corrected in `matched`.
    around: Tensor
    matched: Tensor


@dataclass(frozen=True)
class Inpainted:
    denoise: Denoiser
    known: Known

    def __call__(self, x: Tensor, level: NoiseLevel) -> Estimate:
        estimate, (x0, pinned, around, matched) = self.denoise(x, level), self.known
        # Under heavy noise the model cannot see the picture's lighting, so shift its estimate to match.
        toned = estimate.x0 + matched * spread_inward(x0 - estimate.x0, around)
        return estimate._replace(x0=toned.lerp(x0, pinned))


def spread_inward(values: Tensor, weights: Tensor) -> Tensor:
    """Keeps the values of weight 1, and fills the rest smoothly (pull-push, Gortler et al. 1996)."""
    if max(values.shape[2:]) == 1:
        return values * (weights > 0)
    total, weight = (F.avg_pool2d(part, 2, ceil_mode=True) for part in (values * weights, weights))
    coarse = spread_inward(total / weight.clamp(min=1e-6), (2 * weight).clamp(max=1))
    return F.interpolate(coarse, values.shape[2:], mode="bilinear").lerp(values, weights)
