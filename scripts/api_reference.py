"""Writes docs/api.md from the docstrings and from `boxpaint/options.py`.

python scripts/api_reference.py
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boxpaint
from boxpaint import Layout, Pipeline, Result
from boxpaint.synthesis.job import Summary
from boxpaint.training.run import Report

PAGE = Path(__file__).parents[1] / "docs/api.md"
INTRODUCTION = """\
# Python API

Most keywords are also options of the matching command, with `-` for `_`. `None` means the default.
Bad input, an unknown keyword included, raises `boxpaint.BoxpaintError`.
`boxpaint.__version__` is the version.

This page is written by `python scripts/api_reference.py`, from the same text that `help()` shows.
"""
ENTRIES: dict[str, Any] = {
    "boxpaint.load": boxpaint.load,
    "pipe": Pipeline.__call__,
    "pipe.edit": Pipeline.edit,
    "pipe.predict": Pipeline.predict,
    "pipe.labels": Pipeline.labels,
    "pipe.config": Pipeline.config,
    "boxpaint.Result": Result,
    "result.save": Result.save,
    "boxpaint.Layout": Layout,
    "Layout.read": Layout.read,
    "Layout.read_all": Layout.read_all,
    "layout.changed": Layout.changed,
    "layout.write": Layout.write,
    "boxpaint.read_dataset": boxpaint.read_dataset,
    "boxpaint.Dataset": boxpaint.Dataset,
    "boxpaint.Sample": boxpaint.Sample,
    "boxpaint.train": boxpaint.train,
    "boxpaint.distill": boxpaint.distill,
    "Report": Report,
    "boxpaint.synthesize": boxpaint.synthesize,
    "Summary": Summary,
    "boxpaint.evaluate": boxpaint.evaluate,
}


def section(name: str, thing: Any) -> Iterator[str]:
    parameters = dict(inspect.signature(thing).parameters) if inspect.isroutine(thing) else {}
    parameters.pop("self", None)
    shown = [
        key for key, one in parameters.items() if one.default is one.empty or one.kind != one.KEYWORD_ONLY
    ]
    shown = [f"{key}=" if parameters[key].kind == inspect.Parameter.KEYWORD_ONLY else key for key in shown]
    shown = ["**changes" if key == "changes" else key for key in shown] + ["..."] * (
        len(shown) < len(parameters)
    )
    yield f"## `{name}({', '.join(shown)})`" if inspect.isroutine(thing) else f"## `{name}`"
    rows = []
    for paragraph in (inspect.getdoc(thing) or "").split("\n\n"):
        title, _, body = paragraph.partition("\n")
        if title == "Example:":
            yield f"```python\n{textwrap.dedent(body)}\n```"
        elif title in ("Args:", "Keyword Args:", "Attributes:"):
            for key, text in re.findall(r"^    (\w+): (.*(?:\n        .*)*)", body, re.MULTILINE):
                default = parameters[key].default if key in parameters else None
                note = f" Default: `{default!r}`." if isinstance(default, int | float | str) else ""
                rows.append(f"| `{key}` | {' '.join(text.split())}{note} |")
        else:
            yield paragraph
    if rows:
        yield "\n".join(["| Name | Meaning |", "|---|---|", *rows])


def page() -> str:
    return "\n".join([INTRODUCTION, *(f"{part}\n" for entry in ENTRIES.items() for part in section(*entry))])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
