"""The pictures of the README and the docs: example layouts with their first pictures at the default settings.

python benchmarks/gallery.py docs/pictures
"""

import sys
from pathlib import Path

from PIL import Image

import boxpaint
from boxpaint import Layout
from boxpaint.layout.drawing import draw_layout, sheet

EXAMPLES = Path(__file__).parents[1] / "examples"
CELL, SAMPLES = (192, 192), 4


def enlarged(images: list[Image.Image]) -> list[Image.Image]:
    return [image.resize(CELL, Image.Resampling.LANCZOS) for image in images]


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
    for name, picture in pictures.items():
        picture.save(Path(sys.argv[1], f"{name}.jpg"), quality=92, subsampling=0)


if __name__ == "__main__":
    main()
