import pytest
import torch

from boxpaint.diffusion.denoiser import Estimate
from boxpaint.diffusion.guidance import Guided
from boxpaint.diffusion.schedules import StraightFlow


@pytest.mark.parametrize(("log_snr", "expected"), [(-2, 3), (0, 6), (2, 3)])
def test_guidance_applies_within_its_range_and_keeps_the_conditional_variance(log_snr, expected):
    guided = Guided(lambda x, _: Estimate(3 * x, 7 * x), lambda x, _: Estimate(x, x), 2.5, (-1, 1))
    assert guided(torch.tensor(1.0), StraightFlow().at(log_snr)) == (expected, 7)
