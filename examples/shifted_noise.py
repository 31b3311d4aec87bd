"""Figure 1 of LRDiff's supplement: a constant added to part of the starting noise places the object.

python examples/shifted_noise.py shifted-noise.png

The model gets the caption alone. The first row has plain noise, and the others have it raised in the box.
"""

import sys

import numpy as np
import torch

import boxpaint
from boxpaint.layout.drawing import draw_layout, sheet

CAPTION, STRENGTH, PICTURES = "a white circle on grass", 0.5, 6
# In latent cells, of 16 a side.
CORNERS, SIDE = [(1, 1), (9, 8)], 6

pipe = boxpaint.load("shapes")
white = pipe.model.codec.encode(np.full((1, 64, 64, 3), 255, np.uint8)).mean((2, 3), keepdim=True).cpu()
plain = torch.randn(PICTURES, 4, 16, 16, generator=torch.Generator().manual_seed(0))
cells = []
for corner in [None, *CORNERS]:
    noise, boxes = plain.clone(), []
    if corner:
        x, y = corner
        noise[..., y : y + SIDE, x : x + SIDE] += STRENGTH * white
        boxes = [{"label": "raised", "box": np.divide([x, y, x + SIDE, y + SIDE], 16).tolist()}]
    images = pipe({"prompt": CAPTION, "objects": []}, n=PICTURES, noise=noise).images
    cells += [draw_layout(boxpaint.Layout(objects=boxes), (128, 128), image) for image in images]
sheet(cells, PICTURES).save(sys.argv[1])
