"""From a model that was found to one that runs."""

from typing import TYPE_CHECKING

import torch

from boxpaint.devices import pick_device, pick_dtype
from boxpaint.models.codecs import Codec
from boxpaint.models.folder import AnySource, ModelSource
from boxpaint.models.scenery_file import SCENERY_TENSOR
from boxpaint.models.trained import TrainedModel
from boxpaint.models.weights import build_network, read_weights
from boxpaint.networks.unet import LayoutUNet

if TYPE_CHECKING:
    from boxpaint.models.text.model import TextModel


def load_network(source: ModelSource, with_scenery: bool = True) -> LayoutUNet:
    """Without its scenery, a fixed camera's network gets a blank one."""
    if source.in_authors_format:
        from boxpaint.models.authors import read_as_ours

        weights = read_as_ours(source.weights, source.config.network)
    else:
        weights = read_weights(source.weights)
    if with_scenery:
        source.check_scenery()
        if scenery := source.scenery:
            weights[SCENERY_TENSOR] = read_weights(scenery)[SCENERY_TENSOR]
    elif shape := source.config.network.scenery:
        views, width, height = shape
        weights[SCENERY_TENSOR] = torch.zeros(views, source.config.channels, height, width)
    return build_network(source.config.network, weights, source.weights)


def load_model(
    source: AnySource, device: str | torch.device | None, dtype: str | torch.dtype | None
) -> "tuple[TrainedModel | TextModel, str]":
    """The model and its hash."""
    if not isinstance(source, ModelSource):
        from boxpaint.models.text.loading import load_text_model

        model = load_text_model(source, device, dtype)
        return model, model.digest()
    precision, place = pick_dtype(dtype or torch.float32), pick_device(device)
    network = load_network(source).to(place).requires_grad_(False)
    codec = Codec(source.config.codec, place, source.weights.parent)
    return TrainedModel(source.config, network, codec, precision), source.digest()
