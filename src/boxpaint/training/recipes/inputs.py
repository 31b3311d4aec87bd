"""What a recipe is given, and the settings that it returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from boxpaint.datasets import Dataset
from boxpaint.models.codecs import Codec, load_autoencoder
from boxpaint.models.config import CodecConfig, ModelConfig
from boxpaint.models.files import AUTOENCODER_FOLDER
from boxpaint.networks.config import NetworkConfig
from boxpaint.training.dataset_stats import DatasetStats, spread_over
from boxpaint.training.optimisation import Budget, Optimisation
from boxpaint.training.settings import Augmentation, Losses, Request


class RecipeConfig(NamedTuple):
    size: int
    model: ModelConfig
    optimisation: Optimisation
    augmentation: Augmentation
    losses: Losses = Losses()


@dataclass(frozen=True)
class RecipeInputs:
    """Each method takes what a recipe picked, and applies the user's own settings on top."""

    request: Request
    data: Dataset
    stats: DatasetStats
    # The model that is fine-tuned, whose network and codec stay.
    parent: ModelConfig | None
    budget: Budget
    device: torch.device

    @property
    def classes(self) -> dict[str, int]:
        return {label: row for row, label in enumerate(self.data.classes, 1)}

    def codec(self, autoencoder: str | None, size: int, standardise: bool) -> tuple[CodecConfig, int]:
        if self.parent:
            return self.parent.codec, self.parent.network.channels
        return fit_codec(autoencoder, self.data, size, self.device, standardise)

    def network(self, picked: dict[str, Any], channels: int) -> NetworkConfig:
        fixed = {"channels": channels, "class_rows": len(self.classes) + 2}
        return NetworkConfig.checked(picked | self.request.network | fixed, "network")

    def optimisation(self, picked: Optimisation) -> Optimisation:
        return Optimisation.checked(dict(picked) | self.request.optimisation, "optimisation")

    def augmentation(self, picked: Augmentation) -> Augmentation:
        return Augmentation.checked(dict(picked) | self.request.augmentation, "augmentation")

    def losses(self, picked: Losses) -> Losses:
        return Losses.checked(dict(picked) | self.request.losses, "losses")


def fit_codec(
    autoencoder: str | None, data: Dataset, size: int, device: torch.device, standardise: bool
) -> tuple[CodecConfig, int]:
    """The codec, and the channels of its samples. `standardise` takes the mean and std from the data."""
    codec, channels = CodecConfig(), 3
    if autoencoder:
        stated = load_autoencoder(autoencoder).config
        codec = CodecConfig(
            autoencoder=autoencoder,
            factor=2 ** (len(stated.block_out_channels) - 1),
            mean=(stated.shift_factor or 0,),
            spread=1 / stated.scaling_factor,
        )
        channels = stated.latent_channels
    if standardise:
        shape = (max(min(size, 256), 2 * codec.factor),) * 2
        photos = (sample.open_image(shape) for sample in spread_over(data, 16 if autoencoder else 256))
        raw = Codec(codec.changed(mean=(0,), spread=1), device)
        values = raw.encode(np.stack([np.asarray(photo.resize(shape)) for photo in photos]))
        variance, mean = torch.var_mean(values, dim=(0, 2, 3))
        spread = max(0.01, round(variance.mean().sqrt().item(), 3))
        codec = codec.changed(mean=[round(value, 3) for value in mean.tolist()], spread=spread)
    if autoencoder and Path(autoencoder).is_dir():
        codec = codec.changed(autoencoder=AUTOENCODER_FOLDER)
    return codec, channels
