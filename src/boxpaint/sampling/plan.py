"""What to draw: layouts and settings, checked before any network is loaded. No torch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.keywords import select
from boxpaint.layered.settings import Layering
from boxpaint.layout import Box, Layout
from boxpaint.layout.depth import area, raised
from boxpaint.layout.regions import WHOLE
from boxpaint.layout.types import name_object
from boxpaint.models.config import Sampling
from boxpaint.models.interface import ModelSpec
from boxpaint.options import GenerateOptions
from boxpaint.sampling.visibility import Labels, Reason, describe, hidden_objects, is_too_small
from boxpaint.seeding import Purpose, stream

FEWEST_FAST_STEPS = 6
# This many pictures at a time are sorted into batches of one working size.
RUN_LENGTH = 32


class Picture(NamedTuple):
    """One picture to draw. Its noise depends on the seed and its number alone."""

    number: int
    # Its `size` is the picture's.
    layout: Layout
    # Its style or camera view, and the part of it that the layout describes.
    view: int = 0
    crop: Box = WHOLE


class GenerationPlan:
    """`n` pictures of each layout, numbered layout by layout."""

    def __init__(self, layouts: Sequence[Layout], options: Mapping[str, Any], spec: ModelSpec) -> None:
        """`options` have passed `keywords.checked`. Those that are not `GenerateOptions` are ignored."""
        self.layouts, self.options, self.spec = layouts, select(GenerateOptions, options), spec
        size, negative = self.options["size"], self.options["negative"]
        valid = Layout.checked({"size": size, "negative_prompt": negative, "objects": []}, "options")
        self.options["size"], self.options["negative"] = valid.size, valid.negative_prompt
        (sampling, layering), vector = self.preset, self.options["vector"]
        self.sampling = sampling.with_options(self.options)
        layering = layering if vector in (None, layering.vector) else layering.with_vector(vector)
        self.layering = layering.with_options(self.options)
        # From a picture's number to the camera view of the photo that its layout came from, if there is one.
        self.source_view: Callable[[int], int | None] = lambda number: None
        if spec.distilled and self.sampling != spec.sampling:
            raise BoxpaintError(
                f"This model is distilled: its {spec.sampling.steps} steps and its guidance are built in."
                " Leave out --steps, --sampler, --guidance and --preset, or use its teacher."
            )
        if self.layering.vector not in spec.vectors:
            raise BoxpaintError(
                f"The {self.layering.vector} vector, which LRDiff's preset uses, reads the text attention"
                f" of a UNet, and this model has none. Give --vector. {suggest('', spec.vectors)}"
            )
        if negative and not spec.reads_text:
            raise BoxpaintError(
                "--negative is for text-to-image models, and this one reads labels. Leave it out."
            )
        if not layouts:
            raise BoxpaintError("There are no layouts to draw.")
        count, only = len(layouts) * self.options["n"], self.options["only"]
        if (only or 0) >= count:
            raise BoxpaintError(f"only: this job's pictures are numbered 0 to {count - 1}, not {only}.")
        self.numbers = range(count) if only is None else range(only, only + 1)

    @property
    def preset(self) -> tuple[Sampling, Layering]:
        """The settings that the single options then change."""
        sampling = self.spec.sampling
        if self.options["preset"] == "fast":
            sampler = "multistep" if sampling.sampler == "dpm-solver" else sampling.sampler
            steps = min(sampling.steps, max(FEWEST_FAST_STEPS, sampling.steps // 2))
            sampling = sampling.changed(sampler=sampler, steps=steps)
        return self.spec.paper if self.options["preset"] == "paper" else (sampling, self.spec.layering)

    def check(self, layout: Layout, source: object) -> None:
        """Refuses a layout if any part of it would be ignored. `source` names it in the error."""
        layout = self.with_options(layout)
        self.spec.check(layout, source, whole=not self.layering.layered)
        least_area, in_front = self.spec.min_box_area(layout), raised(layout.objects)
        # `--vector none` is meant to override the layout, so it raises no error.
        unsteered = self.layering.vector == "none" and self.options["vector"] is None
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

    def picture(self, number: int) -> Picture:
        return Picture(number, self._layout(number), self.view(number))

    def view(self, number: int) -> int:
        """The picture's style or camera view: that of its source photo, or else one that the seed picks."""
        if (view := self.source_view(number)) is not None:
            return view
        views = self.spec.views
        return int(stream(self.options["seed"], Purpose.VIEW, number).integers(views)) if views > 1 else 0

    def with_options(self, layout: Layout) -> Layout:
        """The layout with the picture's size and negative prompt."""
        size, negative = self.options["size"] or layout.size or self.spec.size, self.options["negative"]
        negative = layout.negative_prompt if negative is None else negative
        return layout.model_copy(update={"size": size, "negative_prompt": negative})

    def labels(self, number: int) -> Layout:
        return self.shown(self._layout(number)).layout

    def shown(self, layout: Layout, working: tuple[int, int] | None = None) -> Labels:
        """The objects that a layout's picture shows. Their masks are dropped if the picture ignores them."""
        assert layout.size is not None
        working = working or self.spec.working_size(layout)
        reasons: dict[int, Reason] = {
            index: "small"
            for index, item in enumerate(layout.objects)
            if is_too_small(item, layout.size, working, self.spec)
        }
        reasons |= dict.fromkeys(hidden_objects(layout, self.spec, self.layering), "hidden")
        has_masks = self.spec.takes_masks or self.layering.layered
        return Labels.without(layout if has_masks else layout.without_outlines(), reasons)

    def notes(self) -> list[str]:
        """Notes for the user on the objects that get no label."""
        return describe(one for number in self.numbers for one in self.shown(self._layout(number)).unlabelled)

    def settings(self) -> dict[str, Any]:
        """The settings, as pictures and manifests record them."""
        sampling = self.sampling.model_dump(mode="json")
        return {"seed": self.options["seed"], **sampling, **self.layering.model_dump()}

    def _layout(self, number: int) -> Layout:
        return self.with_options(self.layouts[number // self.options["n"]])
