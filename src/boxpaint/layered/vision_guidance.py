"""Vision guidance: a vector that is added to a layer's input inside its mask, and taken away outside."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import ImageColor
from torch import Tensor

from boxpaint.diffusion.denoiser import NoiseLevel
from boxpaint.layered.stack import LayerSpec, Subject
from boxpaint.models.codecs import Codec
from boxpaint.models.config import Layering
from boxpaint.sampling.engines import CaptionEngine, Engine

# LRDiff's K.
ATTENDED_CELLS = 20
CONTRAST_SHARE = 0.04
# In cells: the side of the patch whose latent stands for a colour.
SWATCH_CELLS = 8
# A strength holds for a mask of the usual size, and grows no further below the fewest cells.
USUAL_CELLS, FEWEST_CELLS = 18, 6
OUTSIDE_SHARE = 0.3


class Nudge(NamedTuple):
    """Each is (channels, height, width)."""

    # For the layer's input.
    shift: Tensor
    # Its part where the object shows, for the starting noise, which LRDiff leaves alone.
    inside: Tensor | None


def steering(
    engine: Engine,
    planes: Sequence[tuple[int, LayerSpec]],
    noise: Tensor,
    level: NoiseLevel,
    layering: Layering,
    batch_size: int,
) -> Iterator[Nudge | None]:
    """For each plane, which comes with its picture's place in the starting noise."""
    for start in range(0, len(planes), batch_size):
        batch = planes[start : start + batch_size]
        kinds = [_kind(plane, layering) for _, plane in batch]
        contrasted = [pair for pair, kind in zip(batch, kinds, strict=True) if kind == "contrast"]
        contrasts = iter(_contrast(engine, contrasted, noise, level) if contrasted else ())
        for (picture, plane), kind in zip(batch, kinds, strict=True):
            if plane.subject is None or kind == "none":
                yield None
                continue
            if plane.subject.item.color:
                vector = _constant(engine.model.codec, plane.subject.item.color)
            elif kind == "contrast":
                vector = next(contrasts)
            else:
                assert isinstance(engine, CaptionEngine)
                attention = engine.attention(noise[picture], level, plane)
                vector = _mean_at_peaks(noise[picture], attention, ATTENDED_CELLS)
            yield _nudge(vector[:, None, None], plane, plane.subject, layering)


def _kind(plane: LayerSpec, layering: Layering) -> str:
    if plane.subject is None or layering.vector == "none":
        return "none"
    return "constant" if plane.subject.item.color else layering.vector


def _nudge(vector: Tensor, plane: LayerSpec, subject: Subject, layering: Layering) -> Nudge:
    vector = vector * (layering.strength if subject.item.strength is None else subject.item.strength)
    mask, shown = (
        torch.as_tensor(cells, device=vector.device) for cells in (subject.mask, plane.early.weight)
    )
    if layering.as_published:
        return Nudge(vector * (2 * mask - 1), None)
    # The mean of a mask's noise falls with the root of its cells, and the shift has only that to outweigh.
    vector = vector * math.sqrt(USUAL_CELLS / max(subject.mask.sum(), FEWEST_CELLS))
    return Nudge(vector * (shown - OUTSIDE_SHARE * (1 - mask)), vector * shown)


def _constant(codec: Codec, color: str) -> Tensor:
    side = SWATCH_CELLS * codec.config.factor
    return codec.encode(np.full((1, side, side, 3), ImageColor.getrgb(color)[:3], np.uint8))[0].mean((1, 2))


def _contrast(
    engine: Engine, planes: Sequence[tuple[int, LayerSpec]], noise: Tensor, level: NoiseLevel
) -> list[Tensor]:
    """What naming the object changes in the first estimate, where it changes most, at unit RMS."""

    def estimates(asked: list[tuple[int, Any]]) -> Tensor:
        """A picture's objects mostly share their setting, which then takes one pass."""
        pictures, conditions = zip(
            *(unique := [one for at, one in enumerate(asked) if one not in asked[:at]]), strict=True
        )
        return engine.denoiser(conditions)(noise[list(pictures)], level).x0[
            [unique.index(one) for one in asked]
        ]

    present = estimates([(picture, plane.condition) for picture, plane in planes])
    absent = estimates([(picture, plane.subject.absent) for picture, plane in planes if plane.subject])
    cells = max(1, round(CONTRAST_SHARE * noise[0, 0].numel()))
    vectors = [_mean_at_peaks(change, change.norm(dim=0), cells) for change in present - absent]
    return [vector / vector.square().mean().sqrt().clamp(min=1e-6) for vector in vectors]


def _mean_at_peaks(values: Tensor, scores: Tensor, count: int) -> Tensor:
    return values.flatten(1)[:, scores.flatten().topk(min(count, scores.numel())).indices].mean(1)
