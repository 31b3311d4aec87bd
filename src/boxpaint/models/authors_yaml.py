"""The authors' YAML files, for configurations other than the published ones. No torch."""

from pathlib import Path
from typing import Any

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.models.published import LATENT_FACTOR, PUBLISHED, Published
from boxpaint.networks.config import NetworkConfig

_UNET = "model.parameters."
_ENCODER = _UNET + "layout_encoder.parameters."
_FIELDS = {
    "channels": _UNET + "in_channels",
    "width": _UNET + "model_channels",
    "multipliers": _UNET + "channel_mult",
    "blocks_per_level": _UNET + "num_res_blocks",
    "attention_factors": _UNET + "attention_ds",
    "head_width": _UNET + "num_head_channels",
    "layout_width": _ENCODER + "hidden_dim",
    "layout_depth": _ENCODER + "num_layers",
    "layout_heads": _ENCODER + "num_heads",
    "slots": "data.parameters.layout_length",
    "class_rows": "data.parameters.num_classes_for_layout_object",
}
# Other values change what the network computes, often without changing a tensor's shape.
_REQUIRED = {
    _UNET + "use_scale_shift_norm": True,
    _UNET + "resblock_updown": True,
    _UNET + "num_attention_blocks": 1,
    _UNET + "attention_block_type": "ObjectAwareCrossAttention",
    _UNET + "use_positional_embedding_for_attention": True,
    _UNET + "use_key_padding_mask": False,
    _UNET + "norm_first": False,
    _UNET + "norm_for_obj_embedding": False,
    _UNET + "channels_scale_for_positional_embedding": 1,
    _ENCODER + "use_final_ln": True,
    _ENCODER + "use_positional_embedding": False,
    _ENCODER + "use_key_padding_mask": False,
    "diffusion.parameters.model_mean_type": "EPSILON",
    "diffusion.parameters.model_var_type": "LEARNED_RANGE",
    "diffusion.parameters.noise_schedule": "linear",
    "diffusion.parameters.diffusion_steps": 1000,
}


def read_authors_yaml(path: Path) -> Published:
    document = read_document(path)

    def setting(place: str, default: Any = None) -> Any:
        value = document
        for key in place.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is None and default is None:
            raise BoxpaintError(
                f"{path} has no {place}. Give the YAML file that the checkpoint was trained with."
            )
        return default if value is None else value

    def number(place: str, default: float | None = None) -> float:
        if not isinstance(value := setting(place, default), int | float):
            raise BoxpaintError(f"{path}: {place} is {value!r}. Write a number.")
        return value

    for place, required in _REQUIRED.items():
        if (value := setting(place, required)) != required:
            raise BoxpaintError(f"{path}: {place} is {value!r}, but only {required!r} is supported.")
    fields = {field: setting(place) for field, place in _FIELDS.items()}
    if setting(_ENCODER + "not_use_layout_fusion_module", False):
        fields["layout_depth"] = 0
    network = NetworkConfig.checked(fields | {"dropout": number(_UNET + "dropout", 0)}, path)
    size = int(number(_UNET + "image_size")) * (LATENT_FACTOR if network.channels == 4 else 1)
    guidance = number("sample.classifier_free_scale", 1) + 1
    return PUBLISHED["coco-256"]._replace(size=size, network=network, guidance=guidance, steps=None)
