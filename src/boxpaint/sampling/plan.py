"""What to draw: layouts and settings, checked before any network is loaded. No torch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.layout import Layout
from boxpaint.layout.depth import area, raised
from boxpaint.layout.types import Size, Text, name_object
from boxpaint.models.config import LRDIFF, Layering, ModelConfig, Sampling, paper_sampling
from boxpaint.models.text.config import TextConfig
from boxpaint.sampling.canvas import working_size
from boxpaint.sampling.visibility import Labels, Reason, describe, hidden_objects, is_too_small
from boxpaint.seeding import MAX_SEED, Purpose, stream
from boxpaint.validation import Record

AnyConfig = ModelConfig | TextConfig
FEWEST_FAST_STEPS, LRDIFF_STEPS = 6, 50


class Options(Record):
    """The options of `generate`. None takes the model's default."""

    n: PositiveInt = 1
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    size: Size | None = None
    preset: Literal["paper", "fast"] | None = None
    sampler: str | None = None
    steps: int | None = None
    guidance: float | None = None
    negative: Text | None = None
    layered: float | None = None
    vector: str | None = None
    strength: float | None = None
    overlap: str | None = None
    save_layers: bool = False
    only: int | None = Field(default=None, ge=0)

    def sampling(self, config: AnyConfig) -> Sampling:
        base = config.sampling
        if self.preset == "paper" and isinstance(config, TextConfig):
            base = Sampling(sampler="ddim", steps=LRDIFF_STEPS, guidance=base.guidance)
        elif self.preset == "paper":
            base = paper_sampling(base.guidance)
        elif self.preset == "fast":
            sampler = "multistep" if base.sampler == "dpm-solver" else base.sampler
            base = base.changed(
                sampler=sampler, steps=min(base.steps, max(FEWEST_FAST_STEPS, base.steps // 2))
            )
        sampling = Sampling.checked(dict(base) | self._given(Sampling), "options")
        if isinstance(config, ModelConfig) and config.student_levels and sampling != config.sampling:
            raise BoxpaintError(
                f"This model is distilled: its {config.sampling.steps} steps and its guidance are built in."
                " Leave out --steps, --sampler, --guidance and --preset, or use its teacher."
            )
        return sampling

    def layering(self, config: AnyConfig) -> Layering:
        base = LRDIFF if self.preset == "paper" and isinstance(config, TextConfig) else config.layering
        if self.vector not in (None, base.vector):
            base = base.with_vector(self.vector)
        return Layering.checked(dict(base) | self._given(Layering), "options")

    def _given(self, record: type[Record]) -> dict[str, Any]:
        return self.model_dump(include=set(record.model_fields), exclude_none=True)


class Picture(NamedTuple):
    """One picture of a job. Its noise depends on the seed and its number alone."""

    number: int
    # Its `size` is the picture's.
    layout: Layout


@dataclass(frozen=True)
class GenerationPlan:
    """`n` pictures of each layout, numbered layout by layout."""

    layouts: Sequence[Layout]
    options: Options
    config: AnyConfig
    # From a picture's number to the camera view of the photo that its layout came from, if there is one.
    source_view: Callable[[int], int | None] = lambda number: None

    def __post_init__(self) -> None:
        self.settings()
        if (vector := self.layering.vector) not in self.config.vectors:
            raise BoxpaintError(
                f"The {vector} vector, which LRDiff's preset uses, reads the text attention of a UNet,"
                f" and this model has none. Give --vector. {suggest('', self.config.vectors)}"
            )
        if self.options.negative and isinstance(self.config, ModelConfig):
            raise BoxpaintError(
                "--negative is for text-to-image models, and this one reads labels. Leave it out."
            )
        if not self.layouts:
            raise BoxpaintError("There are no layouts to draw.")
        count = len(self.layouts) * self.options.n
        if (self.options.only or 0) >= count:
            raise BoxpaintError(
                f"only: this job's pictures are numbered 0 to {count - 1}, not {self.options.only}."
            )

    @cached_property
    def sampling(self) -> Sampling:
        return self.options.sampling(self.config)

    @cached_property
    def layering(self) -> Layering:
        return self.options.layering(self.config)

    @property
    def numbers(self) -> range:
        only = self.options.only
        return range(len(self.layouts) * self.options.n) if only is None else range(only, only + 1)

    def check(self, layout: Layout, source: object) -> None:
        """Refuses a layout, which came from `source`, if some of it would go unheeded."""
        if isinstance(self.config, ModelConfig):
            self.config.check(layout, source, whole=not self.layering.layered)
        elif self.config.family.embeds_guidance and (self.options.negative or layout.negative_prompt):
            raise BoxpaintError(
                f"{source}: {self.config.family.name} takes no negative prompt. Leave it out."
            )
        least_area = self.least_area(layout)
        in_front = raised(layout.objects)
        # Turning vision guidance off by an option is meant to override the layout.
        unsteered = self.layering.vector == "none" and self.options.vector is None
        for index, item in enumerate(layout.objects):
            if in_front[index] and not self.layering.layered:
                problem = 'its "z" acts through layers. Leave out --layered 0, or the "z".'
            elif unsteered and (item.color or item.strength):
                key = "color" if item.color else "strength"
                problem = (
                    f'"{key}" is for vision guidance, which this model has off. Remove it, or give --vector.'
                )
            elif self.layering.vector == "constant" and not item.color:
                problem = 'the constant vector needs a "color". Add one.'
            elif area(item.box) < least_area:
                problem = (
                    "the box is smaller than one latent cell, so it cannot be drawn. Enlarge or remove it."
                )
            else:
                continue
            raise BoxpaintError(f"{source}: {name_object(index, item.label)}: {problem}")

    def least_area(self, layout: Layout) -> float:
        """Of a box that the model can draw: a text-to-image model needs one latent cell."""
        if isinstance(self.config, ModelConfig):
            return 0
        return 0.999 * self.config.factor**2 / math.prod(working_size(self.with_options(layout), self.config))

    def picture(self, number: int) -> Picture:
        return Picture(number, self.with_options(self.layouts[number // self.options.n]))

    def view(self, number: int) -> int:
        """Which of a fixed camera's views the picture shows: its source photo's, else one by the seed."""
        if (view := self.source_view(number)) is not None:
            return view
        views = self.config.network.views if isinstance(self.config, ModelConfig) else 1
        return int(stream(self.options.seed, Purpose.VIEW, number).integers(views)) if views > 1 else 0

    def with_options(self, layout: Layout) -> Layout:
        size = self.options.size or layout.size or self.config.size
        negative = layout.negative_prompt if self.options.negative is None else self.options.negative
        return layout.model_copy(update={"size": size, "negative_prompt": negative})

    def labels(self, number: int) -> Layout:
        return self.shown(self.picture(number).layout).layout

    def shown(self, layout: Layout, working: tuple[int, int] | None = None) -> Labels:
        """What the picture of a layout with a size shows. It has no outlines if nothing follows them."""
        assert layout.size is not None
        working = working or working_size(layout, self.config)
        reasons: dict[int, Reason] = {
            index: "small"
            for index, item in enumerate(layout.objects)
            if is_too_small(item, layout.size, working, self.config)
        }
        reasons |= dict.fromkeys(hidden_objects(layout, self.config, self.layering), "hidden")
        native = isinstance(self.config, ModelConfig) and self.config.network.masks
        return Labels.without(
            layout if native or self.layering.layered else layout.without_outlines(), reasons
        )

    def notes(self) -> list[str]:
        """For the user: the objects of all the pictures that get no label."""
        return describe(one for n in self.numbers for one in self.shown(self.picture(n).layout).unlabelled)

    def settings(self) -> dict[str, Any]:
        return {
            "seed": self.options.seed,
            **self.sampling.model_dump(mode="json"),
            **self.layering.model_dump(),
        }
