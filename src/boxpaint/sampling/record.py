"""What each PNG says about how it was made. No torch."""

import json
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from PIL import Image, PngImagePlugin

from boxpaint.checksums import seal
from boxpaint.errors import BoxpaintError
from boxpaint.files import replacing
from boxpaint.layout import Layout
from boxpaint.validation import check_format_version

RECORD_FORMAT = 1
KEY = "boxpaint"


def attach_record(image: Image.Image, **fields: Any) -> None:
    # Pictures of earlier versions have no seal. `sealed` tells them from a picture that has lost its own.
    image.info[KEY] = json.dumps({"format_version": RECORD_FORMAT, "sealed": True, **fields})


def save_picture(image: Image.Image, path: Path) -> None:
    with replacing(path) as file:
        write_png(image, file)


def write_png(image: Image.Image, file: BinaryIO) -> None:
    """A sealed PNG with the image's record, which `Image.save` would leave out."""
    chunks = PngImagePlugin.PngInfo()
    if KEY in image.info:
        # Not compressed: Pillow refuses to open a file whose text inflates past 1 MB.
        chunks.add_text(KEY, image.info[KEY])
    # Photographs barely shrink at higher levels, which take three times as long.
    image.save(file, "PNG", pnginfo=chunks, compress_level=1)
    seal(file)


class Origin(NamedTuple):
    """How a picture was made, as far as its file can be trusted."""

    layout: Layout
    settings: dict[str, Any]
    model: str
    digest: str
    # The objects that were asked for but got no label, as they stand in a layout file.
    unlabelled: list[Any]


def origin_of(image: Image.Image, source: object) -> Origin | None:
    """None for a picture that is not one of ours."""
    if KEY not in image.info:
        return None
    try:
        record = check_format_version(json.loads(image.info[KEY]), RECORD_FORMAT)
        layout, model = Layout.checked(record["layout"], "its layout"), record["model"]
        unlabelled = listed if isinstance(listed := record.get("unlabelled"), list) else []
        return Origin(layout, dict(record["settings"]), str(model["name"]), str(model["sha256"]), unlabelled)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise BoxpaintError(f"{source}: the record of how it was made cannot be read: {error}") from None


def read_record(path: Path) -> dict[str, Any] | None:
    """None for a file that is not one of our pictures."""
    try:
        with Image.open(path) as image:
            return dict(json.loads(image.info[KEY]))
    except (OSError, KeyError, TypeError, ValueError):
        return None
