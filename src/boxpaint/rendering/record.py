"""What each PNG says about how it was made. No torch."""

import json
from pathlib import Path
from typing import Any

from PIL import Image, PngImagePlugin

from boxpaint.files import replacing

RECORD_FORMAT = 1
KEY = "boxpaint"


def attach_record(image: Image.Image, **fields: Any) -> None:
    image.info[KEY] = json.dumps({"format_version": RECORD_FORMAT, **fields})


def save_picture(image: Image.Image, path: Path) -> None:
    """A PNG with the image's record, which `Image.save` would leave out."""
    chunks = PngImagePlugin.PngInfo()
    # Not compressed: Pillow refuses to open a file whose text inflates past 1 MB.
    chunks.add_text(KEY, image.info[KEY])
    with replacing(path) as file:
        image.save(file, "PNG", pnginfo=chunks)


def read_record(path: Path) -> dict[str, Any] | None:
    """None for a file that is not one of our pictures."""
    try:
        with Image.open(path) as image:
            return dict(json.loads(image.info[KEY]))
    except (OSError, KeyError, TypeError, ValueError):
        return None
