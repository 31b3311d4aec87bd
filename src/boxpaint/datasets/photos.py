"""Opening photos: upright, and in RGB."""

from pathlib import Path

from PIL import Image, ImageOps

from boxpaint.errors import BoxpaintError


def open_photo(path: Path, at_least: tuple[int, int] | None = None) -> Image.Image:
    try:
        with Image.open(path) as image:
            if at_least:
                image.draft(None, (max(at_least), max(at_least)))
            return ImageOps.exif_transpose(image).convert("RGB")
    except OSError as error:
        raise BoxpaintError(f"{path} cannot be read as a photo: {error}") from None


def photo_size(path: Path) -> tuple[int, int]:
    with Image.open(path) as image:
        return image.size
