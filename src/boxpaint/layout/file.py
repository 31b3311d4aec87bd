"""Layout files: `.json` and `.yaml` hold one layout, and `.jsonl` one per line."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from boxpaint.documents import YAML_SUFFIXES, read_document, read_json_lines, yaml_text
from boxpaint.errors import BoxpaintError
from boxpaint.layout.types import Layout, layout_problem

LAYOUT_SUFFIXES = (".json", ".jsonl", *YAML_SUFFIXES)


def read_layouts(path: Path) -> list[Layout]:
    if path.suffix.lower() != ".jsonl":
        return [_check(read_document(path), path, str(path))]
    layouts = [_check(content, path, f"{path}, line {number}") for number, content in read_json_lines(path)]
    if not layouts:
        raise BoxpaintError(f"{path} is empty. Write one layout on each line")
    return layouts


def _check(content: Any, path: Path, place: str) -> Layout:
    if not isinstance(content, dict):
        raise BoxpaintError(
            f'{place} is not a layout. Write {{"objects": [...]}}, or one such on each line of a .jsonl file'
        )
    try:
        return Layout.model_validate(content, context={"folder": path.parent})
    except ValidationError as error:
        raise BoxpaintError(f"{place}: {layout_problem(error)}") from None


def layout_text(layout: Layout, suffix: str) -> str:
    if suffix.lower() in YAML_SUFFIXES:
        return yaml_text(layout.to_dict())
    return json.dumps(layout.to_dict(), indent=None if suffix.lower() == ".jsonl" else 2) + "\n"
