"""What a model folder says about itself. No torch, so that a layout is checked against it at once."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.layout import Layout, label_key
from boxpaint.layout.types import Size, name_object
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


class Layering(Record):
    """How layered rendering runs."""

    # The share of the steps, from the noisy end.
    layered: float = Field(ge=0, le=1)
    vector: Literal["contrast", "dynamic", "constant", "none"]
    strength: float = Field(ge=0, le=100)
    overlap: Literal["front", "average"] = "front"
    # LRDiff's method, without the changes that docs/layered.md lists.
    as_published: bool = False

    def with_vector(self, vector: str | None) -> Self:
        """The dynamic vector is a mean of noise, far smaller than the others, so it has its own strength."""
        strength = DYNAMIC_STRENGTH if vector == "dynamic" else UNIT_STRENGTH
        return self.checked(dict(self) | {"vector": vector, "strength": strength}, "options")


UNIT_STRENGTH, DYNAMIC_STRENGTH = 0.45, 1
LRDIFF = Layering(
    layered=0.3,
    vector="dynamic",
    strength=DYNAMIC_STRENGTH,
    overlap="average",
    as_published=True,
)


class CodecConfig(Record):
    """The network sees `(value - mean) / spread`, of pixels from -1 to 1 or of an autoencoder's latents."""

    mean: tuple[float, ...] = (0,)
    spread: PositiveFloat = 1
    # A diffusers AutoencoderKL: a Hugging Face id, or a folder inside the model's.
    autoencoder: str | None = None
    factor: PositiveInt = 1


class ModelConfig(Record):
    format_version: int = MODEL_FORMAT
    network: NetworkConfig
    # Each label's row in the network's class table.
    classes: dict[str, int]
    # "clean" runs on the straight flow, and "noise" on DDPM's schedule.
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

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, data: Any) -> Any:
        return check_format_version(data, MODEL_FORMAT)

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
    def channels(self) -> int:
        return self.network.channels

    @property
    def factor(self) -> int:
        return self.codec.factor

    @property
    def vectors(self) -> tuple[str, ...]:
        return "contrast", "constant", "none"

    @property
    def layering(self) -> Layering:
        """For layouts that the network cannot take whole. It knows boxes, so it needs no vision guidance."""
        return Layering(layered=1, vector="none", strength=0)

    @property
    def stride(self) -> int:
        """In pixels: each side of the network's canvas is a multiple of this."""
        return self.network.stride * self.codec.factor

    @cached_property
    def labels(self) -> dict[str, str]:
        """From a label's key to the model's spelling of it."""
        return {label_key(label): label for label in self.classes}

    def row(self, label: str) -> int:
        return self.classes[self.labels[label_key(label)]]

    def check(self, layout: Layout, source: object, whole: bool) -> None:
        """Refuses a layout, which came from `source`, that the model cannot draw: `whole`, or in layers."""
        for index, item in enumerate(layout.objects):
            if label_key(item.label) not in self.labels:
                problem = f"the model has no such label. {suggest(item.label, self.classes)}"
                raise BoxpaintError(f"{source}: {name_object(index, item.label)}: {problem}")
        most = self.network.max_objects
        if whole and most is not None and len(layout.objects) > most:
            raise BoxpaintError(
                f"{source}: {len(layout.objects)} objects, but this model takes at most {most} in one pass."
                " Remove some, or draw it with layered steps."
            )


def check_format_version(data: Any, known: int) -> Any:
    """Runs before all other checks, whose complaints about a newer format would mislead."""
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > known:
        raise ValueError(
            f"format version {version} is newer than this boxpaint reads ({known}). Upgrade boxpaint"
        )
    # Each version so far only added keys that have defaults.
    return data | {"format_version": known} if isinstance(version, int) else data
