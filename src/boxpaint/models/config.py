"""The settings that a model's `config.json` stores. No torch."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from boxpaint.layout import label_key
from boxpaint.layout.types import Size
from boxpaint.networks.config import NetworkConfig
from boxpaint.validation import Record

MODEL_FORMAT = 3

Recipe = Literal["default", "paper"]
Sampler = Literal["multistep", "dpm-solver", "ddim", "ancestral"]


class Sampling(Record):
    sampler: Sampler
    # Evaluations of the denoiser. With guidance other than 1, each is two passes of the network.
    steps: int = Field(ge=1, le=1000)
    guidance: float = Field(ge=0, le=100)
    # The log-SNRs between which guidance applies; None for all of them.
    guided_range: tuple[float, float] | None = None


def paper_sampling(guidance: float) -> Sampling:
    return Sampling(sampler="dpm-solver", steps=25, guidance=guidance)


class CodecConfig(Record):
    """The network sees `(value - mean) / spread`, where a value is a pixel from -1 to 1 or a latent."""

    mean: tuple[float, ...] = (0,)
    spread: PositiveFloat = 1
    # A diffusers AutoencoderKL: a Hugging Face id, or a folder inside the model's.
    autoencoder: str | None = None
    factor: PositiveInt = 1


class ModelConfig(Record):
    format_version: int = MODEL_FORMAT
    network: NetworkConfig
    # Each label's class id, which is its row in the network's class table.
    classes: dict[str, int]
    # "clean" predicts x0 on a rectified flow, and "noise" predicts eps on DDPM's schedule.
    prediction: Literal["clean", "noise"]
    codec: CodecConfig = CodecConfig()
    # The default canvas: a typical training photo at the working scale.
    size: Size
    # The side of the training crops, in pixels. None if the model saw whole pictures squashed to `size`.
    window: PositiveInt | None = None
    # Each label's usual side in training, in pixels.
    object_sides: dict[str, PositiveFloat] = Field(default_factory=dict)
    sampling: Sampling
    # For a distilled model: the log-SNRs of its steps, which are the only ones that it knows.
    student_levels: tuple[float, ...] | None = None
    # On the straight flow, the log-SNR whose clean estimate is the finished picture.
    last_log_snr: float = Field(default=2, gt=-5.5, le=5.5)

    @model_validator(mode="after")
    def _check_against_network(self) -> Self:
        if not all(0 < row < self.network.class_rows - 1 for row in self.classes.values()):
            raise ValueError(
                f"the network has rows 1 to {self.network.class_rows - 2} for classes, and no others"
            )
        if any(side % self.stride for side in (*self.size, self.window or 0)):
            raise ValueError(f"size and window must be multiples of {self.stride} for this network")
        if self.student_levels and len(self.student_levels) != self.sampling.steps:
            raise ValueError("a student needs one of student_levels for each of its steps")
        return self

    @property
    def recipe(self) -> Recipe:
        return "default" if self.prediction == "clean" else "paper"

    @property
    def factor(self) -> int:
        return self.codec.factor

    @property
    def stride(self) -> int:
        """Each side of the network's canvas is a multiple of this many pixels."""
        return self.network.stride * self.codec.factor

    @cached_property
    def labels(self) -> dict[str, str]:
        """From a label's key to the model's spelling of it."""
        return {label_key(label): label for label in self.classes}

    def class_id(self, label: str) -> int:
        return self.classes[self.labels[label_key(label)]]
