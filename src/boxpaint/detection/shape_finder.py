"""An exact detector for the `shapes` scenes: patches of one colour, named by the outline that fits best."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from boxpaint.datasets.shapes import COLORS, GROUNDS, OUTLINES, SIDE, outline
from boxpaint.detection.placement import Detection

# In grey levels. A pixel farther than this from every colour and ground is "odd".
COLOR_DISTANCE = 70
# As a share of the picture: a quarter of the smallest object.
LEAST_AREA = 18 / SIDE**2
# A patch that overlaps no outline by this much is a "blob".
LEAST_FIT = 0.75


def find_shapes(image: Image.Image) -> list[Detection]:
    image = image.resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    palette = np.array([*COLORS.values(), *GROUNDS.values()])
    distances = np.linalg.norm(np.asarray(image.convert("RGB"))[:, :, None] - palette, axis=-1)
    nearest, odd = distances.argmin(-1), distances.min(-1) > COLOR_DISTANCE
    painted = {color: (nearest == index) & ~odd for index, color in enumerate(COLORS)}
    # Soft edges are odd too, but thin.
    painted["odd"] = ndimage.binary_opening(odd, np.ones((3, 3)))
    found = []
    for color, pixels in painted.items():
        patches, _ = ndimage.label(pixels)
        for number, (rows, columns) in enumerate(ndimage.find_objects(patches), 1):
            patch = patches[rows, columns] == number
            if ndimage.binary_opening(patch, np.ones((2, 2))).sum() >= LEAST_AREA * pixels.size:
                box = np.divide((columns.start, rows.start, columns.stop, rows.stop), 2 * image.size)
                kind, fit = _kind(ndimage.binary_fill_holes(patch))
                found.append(Detection(f"{color} {kind}", tuple(box), fit))
    return found


def _kind(patch: np.ndarray) -> tuple[str, float]:
    fits, (height, width) = {"blob": LEAST_FIT}, patch.shape
    for kind in OUTLINES:
        # A triangle's sharp corners blend into the ground, so its true box is a little larger.
        margin = 1 if kind == "triangle" else 0
        ideal = Image.new("L", (4 * width, 4 * height))
        points = outline(kind, (-margin / 2, -margin, width + margin / 2, height))
        ImageDraw.Draw(ideal).polygon((4 * points).ravel().tolist(), 255)
        inside = np.asarray(ideal.reduce(4)) > 127
        fits[kind] = (inside & patch).sum() / (inside | patch).sum()
    return max(fits.items(), key=lambda pair: pair[1])
