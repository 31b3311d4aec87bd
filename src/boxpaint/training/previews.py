"""Samples during training: the same layouts and noise each time, and a grid of them below the real photos."""

from collections import deque
from collections.abc import Sequence

from PIL import Image

from boxpaint.datasets import Sample
from boxpaint.layout import Layout
from boxpaint.layout.drawing import draw_layout, fit, sheet
from boxpaint.models.interface import Model
from boxpaint.sampling.plan import Picture
from boxpaint.sampling.sample import sample
from boxpaint.seeding import Purpose, stream

COLUMNS = 6
CELL = 224


def layouts_for(model: Model, samples: Sequence[Sample]) -> list[Layout]:
    most = model.spec.max_objects
    return [one.layout.changed(objects=one.layout.objects[:most]) for one in samples]


def sample_pictures(
    model: Model,
    layouts: Sequence[Layout],
    batch_size: int = COLUMNS,
    views: Sequence[int | None] = (),
) -> list[Image.Image]:
    """`views` has the camera view of each layout, if any."""
    spec, sampling = model.spec, model.spec.sampling
    streams = [stream(0, Purpose.PICTURE, index) for index in range(len(layouts))]
    if sampling.sampler == "dpm-solver":
        # The paper's solver turns an early model's errors into pure noise.
        sampling = sampling.changed(sampler="multistep", steps=min(sampling.steps, 12))
    # Layouts without a view of their own take turns through the model's styles.
    pictures = [
        Picture(index, layout, 5 * index % spec.views if view is None else view)
        for index, (layout, view) in enumerate(zip(layouts, views or [None] * len(layouts), strict=True))
    ]
    boxes_only = spec.layering.changed(layered=0)
    steps = sample(model, pictures, spec.grid(spec.size), sampling, boxes_only, streams, batch_size)
    return [Image.fromarray(pixels) for pixels in model.codec.decode(deque(steps, maxlen=1)[0].sample)]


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
