"""What a run draws as it goes: samples from the same layouts and noise each time, and its loss curve."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from boxpaint.datasets import Sample
from boxpaint.layout import Layout
from boxpaint.layout.drawing import draw_layout, fit, sheet
from boxpaint.models.interface import Model
from boxpaint.sampling.plan import Picture
from boxpaint.sampling.sample import sample
from boxpaint.seeding import Purpose, stream

COLUMNS = 6
CELL = 224
WIDTH, HEIGHT = 720, 400
LEFT, TOP, RIGHT, BOTTOM = 70, 40, WIDTH - 30, HEIGHT - 50
POINTS = 120
# Drawn larger and reduced, since Pillow does not smooth lines.
OVERSAMPLING = 2


def layouts_for(model: Model, samples: Sequence[Sample]) -> list[Layout]:
    most = model.spec.max_objects
    return [one.layout.changed(objects=one.layout.objects[:most]) for one in samples]


def sample_pictures(
    model: Model, layouts: Sequence[Layout], batch_size: int = COLUMNS, views: Sequence[int | None] = ()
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


def draw_loss_curve(losses: Sequence[float]) -> Image.Image:
    """Means over runs of steps, on a logarithmic axis."""
    runs = np.array_split(np.arange(len(losses)), min(POINTS, len(losses)))
    values = np.asarray(losses)
    logs = np.log([max(values[run].mean(), 1e-12) for run in runs])
    low, high = logs.min() - 0.05, logs.max() + 0.05

    image = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(13 * OVERSAMPLING)

    def at(step: float, log_loss: float, dx: float = 0, dy: float = 0) -> tuple[float, float]:
        x = LEFT + (RIGHT - LEFT) * step / len(losses)
        y = BOTTOM - (BOTTOM - TOP) * (log_loss - low) / (high - low)
        return (x + dx) * OVERSAMPLING, (y + dy) * OVERSAMPLING

    for log_loss in np.linspace(low, high, 6).tolist():
        pen.line([at(0, log_loss), at(len(losses), log_loss)], "#e0e0e0", OVERSAMPLING)
        pen.text(at(0, log_loss, dx=-8), f"{math.exp(log_loss):.3g}", "#444", font, "rm")
    for step in {round(share * len(losses) / 5) for share in range(6)}:
        pen.text(at(step, low, dy=8), f"{step:,}", "#444", font, "mt")
    pen.text(at(len(losses) / 2, low, dy=28), "step", "#444", font, "mt")
    pen.text(at(0, high, dy=-14), "Training loss (logarithmic)", "#111", font, "ls")
    points = [at(run.mean() + 1, log_loss) for run, log_loss in zip(runs, logs, strict=True)]
    pen.line(points, "#1565c0", 2 * OVERSAMPLING, "curve")
    return image.reduce(OVERSAMPLING)
