"""The README's picture: example layouts, each with its first pictures at the default settings.

python benchmarks/gallery.py docs/pictures/cells.jpg
"""

import sys
from pathlib import Path

from PIL import Image

import boxpaint
from boxpaint.layout.drawing import draw_layout, sheet

EXAMPLES = Path(__file__).parents[1] / "examples"
CELL, SAMPLES = (192, 192), 4


def main() -> None:
    pipe, cells = boxpaint.load(), []
    two_white_cells = boxpaint.Layout.read_all(EXAMPLES / "cells-unusual.jsonl")[1]
    for layout in (boxpaint.Layout.read(EXAMPLES / "cells.json"), two_white_cells):
        cells.append(draw_layout(layout, CELL))
        cells += [image.resize(CELL, Image.Resampling.LANCZOS) for image in pipe(layout, n=SAMPLES).images]
    sheet(cells, SAMPLES + 1).save(sys.argv[1], quality=93, subsampling=0)


if __name__ == "__main__":
    main()
