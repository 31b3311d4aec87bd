"""The captions of a layout: given, or made from its labels. No torch."""

import re
from collections.abc import Callable

from boxpaint.errors import BoxpaintError
from boxpaint.layered.settings import Layering
from boxpaint.layout import Layout, LayoutObject, label_key
from boxpaint.layout.depth import front_to_back
from boxpaint.layout.types import name_object

PLAIN_BACKGROUND = "a plain background"
_PLACE_WORD = re.compile(r"\b(?:in|on|at|inside|under|against|near|beside)\s+", re.IGNORECASE)


def object_caption(item: LayoutObject) -> str:
    if item.prompt:
        return item.prompt
    name = item.label.replace("_", " ")
    if re.match(r"(an?|the) ", name, re.IGNORECASE):
        return name
    return f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


def background_caption(layout: Layout) -> str:
    """The layout's background. Without one, the end of the prompt after a word such as "in" is used."""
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
    """Refuses a caption that the text encoder would cut short, unless sampling can do without it."""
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
