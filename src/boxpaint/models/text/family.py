"""What differs between families of text-to-image models, and the spec of such a model. No torch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from boxpaint.errors import BoxpaintError
from boxpaint.layered.settings import LAYERING, LRDIFF, Layering
from boxpaint.layered.stack import LayerStack
from boxpaint.layered.strategies import Fits, caption_stack
from boxpaint.layout import Layout
from boxpaint.models.config import Sampling
from boxpaint.models.files import Defaults
from boxpaint.models.interface import Grid, ModelSpec

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from boxpaint.diffusion.denoiser import NoiseLevel
    from boxpaint.diffusion.schedules import Schedule

# An encoded caption, such as its token embeddings and its pooled embedding. Each has a batch axis.
Text = tuple["Tensor", ...]
# The model draws between these multiples of its own size, and no side is longer than the last multiple.
SMALLEST, LARGEST, LONGEST = 0.75, 1.25, 2.5
LRDIFF_STEPS = 50


class Family(ABC):
    """`pipeline` is the diffusers pipeline, and `network` the config of its denoising network.

    The defaults suit a transformer that predicts the velocity of a rectified flow.
    """

    name: str
    pipeline_class: str
    # The default settings.
    sampling: Sampling
    # The pipeline's name for the denoising network, and that network's precision on a GPU.
    component = "transformer"
    half_dtype = "bfloat16"
    # Any of these tensors marks a single file as this family's.
    single_file_keys: tuple[str, ...] = ()
    # Whether a single file holds the text encoders and the autoencoder too.
    single_file_is_whole = False
    # Whether the network has a UNet's cross-attention layers, which the dynamic vector reads.
    has_cross_attention = False
    # The side of the squares of latent cells that the pipeline packs into one token.
    packing = 1

    @abstractmethod
    def tokenizers(self, pipeline: Any) -> list[tuple[Any, int]]:
        """The tokenizers that must take a whole caption, each with its limit."""

    @abstractmethod
    def encode(self, pipeline: Any, caption: str | None, device: "torch.device") -> Text:
        """None is the unconditional caption."""

    @abstractmethod
    def run(self, pipeline: Any, x: "Tensor", time: "Tensor", text: Text, guidance: float) -> "Tensor":
        """The network's output, shaped like x: (batch, channels, height, width). Time runs from 0 to 1000."""

    def x0(self, pipeline: Any, x: "Tensor", output: "Tensor", level: "NoiseLevel") -> "Tensor":
        """The clean sample that the network's output stands for."""
        return x - level.sigma * output

    def schedule(self, pipeline: Any, sampler: str, grid: Grid) -> "Schedule":
        from boxpaint.models.text.schedules import ShiftedFlow

        return ShiftedFlow(pipeline.scheduler, grid, evenly=False)

    def latent_scaling(self, vae: Any) -> tuple[tuple[float, ...], float]:
        """The mean and the std by which the autoencoder's latents are normalised."""
        return (vae.config.get("shift_factor") or 0,), 1 / vae.config.scaling_factor

    def guidance(self, network: Mapping[str, Any]) -> Literal["cfg", "embedded", "none"]:
        return "cfg"

    def default_sampling(self, network: Mapping[str, Any]) -> Sampling:
        return self.sampling

    def tune_for_cpu(self, pipeline: Any) -> None:  # noqa: B027
        """May change a pipeline that boxpaint loaded, so that it runs faster on a CPU."""


def clip_tokenizers(pipeline: Any) -> list[tuple[Any, int]]:
    tokenizers = pipeline.tokenizer, getattr(pipeline, "tokenizer_2", None)
    return [(tokenizer, tokenizer.model_max_length) for tokenizer in tokenizers if tokenizer is not None]


@dataclass(frozen=True, kw_only=True)
class TextSpec(ModelSpec):
    family: Family

    @classmethod
    def of(
        cls, family: Family, network: Mapping[str, Any], vae: Mapping[str, Any], defaults: Defaults, name: str
    ) -> "TextSpec":
        factor, channels = 2 ** (len(vae["block_out_channels"]) - 1), vae.get("latent_channels", 4)
        if network["in_channels"] != channels * family.packing**2:
            raise BoxpaintError(
                f"{name} takes a picture as well as text, as inpainting models do. Use a text-to-image model."
            )
        if network.get("time_cond_proj_dim"):
            raise BoxpaintError(f"{name} is a latent consistency model, which boxpaint cannot run.")
        cells = network.get("sample_size") or 128
        height, width = (cells, cells) if isinstance(cells, int) else cells
        sampling = defaults.sampling or family.default_sampling(network)
        return cls(
            family=family,
            size=(width * factor, height * factor),
            channels=channels,
            factor=factor,
            stride=factor * max(family.packing, network.get("patch_size", 1)),
            sampling=sampling,
            layering=defaults.layering or LAYERING,
            paper=(Sampling(sampler="ddim", steps=LRDIFF_STEPS, guidance=sampling.guidance), LRDIFF),
            vectors=("contrast", *["dynamic"] * family.has_cross_attention, "constant", "none"),
            guidance=family.guidance(network),
            reads_text=True,
            layer_per_object=True,
            may_block=True,
        )

    def working_size(self, layout: Layout) -> tuple[int, int]:
        size, own_side = layout.size or self.size, math.sqrt(math.prod(self.size))
        ratio = math.sqrt(math.prod(size)) / own_side
        scale = min(max(ratio, SMALLEST), LARGEST) / ratio
        return self.on_stride(*(min(length * scale, LONGEST * own_side) for length in size))

    def layers(self, layout: Layout, grid: Grid, layering: Layering, fits: Fits) -> LayerStack:
        return caption_stack(layout, grid, layering, fits)

    def check(self, layout: Layout, source: object, whole: bool) -> None:
        if layout.negative_prompt and self.guidance != "cfg":
            raise BoxpaintError(f"{source}: {self.family.name} takes no negative prompt. Leave it out.")

    def uses_cfg(self, guidance: float) -> bool:
        """As in diffusers, where users write 0 to turn it off."""
        return self.guidance == "cfg" and guidance > 1

    def min_box_area(self, layout: Layout) -> float:
        """One latent cell."""
        return 0.999 * self.factor**2 / math.prod(self.working_size(layout))
