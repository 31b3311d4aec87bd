"""An object's mask: an image that is stretched over the whole canvas."""

import base64
import binascii
import io
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from pydantic_core import core_schema

from boxpaint.errors import BoxpaintError
from boxpaint.layout.image_file import open_image, upright
from boxpaint.layout.limits import SIZE_LIMITS, size_is_allowed


class Mask:
    """A mask that is decoded on use. `decode` returns a mode "L" image: 255 on the object, 0 elsewhere."""

    def __init__(self, decode: Callable[[], Image.Image]) -> None:
        self.decode = decode

    @classmethod
    def from_image(cls, image: Image.Image, name: str = "the mask") -> Self:
        encoded = io.BytesIO()
        _binarise(image, name).save(encoded, "PNG")
        return cls(partial(_decode_png, encoded.getvalue()))

    @classmethod
    def from_text(cls, text: str, folder: Path | None) -> Self:
        """Reads a mask from a data URL, or from a file in or below `folder`."""
        with open_mask(text, folder) as image:
            return cls.from_image(image, "the mask" if text.startswith("data:") else repr(text))

    def data_url(self) -> str:
        encoded = io.BytesIO()
        self.decode().convert("1").save(encoded, "PNG")
        return "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mask) and self.decode() == other.decode()

    @classmethod
    def _validate(cls, value: Any, info: core_schema.ValidationInfo) -> "Mask":
        if isinstance(value, Mask):
            return value
        if isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "biuf":
            value = Image.fromarray(value.astype(np.float32))
        if isinstance(value, Image.Image):
            return cls.from_image(value)
        if isinstance(value, str):
            return cls.from_text(value, (info.context or {}).get("folder"))
        raise ValueError("give an image file's name, a data URL or, in Python, an image or a 2-D array")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            cls._validate,
            serialization=core_schema.plain_serializer_function_ser_schema(cls.data_url, when_used="json"),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": "string", "description": "An image's data URL or, in a layout file, its name."}


def open_mask(text: str, folder: Path | None) -> AbstractContextManager[Image.Image]:
    """The image that a layout names, not yet decoded."""
    if text.startswith("data:"):
        try:
            return open_image(io.BytesIO(base64.b64decode(text.partition(",")[2])), "the data URL")
        except binascii.Error:
            raise ValueError(
                'the data URL is cut short. Write "data:image/png;base64," and the whole file'
            ) from None
    if folder is None:
        raise ValueError(
            f"{text!r:.80} is a file name, which works only in a layout file. Give an image or a data URL"
        )
    path = Path(os.path.realpath(folder / text.strip().replace("\\", "/")))
    if not path.is_relative_to(folder.resolve()):
        raise ValueError(f"{text!r:.80} is outside the layout's folder. Move it in or below that folder")
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        raise ValueError(f"{text!r:.80} does not exist. The path is relative to the layout's folder")
    return open_image(path, repr(text))


def _binarise(image: Image.Image, name: str) -> Image.Image:
    """Finds the object: the opaque part if some of the image is transparent, or else the bright part."""
    if not size_is_allowed(image.size):
        raise ValueError(f"the mask is too large: {SIZE_LIMITS}. Scale it down")
    image = upright(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if alpha and any(alpha.histogram()[:128]):
        grey = alpha
    elif _is_label_map(grey := image.convert("L")) or _has_several_colours(image):
        raise BoxpaintError(
            f"{name} holds several colours, so it is not clear which is the object."
            " Give each object a mask of its own, white on black"
        )
    # The threshold is half of the brightest value, so that masks saved as 0 and 1 work too.
    brightest = max(value for value, count in enumerate(grey.histogram()) if count)
    return grey.point([255 * (value > brightest / 2) for value in range(256)]).convert("1")


def _is_label_map(grey: Image.Image) -> bool:
    """Whether the pixels are the numbers of several classes or objects, such as 0, 1 and 2."""
    values = [value for value, count in enumerate(grey.histogram()) if count]
    return len(values) > 2 and values[-1] < 16


def _has_several_colours(image: Image.Image) -> bool:
    """Whether there are two hues, or a hue and white. Black and greys (soft edges) are ignored."""
    if Image.getmodebase(image.mode) == "L":
        return False
    small = image.resize((min(image.width, 256), min(image.height, 256)), Image.Resampling.NEAREST)
    hue, saturation, value = np.asarray(small.convert("RGB").convert("HSV"), int).reshape(-1, 3).T
    coloured = (saturation > 80) & (value > 60)
    # Hues run round a circle of 256 steps.
    apart = np.abs((hue - np.bincount(hue[coloured], minlength=1).argmax() + 128) % 256 - 128) > 16
    white = (saturation < 40) & (value > 200)
    parts = (coloured & ~apart, coloured & apart, white)
    # Ignore a few stray pixels, such as JPEG artefacts.
    return sum(part.mean() > 0.002 for part in parts) > 1


def _decode_png(encoded: bytes) -> Image.Image:
    return Image.open(io.BytesIO(encoded)).convert("L")
