"""Opening photos, and telling whether they can be opened."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from boxpaint.errors import BoxpaintError
from boxpaint.layout.image_file import Turn, open_image, turn_of, upright

# The first and last bytes of a complete JPEG and a complete PNG.
_ENDS = {b"\xff\xd8\xff": b"\xff\xd9", b"\x89PN": b"IEND\xaeB`\x82"}


class Header(NamedTuple):
    stored_size: tuple[int, int]
    turn: Turn

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.stored_size[::-1] if self.turn[0] else self.stored_size


def open_photo(path: Path, at_least: tuple[int, int] | None = None) -> Image.Image:
    """Upright and in RGB, with transparent parts white. Given `at_least`, a JPEG may come out smaller."""
    with open_image(path, path) as image:
        if at_least:
            image.draft(None, at_least[::-1] if turn_of(image)[0] else at_least)
        photo = upright(image)
        if photo.has_transparency_data:
            photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
        return photo.convert("RGB")


def open_with_alpha(image: Image.Image | Path) -> Image.Image:
    """Upright, in RGBA if it has any transparency and else in RGB."""
    with nullcontext(image) if isinstance(image, Image.Image) else open_image(image, image) as opened:
        return upright(opened).convert("RGBA" if opened.has_transparency_data else "RGB")


def read_header(path: str) -> Header | None:
    try:
        with open_image(Path(path), path) as image:
            return Header(image.size, turn_of(image))
    except BoxpaintError:
        return None


def decodes(path: str) -> bool:
    try:
        open_photo(Path(path), (1, 1))
    except BoxpaintError:
        return False
    return True


def looks_whole(path: str) -> bool:
    """A quick check for truncated photos. A JPEG or PNG is decoded only if its last bytes are unusual."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs more than the reading)
            ending = _ENDS.get(file.read(3))
            if ending is None:
                return read_header(path) is not None
            file.seek(-len(ending), os.SEEK_END)
            return file.read(len(ending)) == ending or decodes(path)
    except OSError:
        return False
