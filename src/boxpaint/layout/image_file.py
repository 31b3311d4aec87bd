"""Opening photos and masks: upright, eight bits deep, and within the limits."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image

from boxpaint.errors import BoxpaintError
from boxpaint.layout.limits import SIZE_LIMITS, size_is_allowed

# Pillow's format for each suffix. Its other formats are left out, because some start other programs.
IMAGE_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".ppm", ".pgm", ".pbm"), "PPM"),
    **{f".{name.lower()}": name for name in ("PNG", "WEBP", "BMP", "GIF", "AVIF")},
}
_FORMATS = tuple(dict.fromkeys(IMAGE_FORMATS.values()))

# For each EXIF orientation, the steps that set the stored pixels upright: swap the axes, mirror x, mirror y.
Turn = tuple[bool, bool, bool]
NO_TURN = (False, False, False)
_TURNS: dict[object, Turn] = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
# The keys of `Image.info` in which Pillow looks for an orientation.
_TURN_HOLDERS = "exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp"
_STEPS = (Image.Transpose.TRANSPOSE, Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM)

# Our own size limit is below the one that Pillow warns about, so the warning adds nothing.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def open_image(source: Path | BinaryIO, name: object) -> Iterator[Image.Image]:
    """Opens an image without decoding it. A decoding error in the `with` block becomes a BoxpaintError."""
    too_large = BoxpaintError(f"{name} is too large: {SIZE_LIMITS}. Scale it down")
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, which scrambles a rotated one.
        opened = source.open("rb") if isinstance(source, Path) else source
        with opened as file, Image.open(file, formats=_FORMATS) as image:
            if not size_is_allowed(image.size):
                raise too_large
            yield image
    except BoxpaintError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise BoxpaintError(f"{name} does not exist. Check the path") from None
    except (OSError, SyntaxError, ValueError, EOFError):
        raise BoxpaintError(f"{name} is not a whole, readable image. Save it again as PNG or JPEG") from None


def turn_of(image: Image.Image) -> Turn:
    if image.format == "TIFF":
        return NO_TURN  # Pillow sets these upright itself.
    # The base class's method reads only the header. The PNG class's would decode every pixel.
    return _TURNS.get(Image.Image.getexif(image).get(ExifTags.Base.Orientation), NO_TURN)


def turned(image: Image.Image, turn: Turn) -> Image.Image:
    for step, wanted in zip(_STEPS, turn, strict=True):
        if wanted:
            image = image.transpose(step)
    return image


def upright(image: Image.Image) -> Image.Image:
    """The decoded image as a viewer shows it, in a mode of at most eight bits a channel."""
    turn = turn_of(image)
    image.load()
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow's own conversion clips at 255, which would leave most of a 16-bit image white.
        values = image.convert("F")
        brightest = max(values.getextrema())
        white = next(top for top in (1, 255, 65_535, brightest) if not top < brightest)  # type: ignore[operator]
        image = values.point(lambda value: value * (255 / white) + 0.5).convert("L")  # type: ignore[operator]
    if turn != NO_TURN:
        image = turned(image, turn)
        # Remove the orientation tag, or the next reader would turn the image again.
        image.info = {key: value for key, value in image.info.items() if key not in _TURN_HOLDERS}
    return image
