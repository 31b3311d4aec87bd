"""Whether a detector agrees with a picture's labels. No torch."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from boxpaint.detection.placement import Detection, match
from boxpaint.layout import Layout, LayoutObject, label_key
from boxpaint.layout.depth import area

# The detector is weakest on the rare classes that are most wanted. So a low score confirms an object,
# and only a high one counts as an extra object.
CONFIRMING_SCORE, EXTRA_SCORE = 0.3, 0.6


class Checked(NamedTuple):
    # The layout, with its boxes tightened.
    layout: Layout
    missing: list[str]
    extra: list[str]


def check_labels(
    layout: Layout,
    detections: Sequence[Detection],
    known: Collection[str],
    before: tuple[Layout, Sequence[Detection]] | None = None,
) -> Checked:
    """Checks the objects with `known` labels. `before` is the real photo, if any: its objects always pass."""
    keys, result = set(map(label_key, known)), match(layout, detections, CONFIRMING_SCORE)
    real = {item.box for item in before[0].objects} if before else set()
    judged = [one for one in result.objects if label_key(one.item.label) in keys and one.item.box not in real]
    extra = [found for found in result.extra if found.score >= EXTRA_SCORE]
    if before:
        seen = Layout(
            objects=[
                {"label": found.label, "box": found.box}
                for found in before[1]
                if found.score >= CONFIRMING_SCORE and area(found.box)
            ]
        )
        extra = match(seen, extra).extra
    tight = {(one.item.label, one.item.box): _tightened(one.item, one.found) for one in judged if one.found}
    return Checked(
        layout.with_objects(tight.get((item.label, item.box), item) for item in layout.objects),
        [one.item.label for one in judged if one.found is None],
        [found.label for found in extra],
    )


def _tightened(item: LayoutObject, found: Detection) -> LayoutObject:
    """Moves a box halfway to its detection, since both are about equally far off. An outline is not moved."""
    if item.has_outline:
        return item
    return item.model_copy(update={"box": tuple(np.mean([item.box, found.box], axis=0).tolist())})
