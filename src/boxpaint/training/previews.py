"""Samples during training: the same layouts and noise each time, and a grid of them below the real photos."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from PIL import Image

from boxpaint.datasets import Sample
from boxpaint.layout import Layout
from boxpaint.layout.drawing import draw_layout, fit, sheet
from boxpaint.models.trained import TrainedModel
from boxpaint.networks.tokens import Frame
from boxpaint.sampling.engines import LayoutEngine
from boxpaint.sampling.sample import paint
from boxpaint.seeding import Purpose, stream

COLUMNS = 6
CELL = 224


def layouts_for(model: TrainedModel, samples: Sequence[Sample]) -> list[Layout]:
    most = model.config.network.max_objects
    return [sample.layout.changed(objects=sample.layout.objects[:most]) for sample in samples]


def sample_pictures(
    model: TrainedModel,
    layouts: Sequence[Layout],
    batch_size: int = COLUMNS,
    views: Sequence[int | None] = (),
) -> list[Image.Image]:
    """`views` has the camera view of each layout, if any."""
    config, sampling = model.config, model.config.sampling
    grid = config.size[0] // config.codec.factor, config.size[1] // config.codec.factor
    streams = [stream(0, Purpose.PICTURE, index) for index in range(len(layouts))]
    if sampling.sampler == "dpm-solver":
        # The paper's solver turns an early model's errors into pure noise.
        sampling = sampling.changed(sampler="multistep", steps=min(sampling.steps, 12))
    boxes_only = config.layering.changed(layered=0)
    pictures: dict[int, np.ndarray] = {}
    # Layouts without a view of their own take turns through the model's styles.
    given = views or [None] * len(layouts)
    shown = [5 * index % config.network.views if view is None else view for index, view in enumerate(given)]
    for view in set(shown):
        chosen = [index for index in range(len(layouts)) if shown[index] == view]
        engine = LayoutEngine(model, grid, sampling, Frame(view=view))
        steps = paint(
            engine, [layouts[i] for i in chosen], boxes_only, [streams[i] for i in chosen], batch_size
        )
        pictures.update(zip(chosen, model.codec.decode(deque(steps, maxlen=1)[0].sample), strict=True))
    return [Image.fromarray(pictures[index]) for index in range(len(layouts))]


def sample_grid(
    layouts: Sequence[Layout], photos: Sequence[Image.Image], pictures: Sequence[Image.Image]
) -> Image.Image:
    """Rows: real photos with their boxes, the model's pictures with them, and the pictures alone."""
    size = fit(pictures[0].size, CELL)
    boxed = [
        draw_layout(layout, size, image)
        for images in (photos, pictures)
        for layout, image in zip(layouts, images, strict=True)
    ]
    return sheet(
        [*boxed, *(picture.resize(size, Image.Resampling.LANCZOS) for picture in pictures)], len(layouts)
    )
