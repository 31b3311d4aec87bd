"""Layout files: `.json` and `.yaml` hold one layout, and `.jsonl` one per line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from boxpaint.documents import YAML_SUFFIXES, read_document, read_json_lines, yaml_text

LAYOUT_SUFFIXES = (".json", ".jsonl", *YAML_SUFFIXES)


def read_contents(path: Path) -> Iterator[tuple[Any, str]]:
    """What the file holds for each layout, and a name for its place in the file."""
    if path.suffix.lower() != ".jsonl":
        yield read_document(path), str(path)
    else:
        yield from ((content, f"{path}, line {number}") for number, content in read_json_lines(path))


def layout_text(content: dict[str, Any], suffix: str) -> str:
    if suffix.lower() in YAML_SUFFIXES:
        return yaml_text(content)
    return json.dumps(content, indent=None if suffix.lower() == ".jsonl" else 2) + "\n"
