"""The captions of a layout, and its layers for a text-to-image model. No torch."""

import re
from collections.abc import Callable

from boxpaint.errors import BoxpaintError
from boxpaint.layout import Layout, LayoutObject, label_key
from boxpaint.layout.depth import area, blend_weights, coverage, front_to_back, shared_area
from boxpaint.layout.types import name_object
from boxpaint.models.config import Layering
from boxpaint.rendering.stack import Plane, Stack, Subject

PLAIN_BACKGROUND = "a plain background"
# An object stands on one behind it that holds this much of its box.
STANDING_SHARE = 0.9
_PLACE_WORD = re.compile(r"\b(?:in|on|at|inside|under|against|near|beside)\s+", re.IGNORECASE)


def object_caption(item: LayoutObject) -> str:
    if item.prompt:
        return item.prompt
    name = item.label.replace("_", " ")
    if re.match(r"(an?|the) ", name, re.IGNORECASE):
        return name
    return f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


def background_caption(layout: Layout) -> str:
    """The given one, else the prompt's ending from a word such as "in", if that names no object."""
    if layout.background:
        return layout.background
    prompt, names = layout.prompt or "", {label_key(item.label).split()[-1] for item in layout.objects}
    for place in (prompt, *(prompt[word.end() :] for word in _PLACE_WORD.finditer(prompt))):
        if place and not any(re.search(rf"\b{re.escape(name)}", place.casefold()) for name in names):
            return place
    return PLAIN_BACKGROUND


def whole_caption(layout: Layout) -> str:
    if layout.prompt:
        return layout.prompt
    objects = " and ".join(map(object_caption, reversed(front_to_back(layout))))
    return ", ".join(filter(None, (objects, layout.background)))


def check_captions(
    layout: Layout, layering: Layering, overflow: Callable[[str], str | None], source: object
) -> None:
    """Refuses what the text encoder would cut short. A default whole caption is not needed beside layers."""
    layered = bool(layout.objects and layering.layered)
    captions = {
        "prompt": layout.prompt if layered else whole_caption(layout),
        "background": layout.background,
        "the negative prompt": layout.negative_prompt,
    }
    for index, item in enumerate(layout.objects if layered else ()):
        captions[f"{name_object(index, item.label)}: its prompt"] = object_caption(item)
    for name, caption in captions.items():
        if caption and (problem := overflow(caption)):
            raise BoxpaintError(f"{source}: {name} {problem}. Shorten it.")


def caption_stack(
    layout: Layout, grid: tuple[int, int], layering: Layering, fits: Callable[[str], bool]
) -> Stack[str | None]:
    whole, negative = whole_caption(layout), layout.negative_prompt or None
    if not layout.objects or not layering.layered:
        return Stack.flat(whole, negative)
    items, background = front_to_back(layout), background_caption(layout)
    masks = [coverage(item, grid) for item in items]
    weights, uncovered = blend_weights(masks, layering.overlap == "front")
    planes: list[Plane[str | None]] = []
    for index, (item, mask, weight) in enumerate(zip(items, masks, weights, strict=True)):
        if not weight.any():
            continue
        caption, setting = object_caption(item), None
        if layering.in_setting:
            # A box holds more than its object, and the rest must match what lies around it.
            setting = ", ".join([*_ground_under(item, items[index + 1 :]), background])
            caption, setting = (both, setting) if fits(both := f"{caption}, {setting}") else (caption, None)
        planes.append(Plane(object_caption(item), caption, weight, Subject(item, mask, setting)))
    if uncovered.any():
        planes.append(Plane(background, background, uncovered))
    return Stack(planes, Plane("whole picture", whole) if fits(whole) else None, negative)


def _ground_under(item: LayoutObject, behind: list[LayoutObject]) -> list[str]:
    for other in behind:
        holds = shared_area(item.box, other.box) >= STANDING_SHARE * area(item.box)
        if holds and area(other.box) >= 2 * area(item.box):
            return [object_caption(other)]
    return []
