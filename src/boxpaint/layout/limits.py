"""What a layout may hold. Each limit is far above real use."""

MAX_OBJECTS = 10_000
MAX_SIDE = 16_384
MAX_PIXELS = 2**26
# All the masks of one layout together.
MAX_MASK_PIXELS = 2**30
MAX_POLYGON_POINTS = 100_000
# How far past the edge, as a share of the canvas, a box may reach and still be clipped to it.
MAX_OVERHANG = 0.5

SIZE_LIMITS = f"a side takes 1 to {MAX_SIDE:,} pixels, and the whole at most {MAX_PIXELS:,}"


def size_is_allowed(size: tuple[int, int]) -> bool:
    return 1 <= size[0] <= MAX_SIDE and 1 <= size[1] <= MAX_SIDE and size[0] * size[1] <= MAX_PIXELS
