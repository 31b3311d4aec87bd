"""Layouts to start from. No torch."""

import math
from typing import Any

from boxpaint.datasets import shapes
from boxpaint.layout import Layout
from boxpaint.models.config import ModelConfig
from boxpaint.rendering.orders import AnyConfig

# A label, then the centre and the side of its square box.
Spot = tuple[str, float, float, float]


def examples_for(name: str, config: AnyConfig) -> dict[str, Layout]:
    if isinstance(config, ModelConfig):
        return _cells() if config.classes.keys() == {"WBC", "RBC", "Platelets"} else _of_classes(config)
    if name == "shapes":
        return {
            "Three shapes": _layout(
                [
                    ("red circle", 0.27, 0.3, 0.36),
                    ("yellow triangle", 0.72, 0.35, 0.38),
                    ("blue square", 0.45, 0.76, 0.3),
                ],
                background="grass",
            ),
            "Night": _layout(
                [("white circle", 0.75, 0.25, 0.3), ("yellow triangle", 0.33, 0.66, 0.5)], background="night"
            ),
            "Ring": _layout(_ring("blue circle", 4, 0.33, 0.26), background="sand"),
        }
    return {
        "Garden": _layout(
            [("dog", 0.6, 0.58, 0.6), ("red ball", 0.18, 0.8, 0.2)], background="a garden with flowers"
        ),
        "Table": _layout(
            [("teapot", 0.36, 0.5, 0.5), ("apple", 0.78, 0.68, 0.24)], background="a wooden table"
        ),
    }


def suggested_labels(name: str) -> list[str]:
    """For a text-to-image model, which takes any."""
    return shapes.LABELS if name == "shapes" else ["dog", "cat", "person", "car", "tree", "house"]


def _cells() -> dict[str, Layout]:
    platelets = [("Platelets", 0.1, 0.1, 0.1), ("Platelets", 0.9, 0.88, 0.1)]
    return {
        "Smear": _layout([("WBC", 0.5, 0.5, 0.42), *_ring("RBC", 7, 0.37, 0.22), *platelets]),
        "Two white cells": _layout(
            [
                ("WBC", 0.28, 0.3, 0.44),
                ("WBC", 0.7, 0.72, 0.4),
                ("RBC", 0.78, 0.22, 0.24),
                ("RBC", 0.22, 0.78, 0.23),
            ]
        ),
        "Red cells": _layout([("RBC", 0.5, 0.5, 0.24), *_ring("RBC", 6, 0.32, 0.23)]),
    }


def _of_classes(config: ModelConfig) -> dict[str, Layout]:
    side, spots = math.sqrt(math.prod(config.size)), []
    for label, (_, x, y, usual) in zip(
        config.classes, _ring("", min(4, len(config.classes)), 0.25, 0.3), strict=False
    ):
        spots.append((label, x, y, min(0.45, config.object_sides.get(label, usual * side) / side)))
    return {"A few objects": _layout(spots), "One object": _layout([(spots[0][0], 0.5, 0.5, spots[0][3])])}


def _ring(label: str, count: int, radius: float, side: float) -> list[Spot]:
    turns = (2 * math.pi * index / count for index in range(count))
    return [(label, 0.5 + radius * math.sin(turn), 0.5 - radius * math.cos(turn), side) for turn in turns]


def _layout(spots: list[Spot], **fields: Any) -> Layout:
    objects = [
        {"label": label, "box": [round(centre + sign * side / 2, 3) for sign in (-1, 1) for centre in (x, y)]}
        for label, x, y, side in spots
    ]
    return Layout(objects=objects, **fields)
