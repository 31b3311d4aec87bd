"""What both recipes start from, and what they give."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from boxpaint.datasets import Dataset
from boxpaint.models.config import CodecConfig, ModelConfig
from boxpaint.networks.config import NetworkConfig
from boxpaint.training.codec_fitting import fit_codec
from boxpaint.training.optimisation import Budget, Optimisation
from boxpaint.training.settings import Augmentation, Losses, Request
from boxpaint.training.survey import DatasetStats


class RecipeConfig(NamedTuple):
    size: int
    model: ModelConfig
    optimisation: Optimisation
    augmentation: Augmentation
    losses: Losses = Losses()


@dataclass(frozen=True)
class RecipeInputs:
    """Each method lays the user's request over what a recipe picked."""

    request: Request
    data: Dataset
    facts: DatasetStats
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
