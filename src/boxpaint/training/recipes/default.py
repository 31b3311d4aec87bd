"""The default recipe: crops at a scale that suits the objects, patches, the painted layout and Muon."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from boxpaint.devices import fastest_dtype
from boxpaint.errors import BoxpaintError
from boxpaint.launch import process_count
from boxpaint.layout import label_key
from boxpaint.models.config import ModelConfig, Sampling
from boxpaint.training.optimisation import Optimisation
from boxpaint.training.recipes.inputs import RecipeConfig, RecipeInputs
from boxpaint.training.scenery import CameraViews, has_fixed_camera
from boxpaint.training.settings import Augmentation, Losses

# All but the smallest twentieth of objects get this many pixels a side, and the median one this many across.
SMALL_OBJECT_PIXELS, THICKNESS_PIXELS = 10, 16
SAMPLING = Sampling(sampler="multistep", steps=12, guidance=1.75, guided_range=(-3.5, 0))
FEW_STEPS = Sampling(sampler="ddim", steps=4, guidance=1)
FEW_STEPS_LAST_LOG_SNR = 0.5
FEATURE_NETWORKS = ("timm/resnet18.a1_in1k",)
STYLE_COUNTS, PHOTOS_PER_STYLE = (2, 4, 8, 16), 25
NETWORK = {
    "attention_factors": (4,),
    "head_width": 32,
    "layout_depth": 2,
    "layout_heads": 4,
    "slots": None,
    "learned_variance": False,
    "painted": True,
    "norm": "position",
    "resampling_blocks": False,
}


class Tier(NamedTuple):
    """A size of network, after the least compute and data that are worth training it with."""

    petaflop: float
    photos: int
    width: int
    multipliers: tuple[int, ...]
    blocks_per_level: int
    # In pixels; twice this for a latent model.
    window: int
    batch_size: int


TIERS = (
    Tier(0, 0, 64, (1, 1, 2), 1, 128, 16),
    Tier(1, 0, 64, (1, 2, 3), 1, 128, 32),
    Tier(50, 500, 128, (1, 2, 3), 2, 256, 64),
    Tier(2000, 20_000, 256, (1, 2, 3), 2, 256, 128),
)


def configure(inputs: RecipeInputs) -> RecipeConfig:
    request, parent, stats, tier = inputs.request, inputs.parent, inputs.stats, _tier(inputs)
    growth = 2 if (parent.codec.autoencoder if parent else request.autoencoder) else 1
    size = request.size or _working_side(inputs, 128 * growth)
    codec, channels = inputs.codec(request.autoencoder, size, standardise=True)
    picked = dict(parent.network) if parent else _new_network(inputs, tier, size, codec.factor)
    if stats.has_outlines and (picked | request.network)["painted"]:
        picked["masks"] = True
    network = inputs.network(picked, channels)
    losses = inputs.losses(Losses(feature_networks=() if codec.autoencoder else FEATURE_NETWORKS))
    if losses.feature_networks and codec.autoencoder:
        raise BoxpaintError(
            "losses: feature_networks look at pixels, so a latent model takes none. Leave them out."
        )
    if network.slots is not None or network.learned_variance:
        raise BoxpaintError("network: slots and learned_variance belong to --recipe paper. Leave them out.")

    # Where the scenery is known, only objects are left to learn: crops are smaller, and mostly on them.
    on_objects, window = (0.9, 0.75 * tier.window) if network.scenery else (0.5, tier.window)
    augmentation, stride = (
        inputs.augmentation(
            Augmentation(min_zoom=0.8, max_zoom=1.35, on_objects=on_objects, unconditional=0.05)
        ),
        network.stride * codec.factor,
    )
    usual_side = size * math.sqrt(augmentation.min_zoom * augmentation.max_zoom)
    sides = {label: stats.object_sides.get(label_key(label)) for label in inputs.classes}
    model = {
        "network": network,
        "classes": inputs.classes,
        "prediction": "clean",
        "codec": codec,
        "size": (_rounded(size * stats.aspect**0.5, stride), _rounded(size / stats.aspect**0.5, stride)),
        "window": request.window or _rounded(min(size, window * growth), stride),
        "object_sides": {
            label: max(0.01, round(usual_side * np.median(shares), 2))
            for label, shares in sides.items()
            if shares
        },
        "sampling": FEW_STEPS if losses.feature_networks else SAMPLING,
        "last_log_snr": FEW_STEPS_LAST_LOG_SNR if losses.feature_networks else 2,
    }
    optimisation = inputs.optimisation(Optimisation(batch_size=tier.batch_size))
    return RecipeConfig(size, ModelConfig.checked(model, "model"), optimisation, augmentation, losses)


def _new_network(inputs: RecipeInputs, tier: Tier, size: int, factor: int) -> dict[str, Any]:
    """The settings of a network that starts from scratch. `factor` is the codec's."""
    data, asked = inputs.data, inputs.request.network
    picked = NETWORK | {key: getattr(tier, key) for key in ("width", "multipliers", "blocks_per_level")}
    picked |= {"layout_width": tier.width, "patch": max(1, 4 // factor)}
    if (picked | asked)["painted"]:
        picked["label_map"] = True
    if has_fixed_camera(data):
        lengths = (_rounded(size * inputs.stats.aspect**power / factor, 1) for power in (0.5, -0.5))
        picked["scenery"] = len(CameraViews(data)), *lengths
    if not (picked | asked).get("scenery"):
        picked["styles"] = max((n for n in STYLE_COUNTS if n * PHOTOS_PER_STYLE <= len(data)), default=1)
    return picked


def _tier(inputs: RecipeInputs) -> Tier:
    """By rough rates rather than a measurement, so that one command gives one model on one machine."""
    budget, device = inputs.budget, inputs.device
    if device.type == "cpu":
        teraflops = torch.get_num_threads() * (0.2 if fastest_dtype(device) == torch.bfloat16 else 0.06)
        teraflop_a_step = 0.2
    else:
        teraflops = 40 if device.type == "cuda" else 2
        teraflop_a_step = teraflops / 10
    teraflop = min(
        teraflops * process_count() * 60 * (budget.minutes or math.inf),
        teraflop_a_step * (budget.steps or math.inf),
    )
    return [tier for tier in TIERS if 1000 * tier.petaflop <= teraflop and tier.photos <= len(inputs.data)][
        -1
    ]


def _working_side(inputs: RecipeInputs, least: int) -> int:
    """Large enough for the small objects, but no larger than the photos."""
    small = np.percentile(np.concatenate(list(inputs.stats.object_sides.values())), 5)
    wanted = max(SMALL_OBJECT_PIXELS / small, THICKNESS_PIXELS / inputs.stats.thickness, least)
    return _rounded(min(wanted, 4 * least, inputs.stats.photo_side), 32)


def _rounded(length: float, multiple: int) -> int:
    return max(1, round(length / multiple)) * multiple
