"""Starting from another model's weights, on a new vocabulary."""

import torch
from torch import nn

from boxpaint.errors import BoxpaintError
from boxpaint.layout import label_key
from boxpaint.models.config import ModelConfig
from boxpaint.models.files import SCENERY_TENSOR
from boxpaint.networks.unet import LayoutUNet


@torch.no_grad()
def inherit(network: LayoutUNet, config: ModelConfig, parent: LayoutUNet, parent_config: ModelConfig) -> None:
    """Copies the weights, but not the parent's scenery. Class tables get the rows that both models have."""
    shared = [label for label in config.classes if label_key(label) in parent_config.labels]
    rows = [0, -1, *(config.row(label) for label in shared)]
    parent_rows = [0, -1, *(parent_config.row(label) for label in shared)]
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
