"""The size at which a network draws a layout. No torch.

A model knows objects only at about the sizes that it was trained on. So a layout is drawn at the scale that
suits its objects, and the picture is then resized to the size that was asked for.
"""

import math
import statistics

from boxpaint.layout import Layout, label_key
from boxpaint.models.config import ModelConfig

# Objects may be this much smaller or larger than usual before the canvas is scaled.
SMALLEST, LARGEST = 0.7, 1.3
# The canvas grows at most this much for the sake of small objects.
MAX_GROWTH = 2


def working_size(layout: Layout, config: ModelConfig) -> tuple[int, int]:
    if config.window is None:
        return config.size
    size = layout.size or config.size
    side = math.sqrt(size[0] * size[1])
    model_scale = math.sqrt(config.size[0] * config.size[1]) / side
    ratios = [
        side * math.sqrt((item.box[2] - item.box[0]) * (item.box[3] - item.box[1])) / usual
        for item in layout.objects
        if (usual := config.object_sides.get(config.labels[label_key(item.label)]))
    ]
    scale = model_scale
    if ratios:
        ratio = statistics.median(ratios)
        scale = min(max(ratio, SMALLEST), LARGEST) / ratio
        scale = min(scale, max(1, MAX_GROWTH * model_scale))
        scale = max(scale, model_scale * config.window / math.sqrt(config.size[0] * config.size[1]))
    width, height = (max(1, round(length * scale / config.stride)) * config.stride for length in size)
    return width, height
