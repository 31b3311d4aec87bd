"""Classifier-free guidance."""

from dataclasses import dataclass

from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel


@dataclass(frozen=True)
class Guided:
    """`unconditional + scale * (conditional - unconditional)`. The paper's scale is this one less 1."""

    conditional: Denoiser
    unconditional: Denoiser
    scale: float
    # Outside these log-SNRs the conditional estimate stands, and a pass is saved (Kynkäänniemi et al. 2024).
    within: tuple[float, float] | None = None

    def __call__(self, x: Tensor, level: NoiseLevel) -> Estimate:
        estimate = self.conditional(x, level)
        if self.within and not self.within[0] <= level.log_snr <= self.within[1]:
            return estimate
        return estimate._replace(clean=self.unconditional(x, level).clean.lerp(estimate.clean, self.scale))
