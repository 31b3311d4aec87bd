"""Boxes drawn over pictures, and pictures laid out on a sheet."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw, ImageFont

from boxpaint.layout.types import Layout, label_key

# Dark enough for white text.
PALETTE = (
    *("#1565c0", "#2e7d32", "#6a1b9a", "#00838f", "#ad1457", "#4e342e", "#283593"),
    *("#827717", "#c62828", "#00695c", "#e65100", "#37474f", "#0277bd"),
)


def label_color(label: str) -> str:
    return PALETTE[zlib.crc32(label_key(label).encode()) % len(PALETTE)]


def draw_layout(layout: Layout, size: tuple[int, int], image: Image.Image | None = None) -> Image.Image:
    """The layout's boxes over `image`, scaled to `size`, or on white. Each label is written once."""
    if image is None:
        canvas = Image.new("RGB", size, "white")
    else:
        canvas = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    pen = ImageDraw.Draw(canvas)
    corners = {}
    for item in layout.objects:
        color = label_color(item.label)
        if (outline := item.outline(size)) is not None:
            canvas.paste(color, mask=outline.point(lambda value: value // 4))
        x0, y0, x1, y1 = (value * (size[axis % 2] - 1) for axis, value in enumerate(item.box))
        pen.rectangle((x0, y0, x1, y1), outline=color, width=max(1, min(size) // 200))
        corners[label_key(item.label)] = item.label, x0, y0
    _write_labels(canvas, corners.values())
    return canvas


def _write_labels(canvas: Image.Image, labels: Iterable[tuple[str, float, float]]) -> None:
    """Each above its corner, or as far below as it takes to leave the others readable."""
    pen, taken = ImageDraw.Draw(canvas), Image.new("1", canvas.size)
    font = ImageFont.load_default(max(10, min(canvas.size) // 28))
    height = int(font.getbbox("gh")[3]) + 2
    for label, x, y in labels:
        # Pillow's font has no accents.
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", label[:40]))
        width = int(font.getlength(text)) + 4
        left, top = max(0, min(int(x), canvas.width - width)), max(0, int(y) - height)
        while (
            taken.crop((left, top, left + width, top + height)).getbbox()
            and top + 2 * height <= canvas.height
        ):
            top += height
        taken.paste(1, tag := (left, top, left + width, top + height))
        canvas.paste(label_color(label), tag)
        pen.text((left + 2, top), text, fill="white", font=font)


def fit(size: tuple[int, int], side: int) -> tuple[int, int]:
    """`size`, scaled so that its longer side is `side`."""
    return max(1, round(size[0] * side / max(size))), max(1, round(size[1] * side / max(size)))


def sheet(images: Sequence[Image.Image], columns: int, gap: int = 6) -> Image.Image:
    """The images in rows, each centred in a cell as large as the largest."""
    columns = min(columns, len(images))
    width, height = max(i.width for i in images) + gap, max(i.height for i in images) + gap
    page = Image.new("RGB", (columns * width + gap, -(-len(images) // columns) * height + gap), "#eceff1")
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        left, top = (width + gap - image.width) // 2, (height + gap - image.height) // 2
        page.paste(image, (column * width + left, row * height + top))
    return page
