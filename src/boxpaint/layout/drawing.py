"""Boxes drawn over pictures, and pictures laid out on a sheet."""

import zlib
from collections.abc import Iterable, Mapping, Sequence

from PIL import Image, ImageDraw

from boxpaint.layout.lettering import lettering
from boxpaint.layout.types import Layout, LayoutObject, label_key

# These are dark enough for white text. The first ones are the easiest to tell apart.
PALETTE = (
    *("#1565c0", "#e65100", "#2e7d32", "#6a1b9a", "#c62828", "#00838f", "#827717"),
    *("#ad1457", "#4e342e", "#283593", "#00695c", "#37474f", "#0277bd"),
)
SHEET_GROUND = "#eceff1"


def label_color(label: str) -> str:
    return PALETTE[zlib.crc32(label_key(label).encode()) % len(PALETTE)]


def _label_colors(layout: Layout) -> dict[str, str]:
    """Each label's own colour, or the next free one if another label of this layout has it."""
    by_key: dict[str, str] = {}
    for key in sorted({label_key(item.label) for item in layout.objects}):
        start = PALETTE.index(label_color(key))
        free = (color for color in PALETTE[start:] + PALETTE[:start] if color not in by_key.values())
        by_key[key] = next(free, PALETTE[start])
    return {item.label: by_key[label_key(item.label)] for item in layout.objects}


def draw_layout(layout: Layout, size: tuple[int, int], image: Image.Image | None = None) -> Image.Image:
    """The layout's boxes over `image`, scaled to `size`, or on white. Each label is written once."""
    colors = _label_colors(layout)
    canvas = draw_boxes(layout, size, image, colors)
    _write_labels(canvas, {label_key(item.label): item for item in layout.objects}.values(), colors)
    return canvas


def draw_boxes(
    layout: Layout, size: tuple[int, int], image: Image.Image | None, colors: Mapping[str, str]
) -> Image.Image:
    """Boxes and outlines in their labels' colours, without any text."""
    if image is None:
        canvas = Image.new("RGB", size, "white")
    else:
        canvas = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    pen = ImageDraw.Draw(canvas)
    for item in layout.objects:
        color = colors[item.label]
        if (outline := item.outline(size)) is not None:
            canvas.paste(color, mask=outline.point(lambda value: value // 4))
        x0, y0, x1, y1 = (value * (size[axis % 2] - 1) for axis, value in enumerate(item.box))
        pen.rectangle((x0, y0, x1, y1), outline=color, width=max(1, min(size) // 200))
    return canvas


def _write_labels(canvas: Image.Image, objects: Iterable[LayoutObject], colors: Mapping[str, str]) -> None:
    """Writes each label above its box. A label that would cover another one moves down."""
    pen, taken = ImageDraw.Draw(canvas), Image.new("1", canvas.size)
    for item in objects:
        text, font = lettering(item.label, max(10, min(canvas.size) // 28))
        x, y = item.box[0] * (canvas.width - 1), item.box[1] * (canvas.height - 1)
        height = int(font.getbbox("gh")[3]) + 2
        width = int(font.getlength(text)) + 4
        left, top = max(0, min(int(x), canvas.width - width)), max(0, int(y) - height)
        while (
            taken.crop((left, top, left + width, top + height)).getbbox()
            and top + 2 * height <= canvas.height
        ):
            top += height
        taken.paste(1, tag := (left, top, left + width, top + height))
        canvas.paste(colors[item.label], tag)
        pen.text((left + 2, top), text, fill="white", font=font)


def fit(size: tuple[int, int], side: int) -> tuple[int, int]:
    """`size`, scaled so that its longer side is `side`."""
    return max(1, round(size[0] * side / max(size))), max(1, round(size[1] * side / max(size)))


def sheet(images: Sequence[Image.Image], columns: int, gap: int = 6) -> Image.Image:
    """The images in rows, each centred in a cell as large as the largest."""
    columns = min(columns, len(images))
    width, height = max(i.width for i in images) + gap, max(i.height for i in images) + gap
    page = Image.new("RGB", (columns * width + gap, -(-len(images) // columns) * height + gap), SHEET_GROUND)
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        left, top = (width + gap - image.width) // 2, (height + gap - image.height) // 2
        page.paste(image, (column * width + left, row * height + top))
    return page
