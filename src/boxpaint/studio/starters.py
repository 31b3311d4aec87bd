"""What the page starts from: example layouts and suggested words. No torch.

A bundled model's examples are `examples/NAME.json`, which maps each title to a layout.
"""

import math
from pathlib import Path
from typing import Any

from boxpaint.datasets import shapes
from boxpaint.documents import read_document
from boxpaint.layout import Layout, label_key
from boxpaint.models.interface import ModelSpec

EXAMPLES = Path(__file__).with_name("examples")
# The example file for text-to-image models that have none of their own.
ANY_PROMPT = "text-to-image"

# All that a toy text-to-image model was taught.
TOY_WORDS = {"shapes": {"labels": shapes.LABELS, "backgrounds": list(shapes.GROUNDS)}}
COMMON_LABELS = ["dog", "cat", "person", "car", "tree", "house"]


def words_for(name: str, config: ModelSpec) -> dict[str, Any]:
    """The labels and backgrounds to suggest, and whether the model knows others too."""
    if config.classes is not None:
        return {"labels": list(config.classes), "backgrounds": [], "knows_any_word": False}
    words = TOY_WORDS.get(name, {"labels": COMMON_LABELS, "backgrounds": []})
    return words | {"knows_any_word": name not in TOY_WORDS}


def examples_for(name: str, config: ModelSpec) -> dict[str, Layout]:
    files = {file.stem: file for file in EXAMPLES.glob("*.json")}
    if config.classes is None:
        return _read(files[name if name in TOY_WORDS else ANY_PROMPT])
    # Its own examples come first. Another model's will do if it has their classes: a student of `cells`, say.
    for stem in sorted(files.keys() - {ANY_PROMPT, *TOY_WORDS}, key=lambda stem: (stem != name, stem)):
        examples = _read(files[stem])
        labels = {label_key(item.label) for layout in examples.values() for item in layout.objects}
        if all(map(config.knows, labels)):
            return examples
    return _from_classes(config)


def _read(file: Path) -> dict[str, Layout]:
    return {title: Layout.checked(layout, file) for title, layout in read_document(file).items()}


def _from_classes(config: ModelSpec) -> dict[str, Layout]:
    """The model's first classes, each at its usual size."""

    def square(label: str, x: float, y: float) -> dict[str, Any]:
        usual = config.object_sides.get(label)
        side = min(0.45, usual / math.sqrt(math.prod(config.size))) if usual else 0.3
        corners = x - side / 2, y - side / 2, x + side / 2, y + side / 2
        return {"label": label, "box": [round(value, 3) for value in corners]}

    centres = (0.5, 0.25), (0.75, 0.5), (0.5, 0.75), (0.25, 0.5)
    objects = [square(label, *centre) for label, centre in zip(config.classes or (), centres, strict=False)]
    return {
        "A few objects": Layout(objects=objects),
        "One object": Layout(objects=[square(objects[0]["label"], 0.5, 0.5)]),
    }
