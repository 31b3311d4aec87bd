"""A large canvas as overlapping tiles, whose clean estimates are blended at every step."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel

OVERLAP = 0.25


class Tile(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def of(self, canvas: Tensor) -> Tensor:
        return canvas[..., self.top : self.top + self.height, self.left : self.left + self.width]


class Tiled:
    def __init__(
        self, denoiser_for: Callable[[Tile], Denoiser], canvas: tuple[int, int], side: int, stride: int
    ) -> None:
        """Tiles have at most `side` on each side. Their sides and corners are multiples of `stride`."""
        (lefts, width), (tops, height) = (_spans(length, side, stride) for length in canvas)
        tiles = [Tile(left, top, width, height) for top in tops for left in lefts]
        self.denoisers = {tile: denoiser_for(tile) for tile in tiles}
        # A tile's blending weight falls to nearly 0 at its edge, where the network has the least context.
        self.feather = _hill(height)[:, None] * _hill(width)
        self.total = torch.zeros(canvas[::-1])
        for tile in tiles:
            tile.of(self.total).add_(self.feather)

    def __call__(self, x: Tensor, level: NoiseLevel) -> Estimate:
        feather, total = self.feather.to(x.device), self.total.to(x.device)
        x0, variance_mix = torch.zeros_like(x), None
        for tile, denoise in self.denoisers.items():
            estimate = denoise(tile.of(x), level)
            tile.of(x0).addcmul_(estimate.x0, feather)
            if estimate.variance_mix is not None:
                variance_mix = torch.zeros_like(x) if variance_mix is None else variance_mix
                tile.of(variance_mix).addcmul_(estimate.variance_mix, feather)
        return Estimate(x0 / total, None if variance_mix is None else variance_mix / total)


def _spans(length: int, side: int, stride: int) -> tuple[list[int], int]:
    """Covers `length` with as few and as short tiles as possible. Returns their starts and length."""
    length, side = length // stride, max(2, side // stride)
    if length <= side:
        return [0], length * stride
    overlap = max(1, round(side * OVERLAP))
    count = math.ceil((length - overlap) / (side - overlap))
    side = math.ceil((length - overlap) / count) + overlap
    return [round(i * (length - side) / (count - 1)) * stride for i in range(count)], side * stride


def _hill(length: int) -> Tensor:
    return torch.sin(math.pi * (torch.arange(length) + 0.5) / length) ** 2
