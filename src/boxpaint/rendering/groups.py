"""The layers of a layout that a trained model cannot take whole: too many objects, or outlines. No torch."""

from collections.abc import Iterator

import numpy as np

from boxpaint.layout import Layout, LayoutObject
from boxpaint.layout.depth import blend_weights, coverage, front_to_back, shared_area
from boxpaint.models.config import Layering, ModelConfig
from boxpaint.rendering.stack import Plane, Reach, Stack, Subject


def group_stack(
    layout: Layout, grid: tuple[int, int], layering: Layering, config: ModelConfig
) -> Stack[Layout | None]:
    """Boxes go in groups of neighbours. An outline is a layer that shows only inside it."""
    most = config.network.max_objects or len(layout.objects)

    def needs_own_layer(item: LayoutObject) -> bool:
        return item.has_outline and not config.network.masks

    def scene(objects: list[LayoutObject]) -> Layout:
        return layout.model_copy(update={"objects": tuple(objects)})

    if not layering.layered or (
        len(layout.objects) <= most and not any(map(needs_own_layer, layout.objects))
    ):
        return Stack.flat(layout, None)
    items = front_to_back(layout)
    masks = [coverage(item, grid) for item in items]
    weights, uncovered = blend_weights(masks, layering.overlap == "front")
    boxes = [index for index, item in enumerate(items) if not needs_own_layer(item)]
    planes: list[Plane[Layout | None]] = []
    for item, mask, weight in zip(items, masks, weights, strict=True):
        if needs_own_layer(item) and weight.any():
            around = [items[index] for index in boxes if shared_area(item.box, items[index].box)][: most - 1]
            planes.append(
                Plane(
                    item.label,
                    scene([item, *around]),
                    Reach(weight),
                    Reach(weight),
                    Subject(item, mask, scene(around)),
                )
            )
    centres = np.array([item.box for item in items]).reshape(-1, 2, 2).mean(1)
    groups = list(_neighbours(boxes, centres, most))
    for group in groups:
        weight = sum((weights[index] for index in group), uncovered / len(groups))
        planes.append(
            Plane(
                f"{len(group)} boxes", scene([items[index] for index in group]), Reach(weight), Reach(weight)
            )
        )
    return Stack(planes, Plane("whole picture", layout) if len(items) <= most else None, None)


def _neighbours(indices: list[int], centres: np.ndarray, most: int) -> Iterator[list[int]]:
    """The fewest groups of at most `most`, by cutting across the longer side."""
    if len(indices) <= most:
        yield indices
        return
    axis, groups = np.ptp(centres[indices], axis=0).argmax(), -(-len(indices) // most)
    ordered = sorted(indices, key=lambda index: centres[index, axis])
    cut = len(indices) * (groups // 2) // groups
    yield from _neighbours(ordered[:cut], centres, most)
    yield from _neighbours(ordered[cut:], centres, most)
