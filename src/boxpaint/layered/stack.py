"""One picture's layers, before any network runs. No torch."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from boxpaint.layout import LayoutObject

Condition = TypeVar("Condition")


@dataclass(frozen=True)
class Subject(Generic[Condition]):
    """The one object that a layer draws, for vision guidance."""

    item: LayoutObject
    # Where it starts.
    mask: np.ndarray
    # The layer's condition without the object.
    absent: Condition


class LayerMasks(NamedTuple):
    """For each cell: a layer's share of the picture, and how much it sees of it. None is all."""

    weight: np.ndarray | None = None
    view: np.ndarray | None = None


EVERYWHERE = LayerMasks()


@dataclass(frozen=True)
class LayerSpec(Generic[Condition]):
    name: str
    condition: Condition
    # During vision guidance, and after it.
    early: LayerMasks = EVERYWHERE
    late: LayerMasks = EVERYWHERE
    subject: Subject[Condition] | None = None


@dataclass(frozen=True)
class LayerStack(Generic[Condition]):
    # For the layered steps.
    planes: list[LayerSpec[Condition]]
    # For the steps after them; None if no one condition can say everything, so that the layers go on.
    whole: LayerSpec[Condition] | None
    # What guidance leads away from.
    negative: Condition
    # What a layer sees where it does not see the picture.
    backdrop: Condition | None = None
    # Whether guidance compares each layer with a pass that sees what the layer sees, not the whole picture.
    guides_each_layer: bool = False

    @classmethod
    def flat(cls, condition: Condition, negative: Condition) -> "LayerStack[Condition]":
        whole = LayerSpec("whole picture", condition)
        return cls([whole], whole, negative)
