"""The size at which a network draws a layout. No torch.

A model knows objects only at about the sizes that it was trained on. So a layout is drawn at the scale that
suits its objects, and the picture is then resized to the size that was asked for.
"""

import math
import statistics

from boxpaint.layout import Layout, label_key
from boxpaint.layout.depth import area
from boxpaint.models.config import ModelConfig
from boxpaint.models.text.config import TextConfig

# Objects may be this much smaller or larger than usual before the canvas is scaled.
SMALLEST, LARGEST = 0.7, 1.3
# The canvas grows at most this much for the sake of small objects.
MAX_GROWTH = 2
# A text-to-image model draws at these multiples of its own side, and at most this long.
TEXT_SCALES, TEXT_LONGEST = (0.75, 1.25), 2.5


def working_size(layout: Layout, config: ModelConfig | TextConfig) -> tuple[int, int]:
    size = layout.size or config.size
    if isinstance(config, TextConfig):
        lengths = _for_text_model(size, config)
    elif config.window is None:
        return config.size
    else:
        scale = _scale_for_objects(layout, size, config, config.window)
        lengths = size[0] * scale, size[1] * scale
    width, height = (max(1, round(length / config.stride)) * config.stride for length in lengths)
    return width, height


def _for_text_model(size: tuple[int, int], config: TextConfig) -> tuple[float, float]:
    own_side = math.sqrt(config.size[0] * config.size[1])
    ratio = math.sqrt(size[0] * size[1]) / own_side
    scale = min(max(ratio, TEXT_SCALES[0]), TEXT_SCALES[1]) / ratio
    width, height = (min(length * scale, TEXT_LONGEST * own_side) for length in size)
    return width, height


def _scale_for_objects(layout: Layout, size: tuple[int, int], config: ModelConfig, window: int) -> float:
    side = math.sqrt(size[0] * size[1])
    model_scale = math.sqrt(config.size[0] * config.size[1]) / side
    ratios = [
        side * math.sqrt(area(item.box)) / usual
        for item in layout.objects
        if (usual := config.object_sides.get(config.labels[label_key(item.label)]))
    ]
    scale = model_scale
    if ratios:
        ratio = statistics.median(ratios)
        scale = min(max(ratio, SMALLEST), LARGEST) / ratio
        scale = min(scale, max(1, MAX_GROWTH * model_scale))
        scale = max(scale, model_scale * window / math.sqrt(config.size[0] * config.size[1]))
    return scale
