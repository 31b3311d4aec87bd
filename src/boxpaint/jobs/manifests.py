"""The file that says which job a folder holds. No torch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.files import write_whole
from boxpaint.validation import check_format_version

Manifest = dict[str, Any]


def read_manifest(file: Path, version: int, keys: type = dict) -> Manifest | None:
    """None if there is none of ours. `keys` is a struct of the keys that the caller relies on."""
    manifest = read_document(file) if file.exists() else None
    if not (isinstance(manifest, dict) and {"format_version", "weights"} <= manifest.keys()):
        return None
    try:
        manifest = dict(check_format_version(manifest, version))
    except ValueError as error:
        raise BoxpaintError(f"{file}: {error}") from None
    try:
        msgspec.convert(manifest, keys)
    except msgspec.ValidationError as error:
        raise BoxpaintError(
            f"{file} is damaged: {error}. Restore it, or run the job again into another folder."
        ) from None
    return manifest


def write_manifest(file: Path, manifest: Mapping[str, Any]) -> None:
    write_whole(file, json.dumps(manifest, indent=2) + "\n")
