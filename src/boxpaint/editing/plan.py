"""What an edit will do, planned and checked before any network is loaded. No torch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from boxpaint.datasets.photos import open_with_alpha
from boxpaint.editing.windows import Window, Zone, plan_windows
from boxpaint.errors import BoxpaintError
from boxpaint.keywords import checked, declared, select
from boxpaint.layered.captions import background_caption
from boxpaint.layout import Box, Layout, LayoutObject, label_key
from boxpaint.layout.changes import Change, Difference, difference
from boxpaint.layout.depth import shared_area
from boxpaint.layout.limits import SIZE_LIMITS, size_is_allowed
from boxpaint.layout.moving import cropped
from boxpaint.models.interface import ModelSpec
from boxpaint.options import AnyPath, EditOptions
from boxpaint.sampling.plan import GenerationPlan
from boxpaint.sampling.record import origin_of
from boxpaint.sampling.visibility import Labels, Reason, hidden_by_z, hidden_objects, is_too_small

ImageLike = Image.Image | np.ndarray | AnyPath
STORED_SETTINGS = {"seed", "sampler", "steps", "guidance", "layered", "vector", "strength", "overlap"}
# An edit takes at least this many steps by default. With fewer, a patch misses the light of a real photo.
FEWEST_STEPS = 12


class Patch(NamedTuple):
    """One run of the sampler."""

    window: Window
    # The window in fractions of the picture, and the objects in it.
    crop: Box
    layout: Layout
    # Those of them that are new. They keep their own colours, while the rest matches the picture's light.
    fresh: Sequence[LayoutObject]
    # For a relabelled object: the window with the old label, which is the negative side of guidance.
    negative: Layout | None = None
    # Its neighbours that already have the new label. The model does not get them, or it would merge them.
    hidden: Sequence[LayoutObject] = ()


@dataclass(frozen=True)
class EditPlan:
    # RGB, or RGBA, whose transparency stays as it is.
    picture: Image.Image
    source: Layout
    target: Layout
    options: EditOptions
    spec: ModelSpec
    # The options that the user gave, as opposed to those from the picture's record. Each must act.
    given: Collection[str] = ()
    # Sampling settings from the picture's record that no option stands for.
    recorded: Mapping[str, Any] = field(default_factory=dict)

    @property
    def margin(self) -> float:
        return select(EditOptions, self.options)["margin"]

    @cached_property
    def generation(self) -> GenerationPlan:
        options = dict(self.options, size=self.picture.size)
        if not (options.get("steps") or options.get("preset") or self.spec.distilled):
            options["steps"] = max(self.spec.sampling.steps, FEWEST_STEPS)
        plan = GenerationPlan([self.target], options, self.spec)
        plan.sampling = plan.sampling.changed(**self.recorded)
        return plan

    @cached_property
    def difference(self) -> Difference:
        return difference(self._showing(self.source), self._showing(self.target))

    def _showing(self, layout: Layout) -> Layout:
        return layout.without_objects(hidden_by_z(layout, self.spec))

    @cached_property
    def moves(self) -> list[Change]:
        return [change for change in self.difference.changes if change.keeps_look]

    @cached_property
    def clearing(self) -> list[Patch]:
        """The patches that erase the old objects before a move. Their result shows which pixels to carry."""
        changes, unchanged = self.difference
        old = [change.old for change in changes if change.old and self.moves]
        return self._patches(old, self.target.with_objects(unchanged), [])

    def drawing(self, pasted: Collection[LayoutObject] = ()) -> list[Patch]:
        """The patches that draw the new objects, except those that were `pasted` whole."""
        changes = self.difference.changes
        old = [change.old for change in changes if change.old and not self.moves]
        new = [change.new for change in changes if change.new and change.new not in pasted]
        return self._patches([*old, *new], self._showing(self.target), new)

    @cached_property
    def patches(self) -> list[Patch]:
        """All the patches that the edit may need."""
        return [*self.clearing, *self.drawing()]

    def check(self, source: object) -> None:
        """`source` names the target layout."""
        self.spec.check(self.generation.with_options(self.target), source, whole=False)
        for patch in self.patches:
            plan = GenerationPlan([patch.layout], self.options, self.spec)
            plan.check(patch.layout, f"{source}, around the edit")

    def _with_old_labels(self, layout: Layout) -> Layout:
        """The layout with relabelled objects as they were, for guidance to push away from.

        Without that, the box's size and place would make the model draw the old class again.
        """
        if self.spec.layer_per_object or len(layout.objects) > (self.spec.max_objects or inf):
            return layout
        old = {
            (new.label, new.box): old.label
            for kind, old, new in self.difference.changes
            if kind == "relabelled" and old and new and self.spec.knows(old.label)
        }
        return layout.with_objects(
            item.model_copy(update={"label": old.get((item.label, item.box), item.label)})
            for item in layout.objects
        )

    def _patches(self, changed: list[LayoutObject], layout: Layout, fresh: list[LayoutObject]) -> list[Patch]:
        size, spec = self.picture.size, self.spec
        # The prompt of the whole picture would bring back what was removed, or lies outside the window.
        background = layout.background or self.source.background or background_caption(layout)
        layout = self.generation.with_options(layout)
        layout = layout.model_copy(update={"prompt": None, "background": background})
        known = [item for item in (*self.target.objects, *self.source.objects) if spec.knows(item.label)]
        carried = {change.new.box for change in self.moves if change.new}
        labels = {item.box: item.label for item in fresh if item.box not in carried}
        zones = [
            Zone.around(box, size, self.margin, labels.get(box)) for box in {item.box for item in changed}
        ]
        patches, negative = [], self._with_old_labels(layout)
        for window in plan_windows(zones, layout.with_objects(known), spec):
            crop: Box = tuple(np.divide(window.crop, 2 * size).tolist())
            seen, before, new = (
                cropped(one, crop, window.working, spec.factor)
                for one in (layout, negative, layout.with_objects(fresh))
            )
            patches.append(_with_negative(Patch(window, crop, seen, new.objects), before))
        return patches


def _with_negative(patch: Patch, with_old_labels: Layout) -> Patch:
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
    kept = [pair for pair in pairs if pair[0] not in hidden]
    layout, negative = (patch.layout.with_objects(pair[side] for pair in kept) for side in (0, 1))
    return patch._replace(layout=layout, negative=negative, hidden=hidden)


def _stored_options(settings: Mapping[str, Any], given: Collection[str]) -> dict[str, Any]:
    """The options that draw as the picture was drawn, without those that a `given` option replaces."""
    keys = {"seed"} if "preset" in given else STORED_SETTINGS - ({"strength"} if "vector" in given else set())
    options = {key: settings[key] for key in keys if settings.get(key) is not None}
    if "preset" not in given and settings.get("as_published"):
        options["preset"] = "paper"
    return options


def plan_edit(
    image: ImageLike,
    source: Layout | None,
    target: Layout,
    options: Mapping[str, Any],
    model: str,
    spec: ModelSpec,
) -> EditPlan:
    """Without `source`, the layout comes from the picture's record. So do the settings of `model`."""
    if isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] in ((3,), (4,)):
        image = Image.fromarray(image)
    if not isinstance(image, Image.Image | str | PathLike):
        raise BoxpaintError("The picture to edit must be a Pillow image, a path, or an RGB array of uint8.")
    picture = open_with_alpha(image if isinstance(image, Image.Image) else Path(image))
    if not size_is_allowed(picture.size):
        raise BoxpaintError(f"The picture is too large: {SIZE_LIMITS}. Scale it down")
    origin = origin_of(picture, "The picture" if isinstance(image, Image.Image) else image)
    picture.info = {key: value for key, value in picture.info.items() if key == "icc_profile"}
    given = {key: options[key] for key in declared(EditOptions) if options.get(key) is not None}
    stored, recorded = {}, {}
    if origin and origin.model == model:
        stored = _stored_options(origin.settings, given)
        if "guided_range" in origin.settings and "preset" not in given:
            recorded["guided_range"] = origin.settings["guided_range"]
        if target.negative_prompt is None and spec.reads_text:
            target = target.changed(negative_prompt=origin.layout.negative_prompt)
    source = source or (origin.layout if origin else Layout(objects=[]))
    settings = checked(EditOptions, stored | given)
    return EditPlan(picture, source, target, settings, spec, tuple(given), recorded)


def labels_after(edit: EditPlan) -> Labels:
    """An object that the edit leaves alone keeps its label, however small or crowded it is."""
    target, spec = edit.generation.with_options(edit.target), edit.spec
    changes = edit.difference.changes
    drawn = {change.new.box for change in changes if change.new and not change.keeps_look}
    patches = edit.drawing()
    reasons: dict[int, Reason] = {
        index: "small"
        for index, item in enumerate(target.objects)
        if item.box in drawn and all(_is_too_small_in(patch, item, edit) for patch in patches)
    }
    source, layering = edit.source, edit.generation.layering
    already = {source.objects[index].box for index in hidden_objects(source, spec, layering)}
    for index in hidden_objects(target, spec, layering):
        if target.objects[index].box not in already:
            reasons[index] = "hidden"
    return Labels.without(target, reasons | dict.fromkeys(hidden_by_z(target, spec), "hidden"))


def _is_too_small_in(patch: Patch, item: LayoutObject, edit: EditPlan) -> bool:
    """An object that the patch does not draw at all counts as too small."""
    size, window = edit.picture.size, patch.window
    if not any(np.array_equal(zone.box, np.multiply(item.box, 2 * size)) for zone in window.zones):
        return True
    width, height = np.multiply(size, window.working) / window.size
    return is_too_small(item, size, (width, height), edit.spec)
