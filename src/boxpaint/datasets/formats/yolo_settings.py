"""Reads a YOLO set's classes and splits from Ultralytics' `data.yaml`, or Darknet's `.data` and `.names`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from boxpaint.datasets.folders import file_name
from boxpaint.datasets.source import Source
from boxpaint.datasets.splits import names_a_split
from boxpaint.documents import YAML_SUFFIXES, read_document, read_lines
from boxpaint.errors import BoxpaintError

NAME_LISTS = ("classes.txt", "labels.txt", "names.txt", "labelmap.txt", ".names", ".labels")
_USUAL_NAMES = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml")
# Whether the rows of each task hold keypoints.
_TASKS = {"pose": True, "segment": False, "obb": False}


@dataclass
class Settings:
    # The file that the names came from.
    file: Path | None = None
    names: dict[int, str] | None = None
    # Each split's folders and lists of photos, as written, and the folders that they may start from.
    splits: dict[str, list[str]] = field(default_factory=dict)
    top: str = ""
    folder: Path | None = None
    # None if the file does not say whether long rows are keypoints or polygons.
    has_keypoints: bool | None = None


def read_settings(source: Source, files: list[Path]) -> Settings:
    """Reads the data set's settings file. A file in a parent folder gives class names, but no splits."""
    if files:
        settings = _read_file(source, _choose(source, files))
    else:
        above = (folder / name for folder in (source.root, *source.root.parents[:2]) for name in _USUAL_NAMES)
        file = next(filter(Path.is_file, above), None)
        settings = _read_file(source, file) if file else Settings()
        settings.splits = {}
    if settings.names is None and (file := _find_name_list(source)):
        settings.file, settings.names = file, _read_name_list(file)
    return settings


def _choose(source: Source, files: list[Path]) -> Path:
    def rank(file: Path) -> tuple[int, bool, bool]:
        return len(file.parts), file.name.lower() not in _USUAL_NAMES, file.suffix.lower() == ".data"

    best = [file for file in files if rank(file) == min(map(rank, files))]
    if len(best) > 1:
        raise BoxpaintError(f"{source.path} holds both {best[0]} and {best[1]}. Give one of them as DATA")
    return best[0]


def _read_file(source: Source, file: Path) -> Settings:
    content: Any
    if file.suffix.lower() in YAML_SUFFIXES:
        content = read_document(file)
    else:
        pairs = (line.partition("=") for line in read_lines(file))
        content = {key.strip(): value.strip() for key, _, value in pairs}
    if not isinstance(content, dict):
        return Settings()
    splits = {
        key: [str(place) for place in (value if isinstance(value, list) else [value])]
        for key, value in content.items()
        if names_a_split(str(key)) and value
    }
    names = _names(source, file, content.get("names"))
    if (
        names
        and (count := str(content.get("nc", content.get("classes")))).isdecimal()
        and count != str(len(names))
    ):
        source.problems.add("Settings whose number of classes is not their number of names", file)
    keypoints = True if "kpt_shape" in content else _TASKS.get(str(content.get("task")))
    return Settings(file, names, splits, str(content.get("path") or ""), file.parent, keypoints)


def _names(source: Source, file: Path, names: Any) -> dict[int, str] | None:
    if names is None:
        return None
    if isinstance(names, str):
        # Darknet gives the path of a file of names, relative to its own folder. Only the file's name is used.
        listed = source.companion(file_name(names).lower())
        if listed or file.suffix.lower() == ".data":
            return _read_name_list(listed) if listed else None
    numbered = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(numbered, dict) or not all(
        str(index).isdecimal() and isinstance(name, str | int | float) for index, name in numbered.items()
    ):
        raise BoxpaintError(f"{file}: names is {names!r:.60}. Write a list, as in names: ['cat', 'dog']")
    return {int(index): str(name) for index, name in numbered.items()}


def _find_name_list(source: Source) -> Path | None:
    """Finds the list of class names nearest the top of the data set, or else just above it."""
    nearby = [
        folder / name
        for folder in (source.root, source.root.parent)
        for name in source.folders.files(folder)
        if name.lower().endswith(NAME_LISTS)
    ]
    inside = sorted(
        (file for file in source.files if file.name.lower().endswith(NAME_LISTS)),
        key=lambda file: len(file.parts),
    )
    found = [
        file for file in inside or nearby if file.suffix.lower() != ".txt" or file.name.lower() in NAME_LISTS
    ]
    for other in found[1:]:
        if len(other.parts) == len(found[0].parts) and _read_name_list(other) != _read_name_list(found[0]):
            raise BoxpaintError(
                f"{found[0]} and {other} list different classes. Keep one, or add a data.yaml with names"
            )
    return found[0] if found else None


def _read_name_list(file: Path) -> dict[int, str]:
    return dict(enumerate(filter(None, read_lines(file))))
