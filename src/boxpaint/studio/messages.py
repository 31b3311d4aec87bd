"""What the API takes and gives, and its limits. No torch."""

import base64
import binascii
import io
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from PIL import Image
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from boxpaint.datasets.photos import open_with_alpha
from boxpaint.errors import BoxpaintError
from boxpaint.layout import Layout
from boxpaint.layout.image_file import open_image
from boxpaint.layout.types import check_mask_pixels
from boxpaint.models.config import Sampler
from boxpaint.options import MAX_SEED
from boxpaint.sampling.record import write_png
from boxpaint.validation import Record

MAX_OBJECTS, MAX_VARIATIONS, MAX_STEPS, MAX_TEXT = 300, 8, 100, 2000
MAX_DRAWN_PIXELS, MAX_PHOTO_PIXELS, MAX_MASK_PIXELS = 2048**2, 25_000_000, 2**25


def _check_before_decoding(layout: Any) -> Any:
    objects = layout.get("objects") if isinstance(layout, Mapping) else None
    if isinstance(objects, list):
        if len(objects) > MAX_OBJECTS:
            raise ValueError(f"the studio takes at most {MAX_OBJECTS} objects")
        check_mask_pixels(objects, None, MAX_MASK_PIXELS)
    return layout


def _check_texts(layout: Layout) -> Layout:
    texts = [layout.prompt, layout.background, layout.negative_prompt]
    texts += [text for item in layout.objects for text in (item.label, item.prompt)]
    if any(len(text or "") > MAX_TEXT for text in texts):
        raise ValueError(f"the studio takes labels and prompts of at most {MAX_TEXT:,} characters")
    return layout


def _check_size(layout: Layout) -> Layout:
    if math.prod(layout.size or ()) > MAX_DRAWN_PIXELS:
        raise ValueError(f"the studio draws at most {MAX_DRAWN_PIXELS:,} pixels. Use `boxpaint generate`")
    return layout


BoundedLayout = Annotated[Layout, BeforeValidator(_check_before_decoding), AfterValidator(_check_texts)]


class Settings(Record):
    """What is left out takes the model's default."""

    n: int = Field(default=1, ge=1, le=MAX_VARIATIONS)
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    only: int | None = Field(default=None, ge=0, description="Draw just this one of the `n`.")
    sampler: Sampler | None = None
    steps: int | None = Field(default=None, ge=1, le=MAX_STEPS)
    guidance: float | None = None
    preset: Literal["paper", "fast"] | None = None
    layered: float | None = None
    vector: str | None = None
    strength: float | None = None
    overlap: str | None = None


class _Body(Record):
    model_config = ConfigDict(defer_build=False)


PictureNumber = Annotated[int, Field(ge=0, lt=2**31)]


class JobRequest(_Body):
    model: str | None = Field(default=None, description="A name from `/api/models`.")
    settings: Settings = Settings()
    numbers: list[PictureNumber] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_VARIATIONS,
        description="Which variations to draw, counted from 0. Replaces `n` and `only`.",
    )
    previews: bool = True

    def options(self) -> dict[str, Any]:
        return dict(self.settings) | ({"n": max(self.numbers) + 1, "only": None} if self.numbers else {})


class GenerateRequest(JobRequest):
    layout: Annotated[BoundedLayout, AfterValidator(_check_size)]


class EditRequest(JobRequest):
    image: str = Field(description="A data URL.")
    source: BoundedLayout
    target: BoundedLayout


class Upload(Record):
    name: str = Field(max_length=255)
    content: str = Field(description="A data URL.")


class AnnotationsRequest(_Body):
    photo: Upload
    files: list[Upload] = Field(
        max_length=4, description="One layout or annotation file, and for YOLO its list of classes."
    )


class Annotations(Record):
    layout: BoundedLayout
    notes: list[str] = Field(default=[], description="What the reader skipped, repaired or had to guess.")


class Opened(Record):
    image: str | None = Field(default=None, description="Upright, as a PNG's data URL.")
    size: tuple[int, int] | None = None
    layout: BoundedLayout | None = None
    settings: dict[str, Any] | None = Field(
        default=None, description="With the seed as text, for its 64 bits."
    )
    model: str | None = None
    request: dict[str, Any] | None = Field(
        default=None, description="The settings to ask for, if one of the studio's models can draw it again."
    )


class Event(BaseModel):
    """One line of a job's answer. The last is `done` or `error`."""

    event: Literal["waiting", "progress", "picture", "done", "error"]
    share: float | None = None
    index: int | None = Field(default=None, description="Of the picture, or of the first preview.")
    previews: list[str] | None = Field(default=None, description="Small JPEGs, as data URLs.")
    image: str | None = Field(default=None, description="A PNG with its layout and settings, as a data URL.")
    blocked: bool | None = None
    notes: list[str] | None = Field(default=None, description="On objects that the picture does not show.")
    error: str | None = None


class Failure(BaseModel):
    error: str


def decoded(url: str, name: str) -> bytes:
    """The file in a data URL."""
    try:
        if not url.startswith("data:"):
            raise binascii.Error
        return base64.b64decode(url.partition(",")[2])
    except ValueError:
        raise BoxpaintError(f"{name} is not a whole data URL.") from None


def read_photo(content: bytes, name: str) -> Image.Image:
    with open_image(io.BytesIO(content), name) as image:
        if image.width * image.height > MAX_PHOTO_PIXELS:
            raise BoxpaintError(
                f"{name} has more than the studio's {MAX_PHOTO_PIXELS:,} pixels. Use `boxpaint edit`."
            )
        return open_with_alpha(image)


def png_url(image: Image.Image) -> str:
    write_png(image, file := io.BytesIO())
    return _data_url(file, "png")


def preview_url(image: Image.Image) -> str:
    image.thumbnail((512, 512))
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return _data_url(file, "jpeg")


def _data_url(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
