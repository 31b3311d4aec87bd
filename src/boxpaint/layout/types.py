"""The layout: labelled objects on a canvas. Once checked, every coordinate is a fraction of the canvas."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from PIL import Image, ImageColor, ImageDraw
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from boxpaint.errors import BoxpaintError
from boxpaint.files import write_whole
from boxpaint.layout.limits import MAX_OBJECTS, MAX_OVERHANG, MAX_PIXELS, MAX_POLYGON_POINTS, MAX_SIDE
from boxpaint.layout.mask import Mask
from boxpaint.validation import Record, first_problem

LAYOUT_VERSION = 1

Box = tuple[float, float, float, float]
Polygon = Annotated[tuple[tuple[float, float], ...], Field(min_length=3, max_length=MAX_POLYGON_POINTS)]


def _check_size(size: tuple[int, int]) -> tuple[int, int]:
    if min(size) < 1 or max(size) > MAX_SIDE or size[0] * size[1] > MAX_PIXELS:
        raise ValueError(
            f"{size[0]}x{size[1]} is out of range: a side takes 1 to {MAX_SIDE:,} pixels,"
            f" and the canvas at most {MAX_PIXELS:,}"
        )
    return size


Size = Annotated[tuple[int, int], AfterValidator(_check_size)]


def label_key(label: str) -> str:
    """What two labels share if they name one class."""
    return " ".join(label.split()).casefold()


def name_object(index: int, label: object) -> str:
    return f"objects[{index}] ({label!r:.60})" if label else f"objects[{index}]"


class LayoutObject(Record):
    """One object. `box` is (x0, y0, x1, y1); if it is left out, it is the polygon's or the mask's extent."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    polygon: Polygon | None = None
    mask: Mask | None = None
    box: Box = Field(default=None, validate_default=True)  # type: ignore[assignment]
    prompt: str | None = None
    id: int | str | None = None
    z: float = 0
    color: str | None = None
    strength: float | None = Field(default=None, ge=0)

    @field_validator("box", mode="before")
    @classmethod
    def _default_to_extent(cls, box: Any, info: ValidationInfo) -> Any:
        polygon, mask = info.data.get("polygon"), info.data.get("mask")
        if polygon and mask:
            raise ValueError("the object has both a polygon and a mask. Keep one")
        if box is not None:
            if isinstance(box, str | Mapping) or not hasattr(box, "__len__") or len(box) != 4:
                raise ValueError(f"write four numbers, [x0, y0, x1, y1], not {box!r:.60}")
            return box
        if polygon:
            xs, ys = zip(*polygon, strict=True)
            return min(xs), min(ys), max(xs), max(ys)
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
            ImageColor.getrgb(color)
        return color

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
    """What to draw where. `size` is (width, height) in pixels."""

    version: int = LAYOUT_VERSION
    size: Size | None = None
    units: Literal["fractions", "pixels"] = "fractions"
    prompt: str | None = None
    background: str | None = None
    negative_prompt: str | None = None
    objects: tuple[LayoutObject, ...]

    def __init__(self, /, **data: Any) -> None:
        try:
            super().__init__(**data)
        except ValidationError as error:
            raise BoxpaintError(first_problem(error)) from None

    # Keeps pydantic from calling the constructor above, which would lose the validation context.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @field_validator("version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        if version > LAYOUT_VERSION:
            raise ValueError(f"{version} is newer than this boxpaint reads ({LAYOUT_VERSION}). Upgrade boxpaint")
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
        placed = []
        for index, given in enumerate(objects):
            try:
                item = LayoutObject.model_validate(given, context=info.context)
                placed.append(_on_canvas(item, info.data["size"] if in_pixels else None))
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
        from boxpaint.layout.file import read_layouts

        layouts = read_layouts(Path(path))
        if len(layouts) != 1:
            raise BoxpaintError(f"{path} holds {len(layouts)} layouts. Use Layout.read_all")
        return layouts[0]

    @classmethod
    def read_all(cls, path: str | PathLike[str]) -> list["Layout"]:
        from boxpaint.layout.file import read_layouts

        return read_layouts(Path(path))

    def to_dict(self) -> dict[str, Any]:
        """The layout file's content, with masks embedded."""
        return {"version": LAYOUT_VERSION, **self.model_dump(mode="json", exclude_defaults=True)}

    def write(self, path: str | PathLike[str]) -> None:
        from boxpaint.layout.file import layout_text

        write_whole(Path(path), layout_text(self, Path(path).suffix))


def _on_canvas(item: LayoutObject, pixels: tuple[int, int] | None) -> LayoutObject:
    """The object in fractions of the canvas, its box clipped to the edge."""
    box, polygon = item.box, item.polygon
    if pixels and (item.mask is None or "box" in item.model_fields_set):
        box = _divide(box, pixels)
        polygon = polygon and tuple((x / pixels[0], y / pixels[1]) for x, y in polygon)
    x0, y0, x1, y1 = clipped = max(0.0, box[0]), max(0.0, box[1]), min(1.0, box[2]), min(1.0, box[3])
    if x0 >= x1 or y0 >= y1 or min(box) < -MAX_OVERHANG or max(box) > 1 + MAX_OVERHANG:
        if pixels:
            raise ValueError(
                f"box {_show(item.box)} is far off the {pixels[0]}x{pixels[1]} canvas."
                ' Move it inside, or enlarge "size"'
            )
        raise ValueError(
            f"box {_show(box)} is far off the canvas, which runs from 0 to 1. Move it inside or,"
            ' if these are pixels, add "units": "pixels" and "size": [width, height] to the layout'
        )
    if pixels is None and clipped == item.box:
        return item
    return item.model_copy(update={"box": clipped, "polygon": polygon})


def _divide(box: Box, size: tuple[int, int]) -> Box:
    return box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1]


def _show(box: Box) -> str:
    return f"[{', '.join(f'{value:g}' for value in box)}]"
