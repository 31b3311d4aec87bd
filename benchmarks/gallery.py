"""The pictures of the README and the docs: example layouts with their first pictures at the default settings.

python benchmarks/gallery.py docs/pictures
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import boxpaint
from boxpaint import Layout, LayoutObject
from boxpaint.layout.drawing import draw_layout, sheet
from boxpaint.layout.moving import carried
from boxpaint.layout.regions import box_array, shared_areas

EXAMPLES = Path(__file__).parents[1] / "examples"
CELL, SAMPLES = (192, 192), 4


def enlarged(images: list[Image.Image]) -> list[Image.Image]:
    return [image.resize(CELL, Image.Resampling.LANCZOS) for image in images]


def edits(pipe: boxpaint.Pipeline, layout: Layout, index: int, label: str) -> list[Image.Image]:
    """A picture, and it with one object removed, moved, resized and relabelled, and with a copy added."""
    picture, item = pipe(layout).images[0], layout.objects[index]
    rest, box = [other for other in layout.objects if other is not item], np.array(item.box)
    corners = np.random.default_rng(0).random((999, 2)) * (1 - box[2:] + box[:2])
    places = np.hstack([corners, corners + box[2:] - box[:2]])
    moved = carried(item, item.box, tuple(places[shared_areas(places, box_array(layout)).sum(1).argmin()]))
    smaller = carried(item, item.box, tuple(0.8 * box + 0.2 * box[[2, 3, 0, 1]]))
    relabelled = LayoutObject(label=label, box=item.box)
    shown = [draw_layout(Layout(objects=[item]), CELL, picture)]
    for new in ([], [moved], [smaller], [relabelled], [item, moved]):
        edited = pipe.edit(picture, target=layout.changed(objects=[*rest, *new])).images[0]
        shown.append(draw_layout(Layout(objects=new[-1:]), CELL, edited))
    return shown


def main() -> None:
    cells, shapes = boxpaint.load("cells"), boxpaint.load("shapes")
    smear, scene = Layout.read(EXAMPLES / "cells.json"), Layout.read(EXAMPLES / "shapes.json")
    first = []
    for pipe, layout in ((cells, smear), (shapes, scene)):
        first += [draw_layout(layout, CELL), *enlarged(pipe(layout, n=SAMPLES).images)]
    pictures = {"gallery": sheet(first, SAMPLES + 1), "layers": shapes(scene, save_layers=True).layers[0]}
    for pipe in (cells, shapes):
        layouts = Layout.read_all(EXAMPLES / f"{pipe.name}-unusual.jsonl")
        drawn = [draw_layout(layout, CELL) for layout in layouts] + enlarged(pipe(layouts).images)
        pictures[f"{pipe.name}-unusual"] = sheet(drawn, len(layouts))
    pictures["edits"] = sheet([*edits(cells, smear, 1, "WBC"), *edits(shapes, scene, 0, "blue square")], 6)
    for name, picture in pictures.items():
        picture.save(Path(sys.argv[1], f"{name}.jpg"), quality=92, subsampling=0)


if __name__ == "__main__":
    main()
