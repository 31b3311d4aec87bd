import numpy as np
import torch
from torch.testing import assert_close

from boxpaint.diffusion.denoiser import Estimate, NoiseLevel
from boxpaint.diffusion.tiling import Tiled


def test_tiles_of_a_local_denoiser_give_the_whole_canvas():
    random = np.random.default_rng(0)
    for width, height in random.integers(1, 40, (30, 2)) * 4:
        x, truth = torch.randn(2, 1, 3, height, width)

        def denoiser_for(tile, truth=truth):
            assert max(tile.width, tile.height) <= 32
            assert not any(value % 4 for value in tile)
            return lambda part, level: Estimate(part + tile.of(truth), 2 * part)

        estimate = Tiled(denoiser_for, (int(width), int(height)), 32, 4)(x, NoiseLevel(0.5, 0.5, 500))
        assert_close(tuple(estimate), (x + truth, 2 * x))
