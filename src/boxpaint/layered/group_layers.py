"""Layers for a network that reads layouts, when it cannot take one in a single pass. No torch."""

from collections.abc import Iterator

import numpy as np

from boxpaint.layered.settings import Layering
from boxpaint.layered.stack import LayerMasks, LayerSpec, LayerStack, Subject
from boxpaint.layout import Layout
from boxpaint.layout.depth import blend_weights, body, coverage, front_to_back, hidden, raised, shared_area
from boxpaint.layout.regions import WHOLE


def group_stack(
    layout: Layout, grid: tuple[int, int], layering: Layering, max_objects: int | None, takes_masks: bool
) -> LayerStack:
    """Too many boxes are split into groups of neighbours. A mask that it cannot take gets its own layer.

    The network knows no depth. So an object that `z` puts in front of another gets a layer too, which leaves
    out the objects behind it.
    """
    layout = layout.without_objects(hidden(layout, boxes_cover=False))
    most, scene = max_objects or len(layout.objects), layout.with_objects
    items = front_to_back(layout)
    outlined = [item.has_outline and not takes_masks for item in items]
    in_front = raised(items)
    has_layer = [any(reasons) for reasons in zip(outlined, in_front, strict=True)]
    if not layering.layered or (len(items) <= most and not any(has_layer)):
        return LayerStack.flat(layout, None)
    masks = [
        body(item, WHOLE, grid).astype(np.float32) if own and not item.has_outline else coverage(item, grid)
        for item, own in zip(items, has_layer, strict=True)
    ]
    weights, uncovered = blend_weights(items, masks, layering.overlap == "front")
    boxes = [index for index in range(len(items)) if not outlined[index]]
    layers: list[LayerSpec] = []
    for at, (item, mask, weight) in enumerate(zip(items, masks, weights, strict=True)):
        if has_layer[at] and weight.any():
            near = [
                index for index, one in enumerate(items) if index != at and shared_area(item.box, one.box)
            ]
            around = [items[i] for i in near if items[i].z >= item.z and not outlined[i]][: most - 1]
            behind = [masks[index] for index in near if items[index].z < item.z]
            # The layer sees bare ground in place of the objects behind it. Otherwise it would continue them.
            own = LayerMasks(weight, np.maximum(mask, 1 - np.max(behind, axis=0)) if behind else None)
            subject = Subject(item, mask, scene(around))
            layers.append(LayerSpec(item.label, scene([item, *around]), own, own, subject))
    centres = np.array([item.box for item in items]).reshape(-1, 2, 2).mean(1)
    groups = list(_neighbours(boxes, centres, most))
    for group in groups:
        weight = sum((weights[index] for index in group if not has_layer[index]), uncovered / len(groups))
        members, own = scene([items[index] for index in group]), LayerMasks(weight)
        layers.append(LayerSpec(f"{len(group)} boxes", members, own, own))
    whole = LayerSpec("whole picture", layout) if len(items) <= most else None
    backdrop = scene([]) if any(in_front) else None
    return LayerStack(layers, whole, None, backdrop, guides_each_layer=any(in_front))


def _neighbours(indices: list[int], centres: np.ndarray, most: int) -> Iterator[list[int]]:
    """Splits the boxes into the fewest groups of at most `most`, cutting across the longer side."""
    if len(indices) <= most:
        yield indices
        return
    axis, groups = np.ptp(centres[indices], axis=0).argmax(), -(-len(indices) // most)
    ordered = sorted(indices, key=lambda index: centres[index, axis])
    cut = len(indices) * (groups // 2) // groups
    yield from _neighbours(ordered[:cut], centres, most)
    yield from _neighbours(ordered[cut:], centres, most)
