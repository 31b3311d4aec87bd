"""What an edit will do, planned and checked before any network is loaded. No torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pydantic import Field

from boxpaint.datasets.photos import as_photo, open_photo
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


@dataclass(frozen=True)
class Edit:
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
    def stages(self) -> tuple[list[Patch], list[Patch]]:
        """Clearing, then drawing. Only a move needs both: the cleared picture shows what to carry."""
        changes, unchanged = self.difference
        old, new = [one.old for one in changes if one.old], [one.new for one in changes if one.new]
        if not self.moves:
            return [], self._patches([*old, *new], self.target, new)
        cleared = self.target.model_copy(update={"objects": tuple(unchanged)})
        return self._patches(old, cleared, []), self._patches(new, self.target, new)

    def check(self, source: object) -> None:
        """`source` names the target layout."""
        if isinstance(self.config, ModelConfig):
            self.config.check(self.target, source, whole=False)
        for patches in self.stages:
            for patch in patches:
                Order([patch.layout], self.options, self.config).check(
                    patch.layout, f"{source}, around the edit"
                )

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
        zones = [Zone.around(box, size, self.options.margin) for box in {item.box for item in changed}]
        patches = []
        for window in plan_windows(zones, layout.model_copy(update={"objects": tuple(known)}), config):
            view: Box = tuple(np.divide(window.crop, 2 * size).tolist())
            patches.append(Patch(window, view, cropped(layout, view, window.working, config.factor), fresh))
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
    picture = as_photo(image) if isinstance(image, Image.Image) else open_photo(Path(image))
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
