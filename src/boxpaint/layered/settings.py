"""The settings of layered rendering. No torch."""

from typing import Literal, Self

from pydantic import Field

from boxpaint.validation import Record

# The dynamic vector is a mean of noise, far smaller than the other vectors, so it needs a larger strength.
UNIT_STRENGTH, DYNAMIC_STRENGTH = 0.45, 1


class Layering(Record):
    # The share of the steps that use layers, from the noisy end.
    layered: float = Field(ge=0, le=1)
    # The vector of vision guidance, and its strength.
    vector: Literal["contrast", "dynamic", "constant", "none"]
    strength: float = Field(ge=0, le=100)
    overlap: Literal["front", "average"] = "front"
    # LRDiff's method, without the changes that docs/layered.md lists.
    as_published: bool = False

    def with_vector(self, vector: str | None) -> Self:
        """With another vector, at that vector's usual strength."""
        strength = DYNAMIC_STRENGTH if vector == "dynamic" else UNIT_STRENGTH
        return self.with_options({"vector": vector, "strength": strength})


LAYERING = Layering(layered=0.5, vector="contrast", strength=UNIT_STRENGTH)
LRDIFF = Layering(
    layered=0.3, vector="dynamic", strength=DYNAMIC_STRENGTH, overlap="average", as_published=True
)
