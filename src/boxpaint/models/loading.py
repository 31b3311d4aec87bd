"""From a model that was found to one that runs."""

import torch

from boxpaint.models.codecs import Codec
from boxpaint.models.folder import ModelSource
from boxpaint.models.trained import TrainedModel
from boxpaint.models.weights import build_network, read_weights
from boxpaint.networks.unet import LayoutUNet


def load_network(source: ModelSource) -> LayoutUNet:
    if source.in_authors_format:
        from boxpaint.models.authors import read_as_ours

        weights = read_as_ours(source.weights, source.config.network)
    else:
        weights = read_weights(source.weights)
    return build_network(source.config.network, weights, source.weights)


def load_model(source: ModelSource, device: torch.device, dtype: torch.dtype) -> TrainedModel:
    network = load_network(source).to(device).requires_grad_(False)
    return TrainedModel(
        source.config, network, Codec(source.config.codec, device, source.weights.parent), dtype
    )
