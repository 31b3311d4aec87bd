"""The layout: labelled objects on a canvas. Once checked, every coordinate is a fraction of the canvas."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from PIL import Image, ImageColor, ImageDraw
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from boxpaint.errors import BoxpaintError
from boxpaint.files import write_whole
from boxpaint.layout.file import layout_text, read_contents
from boxpaint.layout.limits import (
    MAX_MASK_PIXELS,
    MAX_OBJECTS,
    MAX_OVERHANG,
    MAX_POLYGON_POINTS,
    SIZE_LIMITS,
    size_is_allowed,
)
from boxpaint.layout.mask import Mask, open_mask
from boxpaint.validation import Record, first_problem

LAYOUT_VERSION = 1

Box = tuple[float, float, float, float]
Polygon = Annotated[tuple[tuple[float, float], ...], Field(min_length=3, max_length=MAX_POLYGON_POINTS)]


def _check_size(size: tuple[int, int]) -> tuple[int, int]:
    if not size_is_allowed(size):
        raise ValueError(f"{size[0]}x{size[1]} is out of range: {SIZE_LIMITS}")
    return size


Size = Annotated[tuple[int, int], AfterValidator(_check_size)]


# Spaces and invisible characters: controls, zero-width spaces and byte-order marks.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b\ufeff\ufffe\uffff]+")


def tidy(text: str) -> str:
    """The text on one line, with single spaces, in Unicode's NFC form."""
    return unicodedata.normalize("NFC", _BLANKS.sub(" ", text).strip())


Text = Annotated[str, AfterValidator(tidy)]


def label_key(label: str) -> str:
    """The key for comparing labels. It ignores letter case and extra spaces."""
    return tidy(label).casefold()


def layout_problem(error: ValidationError) -> str:
    # A message about an object already starts with `objects[N]`, so drop the repeated prefix.
    return re.sub(r"^objects: (?=objects\[)", "", first_problem(error))


def name_object(index: int, label: object) -> str:
    return f"objects[{index}] ({label!r:.60})" if label else f"objects[{index}]"


class LayoutObject(Record):
    """One object. `box` is (x0, y0, x1, y1); if it is left out, it is the polygon's or the mask's extent."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: Text
    polygon: Polygon | None = None
    mask: Mask | None = None
    box: Box = Field(default=None, validate_default=True)
    prompt: Text | None = None
    id: int | str | None = None
    z: float = 0
    color: Text | None = None
    strength: float | None = Field(default=None, ge=0)

    @field_validator("label", "id", mode="before")
    @classmethod
    def _spell_whole_numbers(cls, value: Any) -> Any:
        return int(value) if isinstance(value, float) and value.is_integer() else value

    @field_validator("label")
    @classmethod
    def _check_label(cls, label: str) -> str:
        if not label:
            raise ValueError('is empty. Name the object, as in "dog"')
        return label

    @field_validator("polygon", mode="before")
    @classmethod
    def _check_points(cls, polygon: Any) -> Any:
        if isinstance(polygon, list | tuple):
            if len(polygon) > MAX_POLYGON_POINTS:
                raise ValueError(f"{len(polygon):,} points is more than the limit of {MAX_POLYGON_POINTS:,}")
            if len(polygon) < 3 or not all(_has_length(point, 2) for point in polygon):
                raise ValueError(f"write three or more points, [[x, y], [x, y], [x, y]], not {polygon!r:.60}")
        return polygon

    @field_validator("box", mode="before")
    @classmethod
    def _default_to_extent(cls, box: Any, info: ValidationInfo) -> Any:
        polygon, mask = info.data.get("polygon"), info.data.get("mask")
        if polygon and mask:
            raise ValueError("the object has both a polygon and a mask. Keep one")
        if box is not None:
            if not _has_length(box, 4):
                raise ValueError(f"write four numbers, [x0, y0, x1, y1], not {box!r:.60}")
            return box
        if polygon:
            return extent_of(polygon)
        if mask is None:
            raise ValueError("is missing. Give a box [x0, y0, x1, y1], a polygon or a mask")
        image = mask.decode()
        if (extent := image.getbbox()) is None:
            raise ValueError("the mask is empty. Paint the object white on black")
        return _divide(extent, image.size)

    @field_validator("box")
    @classmethod
    def _check_corners(cls, box: Box) -> Box:
        x0, y0, x1, y1 = box
        if x1 < x0 or y1 < y0:
            raise ValueError(
                f"{_show(box)} is reversed. Write [x0, y0, x1, y1], the top left corner and then"
                " the bottom right one, not a width and height"
            )
        if x1 == x0 or y1 == y0:
            raise ValueError(f"{_show(box)} is empty. Make x1 larger than x0, and y1 larger than y0")
        return box

    @field_validator("color")
    @classmethod
    def _check_color(cls, color: str | None) -> str | None:
        if color is not None:
            try:
                ImageColor.getrgb(color)
            except ValueError:
                raise ValueError(
                    f'{color!r:.60} is not a color. Write a name such as "red", or "#ff0000"'
                ) from None
        return color

    @property
    def has_outline(self) -> bool:
        return bool(self.polygon or self.mask)

    def outline(self, size: tuple[int, int]) -> Image.Image | None:
        """The polygon or mask as a mode "L" image of the whole canvas; None for a plain box."""
        if self.mask is not None:
            return self.mask.decode().resize(size, Image.Resampling.BOX)
        if self.polygon is None:
            return None
        image = Image.new("L", size)
        # Pillow puts whole coordinates at the centres of pixels.
        points = [(round(x * size[0] - 0.5), round(y * size[1] - 0.5)) for x, y in self.polygon]
        ImageDraw.Draw(image).polygon(points, fill=255)
        return image


class Layout(Record):
    """What to draw where. `docs/layouts.md` describes every key.

    Example:
        layout = boxpaint.Layout(objects=[{"label": "dog", "box": [0.2, 0.2, 0.8, 0.9]}])
        layout.changed(size=(640, 480)).write("dog.json")

    Args:
        objects: Each is a `LayoutObject` or its dictionary: a `label`, and a `box`, `polygon` or `mask`.
            A mask may be a Pillow image or a 2-D array.
        size: The picture's (width, height) in pixels. Default: the model's.
        units: Whether coordinates are given as fractions of the canvas, or in pixels.
        prompt: The whole picture's caption, for a text-to-image model.
        background: The background's caption.
        negative_prompt: What the picture should not show.
    """

    version: int = LAYOUT_VERSION
    size: Size | None = None
    units: Literal["fractions", "pixels"] = "fractions"
    prompt: Text | None = None
    background: Text | None = None
    negative_prompt: Text | None = None
    objects: tuple[LayoutObject, ...]

    def __init__(self, /, **data: Any) -> None:
        try:
            super().__init__(**data)
        except ValidationError as error:
            raise BoxpaintError(layout_problem(error)) from None

    # Keeps pydantic from calling the constructor above, which would lose the validation context.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @field_validator("version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        if version > LAYOUT_VERSION:
            raise ValueError(
                f"{version} is newer than this boxpaint reads ({LAYOUT_VERSION}). Upgrade boxpaint"
            )
        return version

    @field_validator("objects", mode="before")
    @classmethod
    def _place_objects(cls, objects: Any, info: ValidationInfo) -> Any:
        if not isinstance(objects, list | tuple):
            raise ValueError('write a list, as in [{"label": "dog", "box": [0.1, 0.2, 0.6, 0.9]}]')
        if len(objects) > MAX_OBJECTS:
            raise ValueError(f"{len(objects):,} objects is more than the limit of {MAX_OBJECTS:,}")
        in_pixels = info.data.get("units") == "pixels"
        if in_pixels and info.data.get("size") is None:
            raise ValueError('"units": "pixels" needs the canvas: add "size": [width, height]')
        check_mask_pixels(objects, (info.context or {}).get("folder"))
        placed = []
        for index, given in enumerate(objects):
            try:
                item = LayoutObject.model_validate(given, context=info.context)
                from_mask = item.mask is not None and not _has_own_box(given)
                placed.append(_on_canvas(item, info.data["size"] if in_pixels and not from_mask else None))
            except ValueError as error:
                label = given.get("label") if isinstance(given, Mapping) else getattr(given, "label", None)
                problem = first_problem(error) if isinstance(error, ValidationError) else error
                raise ValueError(f"{name_object(index, label)}: {problem}") from None
        return placed

    @model_validator(mode="after")
    def _forget_units(self) -> Self:
        self.__dict__["units"] = "fractions"
        return self

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Layout":
        """The one layout in a `.json`, `.yaml` or `.jsonl` file."""
        layouts = cls.read_all(path)
        if len(layouts) != 1:
            raise BoxpaintError(f"{path} holds {len(layouts)} layouts. Use Layout.read_all")
        return layouts[0]

    @classmethod
    def read_all(cls, path: str | PathLike[str]) -> list["Layout"]:
        """Every layout in a file. A `.jsonl` file has one on each line."""
        layouts = []
        for content, place in read_contents(Path(path)):
            if not isinstance(content, dict):
                raise BoxpaintError(
                    f'{place} is not a layout. Write {{"objects": [...]}},'
                    " or one of those on each line of a .jsonl file"
                )
            try:
                layouts.append(Layout.model_validate(content, context={"folder": Path(path).parent}))
            except ValidationError as error:
                raise BoxpaintError(f"{place}: {layout_problem(error)}") from None
        if not layouts:
            raise BoxpaintError(f"{path} is empty. Write one layout on each line")
        return layouts

    def with_objects(self, objects: Iterable[LayoutObject]) -> Self:
        """A copy with other objects, which are not checked again."""
        return self.model_copy(update={"objects": tuple(objects)})

    def without_outlines(self) -> Self:
        return self.with_objects(
            item.model_copy(update={"polygon": None, "mask": None}) for item in self.objects
        )

    def without_objects(self, indices: Collection[int]) -> Self:
        return self.with_objects(item for index, item in enumerate(self.objects) if index not in indices)

    def to_dict(self) -> dict[str, Any]:
        """The layout file's content, with masks embedded."""
        return {"version": LAYOUT_VERSION, **self.model_dump(mode="json", exclude_defaults=True)}

    def write(self, path: str | PathLike[str]) -> None:
        """Writes a layout file, as YAML or JSON by the name's ending."""
        write_whole(Path(path), layout_text(self.to_dict(), Path(path).suffix))


def extent_of(points: Iterable[Sequence[float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _has_length(value: Any, length: int) -> bool:
    return not isinstance(value, str | Mapping) and hasattr(value, "__len__") and len(value) == length


def _has_own_box(given: Any) -> bool:
    return given.get("box") is not None if isinstance(given, Mapping) else "box" in given.model_fields_set


def check_mask_pixels(objects: Iterable[Any], folder: Path | None, limit: int = MAX_MASK_PIXELS) -> None:
    """Refuses masks with too many pixels in all. It reads only their headers, and decodes nothing."""
    pixels = 0
    for given in objects:
        if isinstance(given, Mapping) and isinstance(given.get("mask"), str):
            # A faulty mask is reported later, with its object.
            with suppress(ValueError), open_mask(given["mask"], folder) as image:
                pixels += image.width * image.height
            if pixels > limit:
                raise ValueError(f"the limit is masks of {limit:,} pixels in all. Scale them down")


def _on_canvas(item: LayoutObject, pixels: tuple[int, int] | None) -> LayoutObject:
    """The object in fractions of the canvas, its box clipped to the edge."""
    box, polygon = item.box, item.polygon
    if pixels:
        box = _divide(box, pixels)
        polygon = polygon and tuple((x / pixels[0], y / pixels[1]) for x, y in polygon)
    x0, y0, x1, y1 = clipped = max(0.0, box[0]), max(0.0, box[1]), min(1.0, box[2]), min(1.0, box[3])
    reach = box + extent_of(polygon) if polygon else box
    if x0 >= x1 or y0 >= y1 or min(reach) < -MAX_OVERHANG or max(reach) > 1 + MAX_OVERHANG:
        what = "the polygon or its box" if polygon else f"box {_show(item.box)}"
        if pixels:
            raise ValueError(
                f'{what} is far off the {pixels[0]}x{pixels[1]} canvas. Move it inside, or enlarge "size"'
            )
        raise ValueError(
            f"{what} is far off the canvas, which runs from 0 to 1. Move it inside or,"
            ' if these are pixels, add "units": "pixels" and "size": [width, height] to the layout'
        )
    if pixels is None and clipped == item.box:
        return item
    return item.model_copy(update={"box": clipped, "polygon": polygon})


def _divide(box: Box, size: tuple[int, int]) -> Box:
    return box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1]


def _show(box: Box) -> str:
    return f"[{', '.join(f'{value:g}' for value in box)}]"
