"""From a request, the data, the device and the time to a run's frozen settings."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from boxpaint.datasets import Dataset
from boxpaint.devices import fastest_dtype
from boxpaint.errors import BoxpaintError, suggest
from boxpaint.launch import process_count
from boxpaint.layout import label_key
from boxpaint.models.codecs import Codec, load_autoencoder
from boxpaint.models.config import CodecConfig, ModelConfig, Sampling, paper_sampling
from boxpaint.models.folder import AUTOENCODER_FOLDER, ModelSource
from boxpaint.models.published import LATENT_AUTOENCODER, PUBLISHED, Published
from boxpaint.networks.config import NetworkConfig
from boxpaint.training.optimisation import Budget, Optimisation
from boxpaint.training.settings import Augmentation, Request, RunSettings
from boxpaint.training.survey import Survey, data_digest, spread_over, survey

# All but the smallest twentieth of objects get at least this many pixels a side.
SMALL_OBJECT_PIXELS = 10
DEFAULT_MINUTES = 30
DEFAULT_SAMPLING = Sampling(sampler="multistep", steps=12, guidance=1.5)
PAPER_OPTIMISATION = Optimisation(
    optimizer="adamw",
    weight_decay=0,
    warmup_steps=0,
    decay_share=0,
    gradient_clip=None,
    ema=0.9999,
    ema_warmup=False,
)


class Tier(NamedTuple):
    """A size of the default recipe's network, and the least that is worth training it with."""

    petaflop: float
    photos: int
    batch_size: int
    network: dict[str, Any]


TIERS = (
    Tier(0, 0, 16, {"width": 64, "multipliers": (1, 1, 2), "blocks_per_level": 1, "layout_width": 64}),
    Tier(1, 0, 32, {"width": 64, "multipliers": (1, 2, 3), "blocks_per_level": 1, "layout_width": 64}),
    Tier(50, 500, 64, {"width": 128, "multipliers": (1, 2, 3), "blocks_per_level": 2, "layout_width": 128}),
    Tier(
        2000,
        20_000,
        128,
        {"width": 256, "multipliers": (1, 2, 3), "blocks_per_level": 2, "layout_width": 256},
    ),
)
DEFAULT_NETWORK = {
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


def default_budget(request: Request, frozen: RunSettings | None) -> Budget:
    """The paper's own length for a preset of its Table 4."""
    published = PUBLISHED.get(request.preset or (frozen and frozen.preset) or "")
    return Budget(steps=published.steps) if published and published.steps else Budget(minutes=DEFAULT_MINUTES)


def plan(
    request: Request, data: Dataset, init: ModelSource | None, budget: Budget, device: torch.device
) -> RunSettings:
    facts = survey(data)
    if not facts.object_sides:
        raise BoxpaintError("The training photos have no objects. Check the labels with `boxpaint inspect`.")
    recipe = _recipe(request, init)
    preset = _preset(request) if recipe == "paper" else None
    autoencoder = request.autoencoder or (
        LATENT_AUTOENCODER if preset and preset.latent and not init else None
    )
    tier = _tier(budget, device, len(data))
    if init:
        size = request.size or round(math.sqrt(math.prod(init.config.size)))
        codec, network = init.config.codec, dict(init.config.network)
    else:
        size = request.size or (preset.size if preset else _working_side(facts, 256 if autoencoder else 128))
        codec, channels = _codec(autoencoder, data, size, device, standardise=not preset)
        if preset:
            network = dict(preset.network)
        else:
            network = (
                DEFAULT_NETWORK
                | tier.network
                | {"patch": max(1, 4 // codec.factor), "masks": facts.has_outlines}
            )
        network["channels"] = channels
    classes = {label: row for row, label in enumerate(data.classes, 1)}
    shape = NetworkConfig.checked(network | request.network | {"class_rows": len(classes) + 2}, "network")
    stride = shape.stride * codec.factor

    model: dict[str, Any] = {"network": shape, "classes": classes, "codec": codec}
    if preset:
        optimisation = PAPER_OPTIMISATION.changed(
            batch_size=preset.batch_size, learning_rate=preset.learning_rate
        )
        augmentation = Augmentation(unconditional=0.2)
        model |= {"prediction": "noise", "size": (size, size), "sampling": paper_sampling(preset.guidance)}
    else:
        optimisation = Optimisation(batch_size=tier.batch_size)
        augmentation = Augmentation()
        widest = (128 if tier.petaflop < TIERS[2].petaflop else 256) * (2 if codec.autoencoder else 1)
        model |= {"prediction": "clean", "sampling": DEFAULT_SAMPLING}
        model |= {"window": request.window or _rounded(min(size, widest), stride)}
        model |= {
            "size": (_rounded(size * facts.aspect**0.5, stride), _rounded(size / facts.aspect**0.5, stride))
        }
    optimisation = Optimisation.checked(dict(optimisation) | request.optimisation, "optimisation")
    augmentation = Augmentation.checked(dict(augmentation) | request.augmentation, "augmentation")
    if not preset:
        if shape.slots is not None or shape.learned_variance:
            raise BoxpaintError(
                "network: slots and learned_variance belong to --recipe paper. Leave them out."
            )
        usual = size * math.sqrt(augmentation.max_zoom)
        sides = ((label, facts.object_sides.get(label_key(label))) for label in classes)
        model["object_sides"] = {label: round(usual * float(np.median(s)), 2) for label, s in sides if s}
    return RunSettings(
        recipe="paper" if preset else "default",
        preset=request.preset,
        size=size,
        autoencoder=init.config.codec.autoencoder if init else autoencoder,
        init=init.digest() if init else None,
        model=ModelConfig.checked(model, "model"),
        optimisation=optimisation,
        augmentation=augmentation,
        photos=len(data),
        data_digest=data_digest(data),
    )


def _recipe(request: Request, init: ModelSource | None) -> str:
    asked = request.recipe or ("paper" if request.preset else None)
    if request.preset and asked != "paper":
        raise BoxpaintError(
            "A preset is one of the paper's configurations. Leave out --recipe, or the preset."
        )
    if init is None:
        return asked or "default"
    inherited = "paper" if init.config.prediction == "noise" else "default"
    if asked not in (None, inherited):
        raise BoxpaintError(
            f"{init.name} has the {inherited} recipe, which fine-tuning keeps. Leave out --recipe."
        )
    if request.autoencoder not in (None, init.config.codec.autoencoder):
        raise BoxpaintError(f"Fine-tuning keeps the codec of {init.name}. Leave out --autoencoder.")
    return inherited


def _preset(request: Request) -> Published:
    name = request.preset
    if name is None:
        name = "coco-256-small" if (request.size or 0) > 128 else "coco-128-small"
        name = "coco-256-latent" if request.autoencoder else name
    if name not in PUBLISHED:
        raise BoxpaintError(f"Unknown preset {name!r}. {suggest(name, PUBLISHED)}")
    return PUBLISHED[name]


def _tier(budget: Budget, device: torch.device, photos: int) -> Tier:
    """By rough rates rather than a measurement, so that one command gives one model on one machine."""
    if device.type == "cpu":
        teraflops = torch.get_num_threads() * (0.2 if fastest_dtype(device) == torch.bfloat16 else 0.06)
    else:
        teraflops = 40 if device.type == "cuda" else 2
    allowances = []
    if budget.minutes:
        allowances.append(teraflops * process_count() * budget.minutes * 60 / 1000)
    if budget.steps:
        # A step is taken to last half a second on a small CPU, and a tenth of one on an accelerator.
        allowances.append(budget.steps * (0.2 if device.type == "cpu" else teraflops / 10) / 1000)
    return [tier for tier in TIERS if tier.petaflop <= min(allowances) and tier.photos <= photos][-1]


def _working_side(facts: Survey, least: int) -> int:
    """Large enough for the small objects, but no larger than the photos."""
    small = np.percentile(np.concatenate(list(facts.object_sides.values())), 5)
    return _rounded(min(max(SMALL_OBJECT_PIXELS / small, least), 4 * least, facts.photo_side), 32)


def _codec(
    autoencoder: str | None, data: Dataset, size: int, device: torch.device, standardise: bool
) -> tuple[CodecConfig, int]:
    """The codec, and the channels of its samples."""
    codec, channels = CodecConfig(), 3
    if autoencoder:
        stated = load_autoencoder(autoencoder).config
        codec = CodecConfig(
            autoencoder=autoencoder,
            factor=2 ** (len(stated.block_out_channels) - 1),
            mean=(stated.shift_factor or 0,),
            spread=1 / stated.scaling_factor,
        )
        channels = stated.latent_channels
    if standardise:
        side = _rounded(min(size, 256), codec.factor)
        photos = [sample.open_image((side, side)) for sample in spread_over(data, 16 if autoencoder else 256)]
        raw = Codec(codec.changed(mean=(0,), spread=1), device)
        values = raw.encode(np.stack([np.asarray(photo.resize((side, side))) for photo in photos]))
        variance, mean = torch.var_mean(values, dim=(0, 2, 3))
        spread = max(0.01, round(variance.mean().sqrt().item(), 3))
        codec = codec.changed(mean=[round(value, 3) for value in mean.tolist()], spread=spread)
    if autoencoder and Path(autoencoder).is_dir():
        codec = codec.changed(autoencoder=AUTOENCODER_FOLDER)
    return codec, channels


def _rounded(length: float, multiple: int) -> int:
    return max(1, round(length / multiple)) * multiple
