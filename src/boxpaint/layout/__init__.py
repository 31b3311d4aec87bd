"""The layout type, its file, masks and drawing. No torch."""

from boxpaint.layout.mask import Mask
from boxpaint.layout.types import Box, Layout, LayoutObject, label_key

__all__ = ["Box", "Layout", "LayoutObject", "Mask", "label_key"]
