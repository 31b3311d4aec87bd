"""What to draw: layouts and settings, checked before any network is loaded. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from boxpaint.errors import BoxpaintError
from boxpaint.layout import Layout
from boxpaint.layout.types import Size
from boxpaint.models.config import ModelConfig, Sampling, paper_sampling
from boxpaint.seeding import MAX_SEED
from boxpaint.validation import Record

FAST_STEPS, FAST_PAPER_STEPS = 8, 12


class Options(Record):
    """The options of `generate`. None takes the model's default."""

    n: PositiveInt = 1
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    size: Size | None = None
    preset: Literal["paper", "fast"] | None = None
    sampler: str | None = None
    steps: int | None = None
    guidance: float | None = None
    only: int | None = Field(default=None, ge=0)

    def sampling(self, config: ModelConfig) -> Sampling:
        base = config.sampling
        if self.preset == "paper":
            base = paper_sampling(base.guidance)
        elif self.preset == "fast" and config.recipe == "paper":
            base = base.changed(sampler="multistep", steps=FAST_PAPER_STEPS)
        elif self.preset == "fast":
            base = base.changed(steps=FAST_STEPS, guidance=1)
        given = self.model_dump(include={"sampler", "steps", "guidance"}, exclude_none=True)
        return Sampling.checked(dict(base) | given, "options")


class Picture(NamedTuple):
    """One picture of a job. Its noise depends on the seed and its number alone."""

    number: int
    # Its `size` is the picture's.
    layout: Layout


@dataclass(frozen=True)
class Order:
    """`n` pictures of each layout, numbered layout by layout."""

    layouts: Sequence[Layout]
    options: Options
    config: ModelConfig

    def __post_init__(self) -> None:
        self.options.sampling(self.config)
        if not self.layouts:
            raise BoxpaintError("There are no layouts to draw.")
        count = len(self.layouts) * self.options.n
        if (self.options.only or 0) >= count:
            raise BoxpaintError(
                f"only: this job's pictures are numbered 0 to {count - 1}, not {self.options.only}."
            )

    @property
    def sampling(self) -> Sampling:
        return self.options.sampling(self.config)

    @property
    def numbers(self) -> range:
        only = self.options.only
        return range(len(self.layouts) * self.options.n) if only is None else range(only, only + 1)

    def picture(self, number: int) -> Picture:
        layout = self.layouts[number // self.options.n]
        size = self.options.size or layout.size or self.config.size
        return Picture(number, layout.model_copy(update={"size": size}))

    def labels(self, number: int) -> Layout:
        """What the picture shows: without outlines, if the model does not follow them."""
        layout = self.picture(number).layout
        if self.config.network.masks:
            return layout
        boxes = tuple(item.model_copy(update={"polygon": None, "mask": None}) for item in layout.objects)
        return layout.model_copy(update={"objects": boxes})

    def settings(self) -> dict[str, Any]:
        return {"seed": self.options.seed, **self.sampling.model_dump(mode="json")}
