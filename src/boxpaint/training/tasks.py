"""From a run's settings to the network and the loss that it starts with."""

import copy
from pathlib import Path

import numpy as np
import torch

from boxpaint.datasets import Dataset
from boxpaint.models.codecs import Codec
from boxpaint.models.folder import ModelSource
from boxpaint.models.loading import load_network
from boxpaint.models.trained import TrainedModel
from boxpaint.networks.unet import LayoutUNet
from boxpaint.seeding import Purpose, stream
from boxpaint.training.denoising import DenoisingLoss
from boxpaint.training.distillation import DistillationLoss
from boxpaint.training.examples import Example, Examples
from boxpaint.training.feature_losses import FeatureLosses
from boxpaint.training.fine_tuning import inherit
from boxpaint.training.loop import Task
from boxpaint.training.settings import RunSettings


def make_task(
    settings: RunSettings,
    data: Dataset,
    init: ModelSource | None,
    codec: Codec,
    dtype: torch.dtype,
    latents: Path,
) -> Task[Example]:
    torch.manual_seed(stream(settings.optimisation.seed, Purpose.WEIGHTS).integers(2**32))
    examples = Examples(data, settings)
    if init and settings.passes:
        network = load_network(init)
        teacher = TrainedModel(init.config, copy.deepcopy(network).to(codec.device), codec, dtype)
        loss = DistillationLoss(TrainedModel(settings.model, network, codec, dtype), teacher)
        return Task(network, len(data), examples, loss)
    network = LayoutUNet(settings.model.network)
    if init:
        inherit(network, settings.model, load_network(init, with_scenery=False), init.config)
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
    return Task(network, len(data), examples, denoising, features.heads if features else None)
