"""Writing a label into a picture, in whatever script it has."""

from contextlib import suppress
from functools import cache, lru_cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow's own font has little beyond ASCII. Pillow finds these by name on Linux, macOS and Windows.
_SYSTEM_FONTS = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "NotoSansCJK-Regular.ttc", "Arial Unicode.ttf"),
    *("segoeui.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf"),
)
_NOT_A_CHARACTER = "\uffff"
_LONGEST = 40


@lru_cache(maxsize=1024)
def lettering(label: str, size: int) -> tuple[str, Font]:
    """The text to draw and its font. Letters that no font here has are spelt as codes, such as `\\u732b`."""
    # Shorten in the middle, because long labels often differ only at their end.
    text = label if len(label) <= _LONGEST else f"{label[: _LONGEST // 2]}...{label[-_LONGEST // 2 :]}"
    for name in () if text.isascii() else _SYSTEM_FONTS:
        if (font := _font(name, size)) and _has_letters(font, text):
            return text, font
    return text.encode("ascii", "backslashreplace").decode(), ImageFont.load_default(size)


@cache
def _font(name: str, size: int) -> Font | None:
    with suppress(OSError):
        return ImageFont.truetype(name, size)
    return None


def _has_letters(font: Font, text: str) -> bool:
    """Whether the font has every letter. It draws the same placeholder for each one that it lacks."""
    placeholder = bytes(font.getmask(_NOT_A_CHARACTER))
    return all(bytes(font.getmask(letter)) != placeholder for letter in text if not letter.isascii())
