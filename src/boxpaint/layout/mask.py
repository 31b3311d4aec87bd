"""An object's outline, stretched over the whole canvas."""

import base64
import binascii
import io
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, Self

from PIL import Image
from pydantic_core import core_schema

from boxpaint.layout.image_file import open_image, upright
from boxpaint.layout.limits import SIZE_LIMITS, size_is_allowed


class Mask:
    """Decoded only on use: `decode` returns a mode "L" image that is 255 on the object and 0 elsewhere."""

    def __init__(self, decode: Callable[[], Image.Image]) -> None:
        self.decode = decode

    @classmethod
    def from_image(cls, image: Image.Image) -> Self:
        encoded = io.BytesIO()
        _binarise(image).save(encoded, "PNG")
        return cls(partial(_decode_png, encoded.getvalue()))

    @classmethod
    def from_text(cls, text: str, folder: Path | None) -> Self:
        """From a data URL, or from a file in or below `folder`."""
        with open_mask(text, folder) as image:
            return cls.from_image(image)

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
        if isinstance(value, Image.Image):
            return cls.from_image(value)
        if isinstance(value, str):
            return cls.from_text(value, (info.context or {}).get("folder"))
        raise ValueError("give an image file's name or a data URL")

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
            f"{text!r:.80} names a file, which only a layout file may. Give an image or a data URL"
        )
    path = Path(os.path.realpath(folder / text.strip().replace("\\", "/")))
    if not path.is_relative_to(folder.resolve()):
        raise ValueError(f"{text!r:.80} is outside the layout's folder. Move it in or below that folder")
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        raise ValueError(f"{text!r:.80} does not exist. Its path starts at the layout's folder")
    return open_image(path, repr(text))


def _binarise(image: Image.Image) -> Image.Image:
    """The opaque part if some of the image is transparent, else the bright part."""
    if not size_is_allowed(image.size):
        raise ValueError(f"the mask is too large: {SIZE_LIMITS}. Scale it down")
    image = upright(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    grey = alpha if alpha and any(alpha.histogram()[:128]) else image.convert("L")
    # Half of the brightest value, so that masks saved as 0 and 1 work too.
    brightest = max(value for value, count in enumerate(grey.histogram()) if count)
    return grey.point([255 * (value > brightest / 2) for value in range(256)]).convert("1")


def _decode_png(encoded: bytes) -> Image.Image:
    return Image.open(io.BytesIO(encoded)).convert("L")
