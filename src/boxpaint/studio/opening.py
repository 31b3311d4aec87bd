"""Reading the files that users open on the page: pictures, layouts and annotations. No torch."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from boxpaint.datasets import is_layout_file, read_dataset
from boxpaint.datasets.formats.yolo_settings import NAME_LISTS
from boxpaint.documents import YAML_SUFFIXES, read_document
from boxpaint.errors import BoxpaintError
from boxpaint.keywords import checked
from boxpaint.layout.file import LAYOUT_SUFFIXES
from boxpaint.layout.image_file import IMAGE_FORMATS
from boxpaint.models.interface import ModelSource, ModelSpec
from boxpaint.options import GenerateOptions
from boxpaint.sampling.plan import GenerationPlan
from boxpaint.sampling.record import Origin, origin_of
from boxpaint.studio.messages import Annotations, Opened, Settings, Upload, decoded, png_url, read_photo

ANNOTATION_SUFFIXES = (".xml", ".txt", ".csv")


def open_file(content: bytes, name: str, side: int | None, models: Mapping[str, ModelSource]) -> Opened:
    """A layout file, or a picture with what it says about itself. `side` limits the returned image."""
    if (suffix := Path(name).suffix.lower()) in (*LAYOUT_SUFFIXES, *ANNOTATION_SUFFIXES):
        with _scratch_folder() as folder:
            path = _write(folder, name, content)
            if suffix in ANNOTATION_SUFFIXES or not is_layout_file(path):
                raise BoxpaintError(f"{name} looks like an annotation file. Open it together with its photo.")
            return Opened.checked({"layout": read_document(path) or {}}, name)
    photo = read_photo(content, name)
    fields: dict[str, Any] = {"size": photo.size}
    if origin := origin_of(photo, name):
        settings = origin.settings | {"seed": str(origin.settings.get("seed") or 0)}
        # The objects that do not show were part of what was asked for.
        layout = origin.layout.to_dict()
        layout["objects"] += origin.unlabelled
        fields |= {"layout": layout, "settings": settings, "model": origin.model}
        if origin.model in models:
            fields["request"] = _request_for(origin, models[origin.model].spec)
    if side:
        photo.thumbnail((side, side))
    return Opened.checked(fields | {"image": png_url(photo)}, name)


def _request_for(origin: Origin, config: ModelSpec) -> dict[str, Any] | None:
    """The fewest settings that draw the picture again, or None if none do.

    A record lists every setting in full. Asking for all of them would lose the preset that they came from.
    """
    recorded, found = origin.settings, []
    if recorded.get("seed") is None:
        return None

    def outcome(asked: dict[str, Any]) -> dict[str, Any]:
        options = checked(GenerateOptions, dict(Settings.checked(asked, "settings")), "settings")
        return GenerationPlan([origin.layout], options, config).settings()

    for preset in (None, "paper", "fast"):
        asked = {"seed": recorded["seed"]} | ({"preset": preset} if preset else {})
        with suppress(BoxpaintError):
            # One at a time, since a setting can change the default of a later one.
            for key in Settings.model_fields:
                if key in recorded and outcome(asked).get(key, recorded[key]) != recorded[key]:
                    asked[key] = recorded[key]
            if all(recorded.get(key, value) == value for key, value in outcome(asked).items()):
                found.append(asked | {"seed": str(recorded["seed"])})
    return min(found, key=len, default=None)


def read_annotations(photo: Upload, files: list[Upload]) -> Annotations:
    """The photo's objects, from one layout or annotation file and perhaps YOLO's list of classes."""
    with _scratch_folder() as folder:
        name = Path(_plain(photo.name))
        # A pasted photo may have no ending, and the readers know photos by theirs.
        ending = "" if name.suffix.lower() in IMAGE_FORMATS else ".png"
        photo_path = _write(folder, f"{name}{ending}", decoded(photo.content, photo.name))
        paths = [_write(folder, file.name, decoded(file.content, file.name)) for file in files]
        annotations = [path for path in paths if not _take_class_list(path)]
        if len(annotations) != 1:
            raise BoxpaintError(f"Open {photo.name} with one annotation file, not {len(annotations)}.")
        if is_layout_file(path := annotations[0]):
            return Annotations.checked({"layout": read_document(path) or {}}, path.name)
        if path.suffix.lower() not in (".json", ".jsonl", *ANNOTATION_SUFFIXES):
            raise BoxpaintError(f"{path.name} is no annotation file that the studio reads.")
        # A YOLO file names no photo. It belongs to the one that has its name.
        given = path.replace(photo_path.with_suffix(".txt")) if path.suffix.lower() == ".txt" else path
        data = read_dataset(given, images=folder)
        for sample in data:
            if sample.image_path and sample.image_path.name == photo_path.name:
                notes = [line for line in data.problems if "photo is missing" not in line]
                fields = {"layout": sample.layout.to_dict(), "notes": [_unplaced(n, folder) for n in notes]}
                return Annotations.checked(fields, path.name)
        raise BoxpaintError(f"{path.name} has no annotations for a photo called {photo.name}.")


def _take_class_list(path: Path) -> bool:
    """Whether the file lists YOLO's classes. A `data.yaml` also names folders, which must not be read."""
    if path.suffix.lower() in YAML_SUFFIXES and not is_layout_file(path):
        content = read_document(path)
        path.unlink()
        classes = {key: content[key] for key in ("names", "kpt_shape") if key in content}
        path.with_name("data.yaml").write_text(json.dumps(classes))
        return True
    return path.name.lower().endswith(NAME_LISTS)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """An empty folder, whose path is kept out of errors."""
    with TemporaryDirectory() as top:
        # The readers look up to two folders above a file for its companions.
        (folder := Path(top, "one", "two", "opened")).mkdir(parents=True)
        try:
            yield folder
        except BoxpaintError as error:
            raise BoxpaintError(_unplaced(str(error), folder)) from None


def _unplaced(message: str, folder: Path) -> str:
    return re.sub(rf"{re.escape(str(folder))}[\\/]?", "", message)


def _plain(name: str) -> str:
    """A file's name, without anything that would make it a path."""
    return re.sub(r"[\\/:\x00]", "_", name).lstrip(".") or "file"


def _write(folder: Path, name: str, content: bytes) -> Path:
    path = folder / _plain(name)
    try:
        path.write_bytes(content)
    except OSError as error:
        raise BoxpaintError(f"{name} cannot be opened: {error.strerror}.") from None
    return path
