"""The file that says which job a folder holds. No torch."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.files import write_whole
from boxpaint.models.config import check_format_version


def read_manifest(file: Path, version: int) -> dict[str, Any] | None:
    """None if there is none of ours."""
    manifest = read_document(file) if file.exists() else None
    if not (isinstance(manifest, dict) and {"format_version", "weights"} <= manifest.keys()):
        return None
    try:
        return dict(check_format_version(manifest, version))
    except ValueError as error:
        raise BoxpaintError(f"{file}: {error}") from None


def write_manifest(file: Path, manifest: Mapping[str, Any]) -> None:
    write_whole(file, json.dumps(manifest, indent=2) + "\n")


def check_same_job(
    folder: Path, earlier: Mapping[str, Any], manifest: Mapping[str, Any], descriptive: Collection[str]
) -> None:
    if changed := [key for key in manifest if key not in descriptive and earlier.get(key) != manifest[key]]:
        raise BoxpaintError(
            f"{folder} holds another job, which differs in: {', '.join(changed)}."
            " Name another folder, or add --overwrite."
        )
