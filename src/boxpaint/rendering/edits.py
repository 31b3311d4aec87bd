"""What an edit will do, planned and checked before any network is loaded. No torch."""

from collections.abc import Collection, Mapping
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
from boxpaint.errors import BoxpaintError
from boxpaint.layout import Box, Layout, LayoutObject, label_key
from boxpaint.layout.changes import Change, Difference, difference
from boxpaint.layout.limits import SIZE_LIMITS, size_is_allowed
from boxpaint.layout.moving import cropped
from boxpaint.models.config import ModelConfig
from boxpaint.rendering.captions import background_caption
from boxpaint.rendering.orders import AnyConfig, Options, Order
from boxpaint.rendering.record import origin_of
from boxpaint.rendering.windows import MARGIN, Window, Zone, plan_windows

STORED_SETTINGS = {"seed", "sampler", "steps", "guidance", "layered", "vector", "strength", "overlap"}


class EditOptions(Options):
    margin: float = Field(default=MARGIN, ge=0, le=2)


class Patch(NamedTuple):
    """One run of the sampler."""

    window: Window
    # The window in fractions of the picture, and the objects in it.
    view: Box
    layout: Layout
    # In fractions of the picture: the new objects, whose colours are their own.
    fresh: list[LayoutObject]
    # For a trained model: the window as it was, if an object in it is relabelled.
    unwanted: Layout | None


@dataclass(frozen=True)
class Edit:
    # RGB, or RGBA, whose transparency stays as it is.
    picture: Image.Image
    source: Layout
    target: Layout
    options: EditOptions
    config: AnyConfig

    @cached_property
    def order(self) -> Order:
        return Order([self.target], self.options.model_copy(update={"size": self.picture.size}), self.config)

    @cached_property
    def difference(self) -> Difference:
        return difference(self.source, self.target)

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
        return self._patches([*old, *new], self.target, new)

    @cached_property
    def patches(self) -> list[Patch]:
        """The most that the edit may take."""
        return [*self.clearing, *self.drawing()]

    def check(self, source: object) -> None:
        """`source` names the target layout."""
        if isinstance(self.config, ModelConfig):
            self.config.check(self.target, source, whole=False)
        for patch in self.patches:
            Order([patch.layout], self.options, self.config).check(patch.layout, f"{source}, around the edit")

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
            seen, before = (cropped(one, view, window.working, config.factor) for one in (layout, unwanted))
            differs = [item.label for item in seen.objects] != [item.label for item in before.objects]
            patches.append(Patch(window, view, seen, fresh, before if differs else None))
        return patches


def plan_edit(
    image: Image.Image | str | PathLike[str],
    source: Layout | None,
    target: Layout,
    options: Mapping[str, Any],
    model: str,
    config: AnyConfig,
) -> Edit:
    """What is None comes from the picture's record. Its settings count only for the model that made it."""
    picture = open_with_alpha(image if isinstance(image, Image.Image) else Path(image))
    if not size_is_allowed(picture.size):
        raise BoxpaintError(f"The picture is too large: {SIZE_LIMITS}. Scale it down")
    origin = origin_of(picture, "The picture" if isinstance(image, Image.Image) else image)
    picture.info = {key: value for key, value in picture.info.items() if key == "icc_profile"}
    given = {key: value for key, value in options.items() if value is not None}
    if refused := given.keys() & {"size", "save_layers"}:
        raise BoxpaintError(f"An edit takes no {refused.pop()}. Leave it out.")
    if origin and origin.model == model and "preset" not in given:
        stored = STORED_SETTINGS - ({"strength"} if "vector" in given else set())
        given = {key: origin.settings[key] for key in stored if origin.settings.get(key) is not None} | given
        if origin.settings.get("as_published"):
            given["preset"] = "paper"
    source = source or (origin.layout if origin else Layout(objects=[]))
    return Edit(picture, source, target, EditOptions.checked(given, "options"), config)
