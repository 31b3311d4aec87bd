"""What the rest of boxpaint knows about any model. No torch.

A `ModelSource` is a model that was found. Its `ModelSpec` says what it takes, so that a layout is checked
before any weights are read. Loading it gives a `Model`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from PIL import Image

from boxpaint.datasets import Sample
from boxpaint.errors import BoxpaintError
from boxpaint.layered.settings import Layering
from boxpaint.layered.stack import Condition, Content, LayerStack
from boxpaint.layered.strategies import Fits
from boxpaint.layout import Layout, label_key
from boxpaint.models.config import Sampling
from boxpaint.options import Device, Dtype

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from boxpaint.diffusion.denoiser import Denoiser, NoiseLevel
    from boxpaint.diffusion.schedules import Schedule
    from boxpaint.models.codecs import Codec

# The (width, height) of a sample, in cells: pixels, or an autoencoder's latents.
Grid = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class ModelSpec(ABC):
    # The default picture's (width, height).
    size: tuple[int, int]
    # A sample's channels, the pixels along one of its cells, and the multiple that a side in pixels must be.
    channels: int
    factor: int
    stride: int
    # The default settings, and those of `--preset paper`.
    sampling: Sampling
    layering: Layering
    paper: tuple[Sampling, Layering]
    # The vectors of vision guidance that work with it.
    vectors: tuple[str, ...]
    # Guidance is a second pass (classifier-free), an input of the network, or not possible.
    guidance: Literal["cfg", "embedded", "none"] = "cfg"
    # Whether its steps and its guidance are built in, and cannot be changed.
    distilled: bool = False

    # The id of each label that it knows. None if it takes any label.
    classes: Mapping[str, int] | None = None
    # Whether it reads prompts, negative prompts and backgrounds.
    reads_text: bool = False
    # What the network takes in one pass: how many objects (None is any number), and whether their masks.
    max_objects: int | None = None
    takes_masks: bool = False
    # Whether every object is drawn in a layer of its own, which then covers what lies behind it.
    layer_per_object: bool = False
    # The side of its training crops in pixels. None if it learned from whole pictures.
    window: int | None = None
    # Each label's usual side in training, in pixels, where that is known.
    object_sides: Mapping[str, float] = field(default_factory=dict)
    # How many styles or camera views it has.
    views: int = 1
    # Whether a safety checker may black out its pictures.
    may_block: bool = False

    @abstractmethod
    def working_size(self, layout: Layout) -> tuple[int, int]:
        """The size in pixels at which the network draws the layout. The picture is resized afterwards."""

    @abstractmethod
    def layers(self, layout: Layout, grid: Grid, layering: Layering, fits: Fits) -> LayerStack:
        """The layout as layers that the network can take."""

    @abstractmethod
    def check(self, layout: Layout, source: object, whole: bool) -> None:
        """Refuses a layout that the model cannot draw. `whole` means in one pass, without layers."""

    def uses_cfg(self, guidance: float) -> bool:
        return self.guidance == "cfg" and guidance != 1

    def min_box_area(self, layout: Layout) -> float:
        """The smallest box that is accepted in this layout, as a share of the picture."""
        return 0

    @property
    def follows_masks(self) -> bool:
        """Whether objects take the shapes of their masks at no extra cost."""
        return self.takes_masks or self.layer_per_object

    def knows(self, label: str) -> bool:
        return self.classes is None or label_key(label) in self._spellings

    def usual_side(self, label: str) -> float:
        """0 if it is not known."""
        return self.object_sides.get(self._spellings.get(label_key(label), label), 0)

    def grid(self, size: tuple[int, int]) -> Grid:
        return size[0] // self.factor, size[1] // self.factor

    def on_stride(self, width: float, height: float) -> tuple[int, int]:
        """The nearest size that the network takes."""
        across, down = (max(1, round(length / self.stride)) * self.stride for length in (width, height))
        return across, down

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {label_key(label): label for label in self.classes or ()}


class Model(ABC):
    """A loaded model. The methods with a body are optional."""

    spec: ModelSpec
    codec: "Codec"
    dtype: "torch.dtype"
    # The pixels in a default batch on a GPU.
    gpu_batch_pixels = 8 * 256**2

    @property
    def device(self) -> "torch.device":
        return self.codec.device

    @abstractmethod
    def schedule(self, sampler: str, grid: Grid) -> "Schedule":
        """The noise levels at which to sample."""

    @abstractmethod
    def denoiser(self, conditions: Sequence[Condition], grid: Grid, guidance: float = 1) -> "Denoiser":
        """For a batch with one sample per condition. `guidance` is for networks that take it as an input."""

    def prepare(self, contents: Iterable[Content]) -> None:  # noqa: B027
        """Is called before a batch with all that it will ask for, so that it can be encoded in one go."""

    def overflow(self, caption: str) -> str | None:
        """Why the text encoder cannot read all of the caption, or None if it can."""
        return None

    def postprocess(self, pixels: np.ndarray) -> tuple[np.ndarray, list[bool]]:
        """The finished pictures, and for each whether a safety checker blacked it out."""
        return pixels, [False] * len(pixels)

    def nearest_view(self, picture: Image.Image) -> int:
        """The style or the camera view that is most like the picture."""
        return 0

    def views_of(self, photos: Sequence[Sample]) -> list[int | None]:
        """The camera view in which each photo's layout must be drawn. None lets the seed choose."""
        return [None] * len(photos)

    def attention(self, x: "Tensor", level: "NoiseLevel", content: Content, phrase: str) -> "Tensor":
        """(height, width): the cross-attention to a phrase. The dynamic vector needs it."""
        raise NotImplementedError

    def predict(self, x: "Tensor", time: float, layout: Layout | None) -> "Tensor":
        """The network's raw output for a layout."""
        raise BoxpaintError("This model's network takes no layout, so `predict` cannot run it.")


class ModelSource(ABC):
    # It holds no local path, because pictures record it.
    name: str
    spec: ModelSpec
    # The spec without the defaults of a `boxpaint.json`, for jobs from before that file was read.
    stored_spec: ModelSpec | None = None

    @abstractmethod
    def load(self, device: Device, dtype: Dtype) -> tuple[Model, str]:
        """The model and its hash."""

    @abstractmethod
    def summary(self) -> tuple[dict[str, Any], dict[str, str]]:
        """What `inspect` shows: as JSON, and as rows of text."""
