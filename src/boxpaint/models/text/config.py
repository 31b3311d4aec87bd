"""What a text-to-image model is, from its diffusers configs alone. No torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import model_validator

from boxpaint.errors import BoxpaintError
from boxpaint.models.config import UNIT_STRENGTH, Layering, Sampling, check_format_version
from boxpaint.validation import Record

DEFAULTS_FORMAT = 1
LAYERING = Layering(layered=0.5, vector="contrast", strength=UNIT_STRENGTH)


class Family(NamedTuple):
    name: str
    pipeline_class: str
    # The pipeline's name for its denoising network.
    network: str
    sampling: Sampling
    # FLUX.1 takes its guidance as an input, and has no unconditional pass.
    embeds_guidance: bool = False


SD = Family(
    "Stable Diffusion",
    "StableDiffusionPipeline",
    "unet",
    Sampling(sampler="multistep", steps=25, guidance=7.5),
)
SDXL = Family(
    "SDXL", "StableDiffusionXLPipeline", "unet", Sampling(sampler="multistep", steps=25, guidance=5)
)
SD3 = Family("SD3", "StableDiffusion3Pipeline", "transformer", Sampling(sampler="ddim", steps=28, guidance=7))
FLUX = Family("FLUX.1", "FluxPipeline", "transformer", Sampling(sampler="ddim", steps=28, guidance=3.5), True)
FAMILIES = SD, SDXL, SD3, FLUX
SCHNELL_STEPS = 4


class Defaults(Record):
    """A pipeline folder's optional `boxpaint.json`."""

    format_version: int = DEFAULTS_FORMAT
    sampling: Sampling | None = None
    layering: Layering | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, data: Any) -> Any:
        return check_format_version(data, DEFAULTS_FORMAT)


@dataclass(frozen=True)
class TextConfig:
    family: Family
    size: tuple[int, int]
    channels: int
    # Pixels a latent cell, and the multiple that each side of the canvas must be.
    factor: int
    stride: int
    sampling: Sampling
    layering: Layering
    # FLUX.1 schnell has neither an input for guidance nor an unconditional pass.
    takes_guidance: bool = True

    @property
    def vectors(self) -> tuple[str, ...]:
        return "contrast", *(("dynamic",) if self.family.network == "unet" else ()), "constant", "none"


def family_of(pipeline_class: object, name: str) -> Family:
    for family in FAMILIES:
        if family.pipeline_class == pipeline_class:
            return family
    raise BoxpaintError(
        f"{name} is a {pipeline_class}, which boxpaint cannot run. It runs the text-to-image pipelines"
        " of Stable Diffusion 1.x and 2.x, SDXL, SD3 and FLUX.1."
    )


def text_config(
    family: Family, network: Mapping[str, Any], vae: Mapping[str, Any], defaults: Defaults, name: str
) -> TextConfig:
    factor, channels = 2 ** (len(vae["block_out_channels"]) - 1), vae.get("latent_channels", 4)
    patch = 2 if family == FLUX else network.get("patch_size", 1)
    if network["in_channels"] != channels * (patch**2 if family == FLUX else 1):
        raise BoxpaintError(
            f"{name} takes a picture as well as text, as inpainting models do. Use a text-to-image model."
        )
    if network.get("time_cond_proj_dim"):
        raise BoxpaintError(f"{name} is a latent consistency model, which boxpaint cannot run.")
    cells = network.get("sample_size") or 128
    height, width = (cells, cells) if isinstance(cells, int) else cells
    sampling = family.sampling
    takes_guidance = family != FLUX or bool(network.get("guidance_embeds"))
    if not takes_guidance:
        sampling = sampling.changed(steps=SCHNELL_STEPS, guidance=1)
    return TextConfig(
        family,
        (width * factor, height * factor),
        channels,
        factor,
        factor * patch,
        defaults.sampling or sampling,
        defaults.layering or LAYERING,
        takes_guidance,
    )
