"""Which objects an edited picture shows. No torch."""

import numpy as np

from boxpaint.editing.plan import EditPlan, Patch
from boxpaint.layout import LayoutObject
from boxpaint.sampling.visibility import Labels, Reason, hidden_by_z, hidden_objects, is_too_small


def labels_after(edit: EditPlan) -> Labels:
    """An object that the edit leaves alone keeps its label, however small or crowded it is."""
    target, spec = edit.generation.with_options(edit.target), edit.spec
    changes = edit.difference.changes
    drawn = {change.new.box for change in changes if change.new and not change.keeps_look}
    patches = edit.drawing()
    reasons: dict[int, Reason] = {
        index: "small"
        for index, item in enumerate(target.objects)
        if item.box in drawn and all(_is_too_small_in(patch, item, edit) for patch in patches)
    }
    source, layering = edit.source, edit.generation.layering
    already = {source.objects[index].box for index in hidden_objects(source, spec, layering)}
    for index in hidden_objects(target, spec, layering):
        if target.objects[index].box not in already:
            reasons[index] = "hidden"
    return Labels.without(target, reasons | dict.fromkeys(hidden_by_z(target, spec), "hidden"))


def _is_too_small_in(patch: Patch, item: LayoutObject, edit: EditPlan) -> bool:
    """Also true if the patch does not draw the object at all."""
    size, window = edit.picture.size, patch.window
    if not any(np.array_equal(zone.box, np.multiply(item.box, 2 * size)) for zone in window.zones):
        return True
    width, height = np.multiply(size, window.working) / window.size
    return is_too_small(item, size, (width, height), edit.spec)
