"""3x3 convolutions by Winograd's F(4x4, 3x3) (Lavin and Gray 2016), for sampling on a CPU.

It takes a quarter of the multiplications. Its transforms are matrix products too, and it works on strips that
stay in the cache, so plain PyTorch beats the direct kernel where there are enough channels and tiles.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

TILE, PATCH = 4, 6
# The interpolation points. They are nearer to ±1 than the usual 0, ±1 and ±2, which reduces rounding error.
POINTS = 0, 0.625, -0.625, 1.5, -1.5
# About how many values a transformed strip holds, so that it stays in the cache.
STRIP_VALUES = 2**20
FEWEST_CHANNELS, FEWEST_TILES = 128, 64
# A gain and a shift for each sample's channels.
Affine = tuple[Tensor, Tensor]


@cache
def _transforms() -> tuple[Tensor, Tensor, Tensor]:
    """The transforms of a flattened input patch, kernel and product: Toom-Cook at POINTS and infinity."""

    def values(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(values(PATCH)).T, values(3), values(TILE).T
    patch, kernel, product = (torch.from_numpy(np.kron(matrix, matrix)).float() for matrix in matrices)
    return patch, kernel, product


def pays(x: Tensor, channels: int) -> bool:
    """Whether to use Winograd here. On a small grid, reading its larger kernels costs more than it saves."""
    height, width = x.shape[2:]
    return (
        x.is_cpu
        and not torch.is_grad_enabled()
        and not torch.is_autocast_enabled("cpu")
        and channels >= FEWEST_CHANNELS
        and height % TILE == width % TILE == 0
        and height * width >= FEWEST_TILES * TILE**2
    )


class Conv(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)
        # The transformed kernel, four times as large as the weights. It is rebuilt when they change.
        self.transformed: tuple[object, Tensor] | None = None

    def by_tiles(self, x: Tensor, affine: Affine | None = None, onto: Tensor | None = None) -> Tensor:
        """`self(x) + onto`. Given `affine`, x first becomes `silu(x * gain + shift)`."""
        state = self.weight.data_ptr(), self.weight.is_inference() or self.weight._version
        if self.transformed is None or self.transformed[0] != state:
            kernel = _transforms()[1] @ self.weight.permute(2, 3, 1, 0).reshape(9, -1)
            self.transformed = state, kernel.view(PATCH**2, self.in_channels, self.out_channels)
        assert self.bias is not None
        return _convolve(x, affine, self.transformed[1], self.bias, onto)


def _convolve(x: Tensor, affine: Affine | None, kernel: Tensor, bias: Tensor, onto: Tensor | None) -> Tensor:
    to_patch, _, to_tile = _transforms()
    x = x.permute(0, 2, 3, 1)
    batch, height, width, inputs = x.shape
    across, outputs = width // TILE, kernel.shape[2]
    tiles_a_strip = max(STRIP_VALUES // (PATCH**2 * inputs), FEWEST_TILES)
    rows = min(height, TILE * -(-tiles_a_strip // across))
    out, padded = x.new_empty(batch, height, width, outputs), x.new_zeros(rows + 2, width + 2, inputs)
    for sample in range(batch):
        padded[0] = 0
        for top in range(0, height, rows):
            bottom = min(top + rows, height)
            first, last = max(top - 1, 0), min(bottom + 1, height)
            given, seen = x[sample, first:last], padded[first - top + 1 : last - top + 1, 1:-1]
            if affine:
                F.silu(torch.addcmul(affine[1][sample], given, affine[0][sample], out=seen), inplace=True)
            else:
                seen.copy_(given)
            padded[last - top + 1 :] = 0
            windows = padded[: bottom - top + 2].unfold(0, PATCH, TILE).unfold(1, PATCH, TILE)
            patches = windows.permute(0, 1, 3, 4, 2).reshape(-1, PATCH**2, inputs)
            # One small matrix product for each tile is faster than one large product for all of them.
            spectra = torch.bmm(to_patch.expand(len(patches), -1, -1), patches)
            products = torch.bmm(spectra.transpose(0, 1), kernel).transpose(0, 1)
            tiles = torch.bmm(to_tile.expand(len(patches), -1, -1), products)
            tiles = tiles.view(-1, across, TILE, TILE, outputs).transpose(1, 2)
            strip = out[sample, top:bottom]
            torch.add(tiles, bias, out=strip.view(tiles.shape))
            if onto is not None:
                strip += onto[sample, :, top:bottom].permute(1, 2, 0)
    return out.permute(0, 3, 1, 2)
