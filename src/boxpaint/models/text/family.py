"""What differs between families of text-to-image models. No torch until a model is loaded."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from boxpaint.models.config import Sampling
from boxpaint.models.interface import Grid

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from boxpaint.diffusion.denoiser import NoiseLevel
    from boxpaint.diffusion.schedules import Schedule

# An encoded caption, such as its token embeddings and its pooled embedding. Each has a batch axis.
Text = tuple["Tensor", ...]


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
