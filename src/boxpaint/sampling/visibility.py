"""Which objects of a layout do not show in its picture, and so get no label. No torch."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from boxpaint.layered.settings import Layering
from boxpaint.layout import Layout, LayoutObject
from boxpaint.layout.depth import hidden
from boxpaint.layout.regions import EDGE
from boxpaint.models.interface import ModelSpec

# An object is too small if its area is below a square of this side, in the picture or at the working size.
LEAST_SIDE = 2
# A trained model draws nothing in a box that is below both this side and this share of its class's usual one.
SMALL_SIDE, SMALL_SHARE = 8, 0.6

Reason = Literal["hidden", "small"]
REASONS = {"hidden": "Hidden behind other objects", "small": "Too small for the model to draw"}


class Unlabelled(NamedTuple):
    item: LayoutObject
    reason: Reason


class Labels(NamedTuple):
    """The objects that a picture shows, and those that were asked for but do not show."""

    layout: Layout
    unlabelled: tuple[Unlabelled, ...]

    @classmethod
    def without(cls, layout: Layout, reasons: Mapping[int, Reason]) -> "Labels":
        """`reasons` is keyed by the places of objects in the layout's list."""
        unlabelled = (Unlabelled(layout.objects[index], reasons[index]) for index in sorted(reasons))
        return cls(layout.without_objects(reasons), tuple(unlabelled))


def hidden_objects(layout: Layout, spec: ModelSpec, layering: Layering) -> set[int]:
    """The indices of hidden objects. At equal `z`, only an object with its own layer can be hidden."""

    def has_layer(item: LayoutObject) -> bool:
        return spec.layer_per_object or (item.has_outline and not spec.takes_masks)

    ties = has_layer if layering.overlap == "front" else None
    return hidden(layout, spec.layer_per_object, ties) if layering.layered else set()


def hidden_by_z(layout: Layout, spec: ModelSpec) -> set[int]:
    """The objects wholly behind others. The model never gets them, or it would draw them elsewhere."""
    return hidden(layout, spec.layer_per_object)


def is_too_small(
    item: LayoutObject, size: tuple[int, int], working: tuple[float, float], spec: ModelSpec
) -> bool:
    """`size` is the picture's, and `working` is the size at which the network draws it."""
    x0, y0, x1, y1 = item.box
    side, drawn_side = (math.sqrt((x1 - x0) * (y1 - y0) * math.prod(canvas)) for canvas in (size, working))
    if round(min(side, drawn_side), 6) < LEAST_SIDE:
        return True
    # A box at the edge may hold a small part of a large object.
    if min(x0, y0, 1 - x1, 1 - y1) < EDGE:
        return False
    return drawn_side < min(SMALL_SIDE, SMALL_SHARE * spec.usual_side(item.label))


def describe(unlabelled: Iterable[Unlabelled]) -> list[str]:
    """A note for the user on each reason."""
    counts = Counter((reason, item.label) for item, reason in unlabelled)
    notes = []
    for wanted, text in REASONS.items():
        if listed := [f"{label} {count:,}" for (reason, label), count in counts.items() if reason == wanted]:
            notes.append(f"{text}, and so not labelled: {', '.join(listed)}.")
    return notes
