"""What a layout may hold. Each limit is far above real use."""

MAX_OBJECTS = 10_000
MAX_SIDE = 16_384
MAX_PIXELS = 2**26
MAX_POLYGON_POINTS = 100_000
# How far past the edge, as a share of the canvas, a box may reach and still be clipped to it.
MAX_OVERHANG = 0.5
