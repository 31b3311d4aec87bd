"""What an edit will do, planned and checked before any network is loaded. No torch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pydantic import Field

from boxpaint.datasets.photos import open_with_alpha
from boxpaint.editing.windows import MARGIN, Window, Zone, plan_windows
from boxpaint.errors import BoxpaintError
from boxpaint.layered.captions import background_caption
from boxpaint.layout import Box, Layout, LayoutObject, label_key
from boxpaint.layout.changes import Change, Difference, difference
from boxpaint.layout.depth import shared_area
from boxpaint.layout.limits import SIZE_LIMITS, size_is_allowed
from boxpaint.layout.moving import cropped
from boxpaint.models.config import ModelConfig, Sampling
from boxpaint.sampling.plan import AnyConfig, GenerationPlan, Options
from boxpaint.sampling.record import origin_of
from boxpaint.sampling.visibility import hidden_by_z

STORED_SETTINGS = {"seed", "sampler", "steps", "guidance", "layered", "vector", "strength", "overlap"}
# By default. With fewer, a patch has too few chances to take on the light of a real photo.
FEWEST_STEPS = 12


class EditOptions(Options):
    margin: float = Field(default=MARGIN, ge=0, le=2)
    # Comes from a picture's record. There, None means that every step was guided.
    guided_range: tuple[float, float] | None = None

    def sampling(self, config: AnyConfig) -> Sampling:
        sampling = super().sampling(config)
        if "guided_range" in self.model_fields_set:
            return sampling.changed(guided_range=self.guided_range)
        return sampling


class Patch(NamedTuple):
    """One run of the sampler."""

    window: Window
    # The window in fractions of the picture, and the objects in it.
    view: Box
    layout: Layout
    # Those of them that are new, whose colours are their own.
    fresh: Sequence[LayoutObject]
    # For a trained model and a relabelled object: the window with the old label, to be led away from,
    # and the neighbours with the new one, which the model must not see, or it would join them up.
    unwanted: Layout | None = None
    hidden: Sequence[LayoutObject] = ()


@dataclass(frozen=True)
class EditPlan:
    # RGB, or RGBA, whose transparency stays as it is.
    picture: Image.Image
    source: Layout
    target: Layout
    options: EditOptions
    config: AnyConfig
    # The options that the user gave, as opposed to those from the picture's record. Each must act.
    given: Collection[str] = ()

    @cached_property
    def order(self) -> GenerationPlan:
        options, config = self.options.model_copy(update={"size": self.picture.size}), self.config
        distilled = isinstance(config, ModelConfig) and config.student_levels
        if not (options.steps or options.preset or distilled):
            options = options.model_copy(update={"steps": max(config.sampling.steps, FEWEST_STEPS)})
        return GenerationPlan([self.target], options, config)

    @cached_property
    def difference(self) -> Difference:
        return difference(self._showing(self.source), self._showing(self.target))

    def _showing(self, layout: Layout) -> Layout:
        return layout.without_objects(hidden_by_z(layout, self.config))

    @cached_property
    def moves(self) -> list[Change]:
        return [change for change in self.difference.changes if change.keeps_look]

    @cached_property
    def clearing(self) -> list[Patch]:
        """Only a move needs it: the cleared picture shows which pixels to carry."""
        changes, unchanged = self.difference
        old = [change.old for change in changes if change.old and self.moves]
        return self._patches(old, self.target.model_copy(update={"objects": tuple(unchanged)}), [])

    def drawing(self, pasted: Collection[LayoutObject] = ()) -> list[Patch]:
        """For all the new objects but those that were `pasted` whole."""
        changes = self.difference.changes
        old = [change.old for change in changes if change.old and not self.moves]
        new = [change.new for change in changes if change.new and change.new not in pasted]
        return self._patches([*old, *new], self._showing(self.target), new)

    @cached_property
    def patches(self) -> list[Patch]:
        """The most that the edit may take."""
        return [*self.clearing, *self.drawing()]

    def check(self, source: object) -> None:
        """`source` names the target layout."""
        if isinstance(self.config, ModelConfig):
            self.config.check(self.target, source, whole=False)
        for patch in self.patches:
            GenerationPlan([patch.layout], self.options, self.config).check(
                patch.layout, f"{source}, around the edit"
            )

    def _with_old_labels(self, layout: Layout) -> Layout:
        """A model would take the box's size and place for signs of the old class, unless it is led away."""
        config = self.config
        if not isinstance(config, ModelConfig) or len(layout.objects) > (config.network.max_objects or inf):
            return layout
        old = {
            (new.label, new.box): old.label
            for kind, old, new in self.difference.changes
            if kind == "relabelled" and old and new and label_key(old.label) in config.labels
        }
        objects = (
            item.model_copy(update={"label": old.get((item.label, item.box), item.label)})
            for item in layout.objects
        )
        return layout.model_copy(update={"objects": tuple(objects)})

    def _patches(self, changed: list[LayoutObject], layout: Layout, fresh: list[LayoutObject]) -> list[Patch]:
        size, config = self.picture.size, self.config
        # The prompt of the whole picture would bring back what was removed, or lies outside the window.
        background = layout.background or self.source.background or background_caption(layout)
        layout = self.order.with_options(layout).model_copy(update={"prompt": None, "background": background})
        known = [
            item
            for item in (*self.target.objects, *self.source.objects)
            if isinstance(config, ModelConfig) and label_key(item.label) in config.labels
        ]
        carried = {change.new.box for change in self.moves if change.new}
        labels = {item.box: item.label for item in fresh if item.box not in carried}
        zones = [
            Zone.around(box, size, self.options.margin, labels.get(box))
            for box in {item.box for item in changed}
        ]
        patches, unwanted = [], self._with_old_labels(layout)
        for window in plan_windows(zones, layout.model_copy(update={"objects": tuple(known)}), config):
            view: Box = tuple(np.divide(window.crop, 2 * size).tolist())
            seen, before, new = (
                cropped(one, view, window.working, config.factor)
                for one in (layout, unwanted, layout.model_copy(update={"objects": fresh}))
            )
            patches.append(_apart_from_its_like(Patch(window, view, seen, new.objects), before))
        return patches


def _apart_from_its_like(patch: Patch, with_old_labels: Layout) -> Patch:
    pairs = list(zip(patch.layout.objects, with_old_labels.objects, strict=True))
    relabelled = [new for new, old in pairs if new.label != old.label]
    if not relabelled:
        return patch
    labels = {label_key(item.label) for item in relabelled}
    hidden = [
        item
        for item, _ in pairs
        if label_key(item.label) in labels
        and item not in patch.fresh
        and any(shared_area(item.box, new.box) for new in relabelled)
    ]
    layout, unwanted = (
        patch.layout.model_copy(
            update={"objects": tuple(pair[side] for pair in pairs if pair[0] not in hidden)}
        )
        for side in (0, 1)
    )
    return patch._replace(layout=layout, unwanted=unwanted, hidden=hidden)


def _stored_options(settings: Mapping[str, Any], given: Collection[str]) -> dict[str, Any]:
    """The options that draw as the picture was drawn, without those that a `given` option replaces."""
    keys = {"seed"} if "preset" in given else STORED_SETTINGS - ({"strength"} if "vector" in given else set())
    options = {key: settings[key] for key in keys if settings.get(key) is not None}
    if "preset" not in given:
        if "guided_range" in settings:
            options["guided_range"] = settings["guided_range"]
        if settings.get("as_published"):
            options["preset"] = "paper"
    return options


def plan_edit(
    image: Image.Image | str | PathLike[str],
    source: Layout | None,
    target: Layout,
    options: Mapping[str, Any],
    model: str,
    config: AnyConfig,
) -> EditPlan:
    """What is None comes from the picture's record. Its settings count only for the model that made it."""
    if not isinstance(image, Image.Image | str | PathLike):
        raise BoxpaintError(
            f"The picture to edit must be a Pillow image or a path, not {type(image).__name__}."
            " For an array of RGB bytes, give PIL.Image.fromarray(array)."
        )
    picture = open_with_alpha(image if isinstance(image, Image.Image) else Path(image))
    if not size_is_allowed(picture.size):
        raise BoxpaintError(f"The picture is too large: {SIZE_LIMITS}. Scale it down")
    origin = origin_of(picture, "The picture" if isinstance(image, Image.Image) else image)
    picture.info = {key: value for key, value in picture.info.items() if key == "icc_profile"}
    given = {key: value for key, value in options.items() if value is not None}
    if refused := given.keys() & {"size", "save_layers"}:
        raise BoxpaintError(f"An edit takes no {refused.pop()}. Leave it out.")
    names = tuple(given)
    if origin and origin.model == model:
        given = _stored_options(origin.settings, given) | given
        if target.negative_prompt is None and not isinstance(config, ModelConfig):
            target = target.changed(negative_prompt=origin.layout.negative_prompt)
    source = source or (origin.layout if origin else Layout(objects=[]))
    return EditPlan(picture, source, target, EditOptions.checked(given, "options"), config, names)
