"""One picture's layers, before any network runs. No torch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boxpaint.layout import Box, Layout, LayoutObject
from boxpaint.layout.regions import WHOLE

# What a model is asked to draw: a layout or a caption. None asks for the unconditional prediction.
Content = Layout | str | None


class Condition(NamedTuple):
    """All that the network is told about one sample of a batch."""

    content: Content
    # The picture's style, or the view of a fixed camera.
    view: int = 0
    # The part of the whole picture that the sample shows. An edit draws only a part.
    crop: Box = WHOLE


class Subject(NamedTuple):
    """The one object that a layer draws. Vision guidance pushes it into its mask."""

    item: LayoutObject
    mask: np.ndarray
    # The layer's content without the object.
    absent: Content


class LayerMasks(NamedTuple):
    """Each is (height, width), from 0 to 1. None is 1 everywhere."""

    # The layer's share of the blended picture.
    weight: np.ndarray | None = None
    # Where the layer's input is the picture. Elsewhere it is the backdrop.
    visible: np.ndarray | None = None


class LayerSpec(NamedTuple):
    name: str
    content: Content
    # The masks during vision guidance, and after it.
    early: LayerMasks = LayerMasks()
    late: LayerMasks = LayerMasks()
    subject: Subject | None = None


@dataclass(frozen=True)
class LayerStack:
    layers: list[LayerSpec]
    # For the steps after the layered ones. None if the model cannot take the layout whole: the layers go on.
    whole: LayerSpec | None
    # The negative side of classifier-free guidance.
    negative: Content
    # The empty scene, which a layer gets as its input wherever the picture is not visible to it.
    backdrop: Content = None
    # Whether each layer has its own negative pass, with its masks. Otherwise the picture has one.
    guides_each_layer: bool = False
    view: int = 0
    crop: Box = WHOLE

    @classmethod
    def flat(cls, content: Content, negative: Content) -> "LayerStack":
        whole = LayerSpec("whole picture", content)
        return cls([whole], whole, negative)

    @property
    def is_flat(self) -> bool:
        return self.layers[0] is self.whole

    def condition(self, content: Content) -> Condition:
        return Condition(content, self.view, self.crop)

    def contents(self, with_negative: bool) -> list[Content]:
        """Everything that the model may be asked to draw for this picture."""
        found = [layer.content for layer in (*self.layers, self.whole) if layer]
        found += [layer.subject.absent for layer in self.layers if layer.subject]
        return found + [self.backdrop] * bool(self.backdrop) + [self.negative] * with_negative
