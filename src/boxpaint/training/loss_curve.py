"""The loss as a picture."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 720, 400
LEFT, TOP, RIGHT, BOTTOM = 70, 40, WIDTH - 30, HEIGHT - 50
POINTS = 120
# Drawn larger and reduced, since Pillow does not smooth lines.
OVERSAMPLING = 2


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
