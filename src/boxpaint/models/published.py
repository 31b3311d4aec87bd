"""The authors' configurations. No torch."""

from typing import Any, NamedTuple

from boxpaint.networks.config import NetworkConfig

LATENT_AUTOENCODER = "stabilityai/sd-vae-ft-ema"
LATENT_SCALE = 0.18215
LATENT_FACTOR = 8
# Class rows, with the whole image's and padding's.
COCO_ROWS, VG_ROWS = 185, 180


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
