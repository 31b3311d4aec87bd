"""The authors' configurations: the published ones, and others from their YAML files. No torch."""

from pathlib import Path
from typing import Any, NamedTuple

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.networks.config import NetworkConfig

LATENT_AUTOENCODER = "stabilityai/sd-vae-ft-ema"
LATENT_SCALE = 0.18215
LATENT_FACTOR = 8
# Class rows, with the whole image's and padding's.
COCO_ROWS, VG_ROWS = 185, 180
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


class Published(NamedTuple):
    size: int
    network: NetworkConfig
    guidance: float
    batch_size: int
    learning_rate: float
    # None where Table 4 has no column for the configuration.
    steps: int | None

    @property
    def latent(self) -> bool:
        return self.network.channels == 4


def _network(*parts: dict[str, Any], **changes: Any) -> NetworkConfig:
    fields = {key: value for part in parts for key, value in part.items()}
    return NetworkConfig(blocks_per_level=2, layout_heads=8, **fields | changes)


_COCO = {"class_rows": COCO_ROWS, "slots": 10}
_VG = {"class_rows": VG_ROWS, "slots": 12}
_LARGE = {"width": 256, "head_width": 64, "layout_width": 256, "layout_depth": 6}
_SMALL = {"width": 128, "head_width": 32, "layout_width": 128, "layout_depth": 4}
_AT_256 = {"multipliers": (1, 1, 2, 2, 4, 4), "attention_factors": (8, 16, 32)}
_AT_128 = {"multipliers": (1, 1, 2, 3, 4), "attention_factors": (4, 8, 16), "dropout": 0.1}
_LATENT = {"multipliers": (1, 2, 4), "attention_factors": (1, 2, 4), "channels": 4, "head_width": 32}

PUBLISHED = {
    "coco-256": Published(256, _network(_COCO, _LARGE, _AT_256), 2.0, 32, 1e-5, 1_150_000),
    "coco-256-small": Published(256, _network(_COCO, _SMALL, _AT_256), 2.0, 32, 1e-5, 1_400_000),
    "coco-128": Published(128, _network(_COCO, _LARGE, _AT_128), 1.6, 64, 2e-5, 300_000),
    "vg-256": Published(256, _network(_VG, _LARGE, _AT_256, dropout=0.1), 2.0, 32, 1e-5, 1_450_000),
    "vg-128": Published(128, _network(_VG, _LARGE, _AT_128), 1.5, 64, 2e-5, 300_000),
    "coco-128-small": Published(128, _network(_COCO, _SMALL, _AT_128), 1.6, 64, 2e-5, None),
    "coco-256-latent": Published(256, _network(_COCO, _LARGE, _LATENT), 2.0, 32, 1e-5, None),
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
