"""One picture's layers, before any network runs. No torch."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from boxpaint.layout import LayoutObject

Condition = TypeVar("Condition")


@dataclass(frozen=True)
class Subject(Generic[Condition]):
    """The one object that a layer draws, for vision guidance."""

    item: LayoutObject
    mask: np.ndarray
    # The layer's condition without the object.
    absent: Condition


@dataclass(frozen=True)
class Plane(Generic[Condition]):
    name: str
    condition: Condition
    weight: np.ndarray | None = None
    subject: Subject[Condition] | None = None


@dataclass(frozen=True)
class Stack(Generic[Condition]):
    # For the layered steps.
    planes: list[Plane[Condition]]
    # For the steps after them; None if no one condition can say everything, so that the layers go on.
    whole: Plane[Condition] | None
    # What guidance leads away from.
    negative: Condition

    @classmethod
    def flat(cls, condition: Condition, negative: Condition) -> "Stack[Condition]":
        whole = Plane("whole picture", condition)
        return cls([whole], whole, negative)
