import pytest
import torch

from boxpaint.diffusion.denoiser import Estimate
from boxpaint.diffusion.guidance import Guided
from boxpaint.diffusion.schedules import StraightFlow


@pytest.mark.parametrize(("log_snr", "expected"), [(-2, 3), (0, 6), (2, 3)])
def test_guidance_applies_within_its_range_and_keeps_the_conditional_variance(log_snr, expected):
    def paired(x, level):
        return Estimate(x * torch.tensor([3, 1]), x * torch.tensor([7, 1]))

    guided = Guided(lambda x, _: Estimate(3 * x, 7 * x), paired, 2.5, (-1, 1))
    assert guided(torch.ones(1), StraightFlow().at(log_snr)) == (expected, 7)
