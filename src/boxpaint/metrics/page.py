"""A report as one HTML page that needs no other file. No torch."""

import base64
import io
from collections.abc import Iterable
from html import escape
from typing import Any

from PIL import ImageDraw

from boxpaint.jobs.picture_folder import REPORT_MARK
from boxpaint.layout import Box, Layout
from boxpaint.layout.drawing import draw_layout, fit
from boxpaint.metrics.report import Example, Report, Table

SIDE = 320
MISSED, EXTRA = "#ff1744", "#ffd600"
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1080px; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1.2rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .9rem; border-bottom: 1px solid #dde1e8; text-align: right }
th:first-child, td:first-child, .facts td { text-align: left }
.facts td:first-child { white-space: nowrap; color: #5b6575 }
.note { background: #fff6dd; border-left: 4px solid #e9b200; padding: .5rem .9rem }
.pictures { display: grid; grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)); gap: 1rem }
figure { margin: 0 } img { width: 100%; border-radius: 4px } figcaption { font-size: 13px; color: #5b6575 }
"""


def report_page(report: Report) -> str:
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8">{REPORT_MARK}',
        '<meta name="viewport" content="width=device-width">',
        f"<title>boxpaint eval</title><style>{STYLE}</style>",
        "<h1>Scores</h1>",
        *(f'<p class="note">{escape(note)}</p>' for note in report.notes),
        *map(_table, report.tables()),
        '<h2>Protocol</h2><table class="facts">',
        *(_row("td", fact) for fact in report.facts()),
        "</table>",
    ]
    for title, examples in (("Best", report.best), ("Worst", report.worst)):
        if examples:
            parts += [
                f"<h2>{title} pictures</h2>",
                "<p>Red crosses mark missed objects, and yellow boxes extra ones.</p>",
            ]
            parts.append(f'<div class="pictures">{"".join(map(_figure, examples))}</div>')
    return "\n".join(parts) + "\n"


def _table(table: Table) -> str:
    return f"<table>{_row('th', table.header)}{''.join(_row('td', row) for row in table.rows)}</table>"


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _figure(example: Example) -> str:
    (sample, match), image = example, example.sample.open_image()
    image = draw_layout(
        Layout(objects=[verdict.item for verdict in match.objects]), fit(image.size, SIDE), image
    )
    pen = ImageDraw.Draw(image)

    def pixels(box: Box) -> Any:
        return [value * (image.size[axis % 2] - 1) for axis, value in enumerate(box)]

    for x0, y0, x1, y1 in (pixels(item.box) for item in match.missed):
        pen.line([(x0, y0), (x1, y1), (x1, y0), (x0, y1), (x0, y0), (x1, y0)], MISSED, 2)
        pen.line([(x0, y1), (x1, y1)], MISSED, 2)
    for found in match.extra:
        x0, y0, x1, y1 = pixels(found.box)
        pen.rectangle((x0, y0, max(x0, x1), max(y0, y1)), outline=EXTRA, width=2)
    image.save(file := io.BytesIO(), "JPEG", quality=88)
    placed = len(match.objects) - len(match.missed)
    name = sample.image_path.name if sample.image_path else ""
    caption = escape(f"{name}: {placed} of {len(match.objects)} placed, {len(match.extra)} extra")
    source = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return f'<figure><img alt="" src="{source}"><figcaption>{caption}</figcaption></figure>'
