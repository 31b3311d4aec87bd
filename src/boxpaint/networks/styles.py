"""Styles: groups of photos with similar light and colour, such as night and day.

On a small data set, a network learns to predict a photo's light from its layout, so every seed gives the
same light. To avoid that, the style is an input of the network, and a picture's seed picks one.
"""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from boxpaint.networks.config import NetworkConfig

PERCENTILES = 10, 50, 90


class Styles(nn.Module):
    # A binary tree of hyperplanes, level by level. Each is a direction in colour statistics and an offset.
    splits: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(config.styles, 4 * config.width) / 2)
        self.register_buffer("splits", torch.zeros(config.styles - 1, 3 * len(PERCENTILES) + 1))

    def forward(self, styles: Tensor) -> Tensor:
        """The styles' embeddings, which are added to the time embedding."""
        return self.embeddings[styles]


def colour_statistics(picture: Image.Image) -> np.ndarray:
    pixels = np.asarray(picture.resize((32, 32), Image.Resampling.BOX)).reshape(-1, 3) / 255
    return np.percentile(pixels, PERCENTILES, axis=0).ravel()


def fit_splits(statistics: np.ndarray, styles: int) -> np.ndarray:
    """Splits each group of photos at the median of its principal axis, so all styles are equally common."""
    groups, splits = [statistics], []
    for node in range(styles - 1):
        group = groups[node] if len(groups[node]) else statistics
        direction = np.linalg.svd(group - group.mean(0), full_matrices=False).Vh[0]
        # Brighter styles get higher numbers.
        direction *= np.copysign(1, direction.sum())
        offset = np.median(group @ direction)
        groups += [group[group @ direction <= offset], group[group @ direction > offset]]
        splits.append([*direction, offset])
    return np.array(splits)


def style_of(picture: Image.Image, splits: np.ndarray) -> int:
    statistics, node = colour_statistics(picture), 0
    while node < len(splits):
        node = 2 * node + 1 + int(statistics @ splits[node, :-1] > splits[node, -1])
    return node - len(splits)
