"""Sample grids: the same layouts and noise at each save, below the real photos."""

from collections import deque

import numpy as np
from PIL import Image

from boxpaint.datasets import Dataset
from boxpaint.layout.drawing import draw_layout, fit, sheet
from boxpaint.models.trained import TrainedModel
from boxpaint.rendering.engines import LayoutEngine
from boxpaint.rendering.painter import paint
from boxpaint.seeding import Purpose, stream
from boxpaint.training.survey import spread_over

COLUMNS = 6
CELL = 224


def sample_grid(model: TrainedModel, data: Dataset) -> Image.Image:
    """Rows: real photos with their boxes, the model's pictures with them, and the pictures alone."""
    config = model.config
    samples = spread_over(data, COLUMNS)
    most = config.network.max_objects
    layouts = [sample.layout.changed(objects=sample.layout.objects[:most]) for sample in samples]
    grid = config.size[0] // config.codec.factor, config.size[1] // config.codec.factor
    streams = [stream(0, Purpose.PICTURE, index) for index in range(len(samples))]
    # Multistep, because the paper's solver turns an early model's errors into pure noise.
    sampling = config.sampling.changed(sampler="multistep", steps=min(config.sampling.steps, 12))
    boxes_only = config.layering.changed(layered=0)
    (last,) = deque(
        paint(LayoutEngine(model, grid, sampling), layouts, boxes_only, streams, COLUMNS), maxlen=1
    )
    size = fit(config.size, CELL)
    pictures = [Image.fromarray(np.asarray(pixels)) for pixels in model.codec.decode(last.sample)]
    real = [
        draw_layout(layout, size, sample.open_image(size))
        for layout, sample in zip(layouts, samples, strict=True)
    ]
    boxed = [draw_layout(layout, size, picture) for layout, picture in zip(layouts, pictures, strict=True)]
    return sheet(
        [*real, *boxed, *(picture.resize(size, Image.Resampling.LANCZOS) for picture in pictures)],
        len(samples),
    )
