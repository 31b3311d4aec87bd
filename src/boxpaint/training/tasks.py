"""From a run's settings to the network and the loss that it starts with."""

import copy
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import nn

from boxpaint.datasets import Dataset
from boxpaint.errors import BoxpaintError
from boxpaint.layout import label_key
from boxpaint.models.codecs import Codec
from boxpaint.models.config import ModelConfig
from boxpaint.models.files import SCENERY_TENSOR
from boxpaint.models.trained import TrainedModel
from boxpaint.models.trained_source import TrainedSource
from boxpaint.networks.unet import LayoutUNet
from boxpaint.seeding import Purpose, stream
from boxpaint.training.denoising import DenoisingLoss
from boxpaint.training.distillation import DistillationLoss
from boxpaint.training.examples import Example, Examples
from boxpaint.training.feature_losses import FeatureLosses
from boxpaint.training.loop import Task, Trainer
from boxpaint.training.settings import RunSettings

# The layers that meet pixels, boxes or time directly.
OUTER_LAYERS = "stem", "head", "time_in", "box_map"


def make_task(
    settings: RunSettings,
    data: Dataset,
    init: TrainedSource | None,
    codec: Codec,
    dtype: torch.dtype,
    latents: Path,
    gradient_checkpointing: bool = False,
) -> Task[Example]:
    torch.manual_seed(stream(settings.optimisation.seed, Purpose.WEIGHTS).integers(2**32))
    examples = Examples(data, settings)
    if init and settings.passes:
        network = init.load_network()
        teacher = TrainedModel(init.config, copy.deepcopy(network).to(codec.device), codec, dtype)
        network.recompute_activations = gradient_checkpointing
        loss = DistillationLoss(TrainedModel(settings.model, network, codec, dtype), teacher)
        return Task(network, len(data), examples, loss, outer_layers=OUTER_LAYERS)
    network = LayoutUNet(settings.model.network)
    network.recompute_activations = gradient_checkpointing
    if init:
        inherit(network, settings.model, init.load_network(with_scenery=False), init.config)
    if network.scenery and examples.views:
        stored = network.scenery.pictures
        pictures = examples.views.pictures(
            (stored.shape[3] * codec.config.factor, stored.shape[2] * codec.config.factor)
        )
        stored.copy_(codec.encode(pictures[np.arange(len(stored)) % len(pictures)]))
    if network.styles:
        network.styles.splits.copy_(torch.tensor(examples.style_splits))
    features = None
    if settings.reaches_feature_losses:
        features = FeatureLosses(settings.losses, network.config.class_rows, codec.device, dtype)
    denoising = DenoisingLoss(
        TrainedModel(settings.model, network, codec, dtype), settings, features, latents
    )
    return Task(network, len(data), examples, denoising, features.heads if features else None, OUTER_LAYERS)


def ema_model(trainer: Trainer, settings: RunSettings, codec: Codec) -> TrainedModel:
    """The model that a run saves and draws its samples with."""
    return TrainedModel(settings.model, cast(LayoutUNet, trainer.ema), codec, trainer.machine.dtype)


@torch.no_grad()
def inherit(network: LayoutUNet, config: ModelConfig, parent: LayoutUNet, parent_config: ModelConfig) -> None:
    """Copies the weights, but not the parent's scenery. Class tables get the rows that both models have."""
    shared = [label for label in config.classes if label_key(label) in parent_config.labels]
    rows = [0, -1, *(config.class_id(label) for label in shared)]
    parent_rows = [0, -1, *(parent_config.class_id(label) for label in shared)]
    tables = {f"{name}.weight" for name, layer in network.named_modules() if isinstance(layer, nn.Embedding)}
    weights = network.state_dict()
    for name, inherited in parent.state_dict().items():
        if name == SCENERY_TENSOR or (name.startswith("scenery.") and network.scenery is None):
            continue
        skip = int(name in tables)
        if name not in weights or weights[name].shape[skip:] != inherited.shape[skip:]:
            raise BoxpaintError(f"The network settings leave no place for {name} of --init. Leave them out.")
        if name in tables:
            weights[name][rows] = inherited[parent_rows]
        else:
            weights[name].copy_(inherited)
