"""The shape of a network. No torch."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from boxpaint.validation import Record

NORM_GROUPS = 32


class NetworkConfig(Record):
    """A network's architecture. From `slots` on, the defaults are those of the published network."""

    channels: PositiveInt = 3
    # Rows of the class table: the whole image, then the classes, then padding.
    class_rows: int = Field(ge=2)
    width: PositiveInt
    multipliers: tuple[PositiveInt, ...] = Field(min_length=1)
    blocks_per_level: PositiveInt
    # Downsampling factors, counted in patches, at which attention follows each block.
    attention_factors: tuple[PositiveInt, ...]
    head_width: PositiveInt
    dropout: float = Field(default=0, ge=0, lt=1)
    layout_width: PositiveInt
    layout_depth: NonNegativeInt
    layout_heads: PositiveInt
    attention: Literal["object-aware", "cross", "self"] = "object-aware"

    # The padded length of a layout. The published networks attend to padding, so it affects their output.
    # None allows any number of objects, and masks the padding.
    slots: int | None = Field(default=10, ge=3)
    learned_variance: bool = True
    patch: PositiveInt = 1
    painted: bool = False
    masks: bool = False
    # Whether boxes and outlines also enter at full resolution. If not, masks have one value for each patch.
    label_map: bool = False
    # The number of styles: groups of photos with similar light and colour. A picture's seed picks one.
    styles: Literal[1, 2, 4, 8, 16, 32] = 1
    # "position" normalises each position on its own, so an empty or large canvas behaves like a training
    # crop.
    norm: Literal["group", "position"] = "group"
    resampling_blocks: bool = True
    # For a fixed camera: the (views, width, height) of the pictures of its empty scene.
    scenery: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if self.width % NORM_GROUPS or self.layout_width % NORM_GROUPS:
            raise ValueError(f"width and layout_width must be multiples of {NORM_GROUPS}")
        if self.layout_width % self.layout_heads:
            raise ValueError("layout_heads must divide layout_width")
        attended = [m for level, m in enumerate(self.multipliers) if 2**level in self.attention_factors]
        if any(self.width * m % self.head_width for m in (*attended, self.multipliers[-1])):
            raise ValueError("head_width must divide the width of each level that has attention")
        if (self.masks or self.label_map) and not self.painted:
            raise ValueError("masks and label_map need the painted layout")
        if self.styles > 1 and self.scenery:
            raise ValueError("a fixed camera's views take the place of styles. Leave out styles")
        return self

    @property
    def stride(self) -> int:
        """Each side of the input must be a multiple of this."""
        return self.patch * 2 ** (len(self.multipliers) - 1)

    @property
    def views(self) -> int:
        return self.scenery[0] if self.scenery else self.styles

    @property
    def max_objects(self) -> int | None:
        return None if self.slots is None else self.slots - 2
