"""A sheet of each layer's estimates during sampling, as in Figure 4 of LRDiff's supplement."""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from boxpaint.layered.stack import LayerSpec
from boxpaint.layout.drawing import fit, sheet

COLUMNS, CELL, MAX_ROWS = 6, 160, 32


class LayerSheet:
    """A row for each layer: where it shows, then its estimate at evenly spread layered steps."""

    def __init__(self) -> None:
        self.rows: dict[int, tuple[LayerSpec, list[Tensor]]] = {}

    def add(self, layer: LayerSpec, estimate: Tensor) -> None:
        if id(layer) in self.rows or len(self.rows) < MAX_ROWS:
            self.rows.setdefault(id(layer), (layer, []))[1].append(estimate.to("cpu", copy=True))

    def draw(self, decode: Callable[[Tensor], np.ndarray]) -> Image.Image:
        pictures = []
        for _, estimates in self.rows.values():
            steps = np.linspace(0, len(estimates) - 1, min(COLUMNS, len(estimates))).round().astype(int)
            pictures.append(decode(torch.stack([estimates[step] for step in steps])))
        size, cells = fit(pictures[0].shape[2:0:-1], CELL), []
        for (layer, _), row in zip(self.rows.values(), pictures, strict=True):
            weight = np.ones((1, 1)) if layer.late.weight is None else layer.late.weight
            title = Image.fromarray((40 + 110 * weight).astype(np.uint8)).resize(
                size, Image.Resampling.NEAREST
            )
            ImageDraw.Draw(title).text((4, 2), layer.name[:30], 255, ImageFont.load_default(14))
            cells += [
                title,
                *(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS) for pixels in row),
            ]
        return sheet(cells, 1 + len(pictures[0]))
