"""Layout files: `.json` and `.yaml` hold one layout, and `.jsonl` one per line."""

import json
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from boxpaint.errors import BoxpaintError
from boxpaint.layout.types import Layout
from boxpaint.validation import first_problem

YAML_SUFFIXES = (".yaml", ".yml")
LAYOUT_SUFFIXES = (".json", ".jsonl", *YAML_SUFFIXES)


def read_layouts(path: Path) -> list[Layout]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise BoxpaintError(f"{path} cannot be read as UTF-8 text: {error}") from None
    if path.suffix.lower() != ".jsonl":
        return [_parse(text, path, str(path))]
    lines = enumerate(text.split("\n"), 1)
    return [_parse(line, path, f"{path}, line {number}") for number, line in lines if line.strip()]


def _parse(text: str, path: Path, place: str) -> Layout:
    try:
        data: Any = yaml.safe_load(text) if path.suffix.lower() in YAML_SUFFIXES else json.loads(text)
    except (ValueError, yaml.YAMLError) as error:
        raise BoxpaintError(f"{place}: {error}") from None
    try:
        return Layout.model_validate(data, context={"folder": path.parent})
    except ValidationError as error:
        raise BoxpaintError(f"{place}: {first_problem(error)}") from None


def layout_text(layout: Layout, suffix: str) -> str:
    if suffix.lower() in YAML_SUFFIXES:
        return yaml.safe_dump(layout.to_dict(), sort_keys=False, default_flow_style=None, allow_unicode=True)
    return json.dumps(layout.to_dict(), indent=None if suffix.lower() == ".jsonl" else 2) + "\n"
