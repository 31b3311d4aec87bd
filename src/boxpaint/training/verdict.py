"""The verdict at the end of a run: for each class, are its drawings recognised as often as its photos?"""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.datasets import Dataset
from boxpaint.devices import autocast
from boxpaint.layout import Layout, label_key
from boxpaint.models.trained import TrainedModel
from boxpaint.training.dataset_stats import spread_over
from boxpaint.training.previews import layouts_for, sample_pictures
from boxpaint.training.probe import CropFeatures, PlacementProbe, classes_in_turn, crops, pixel_features

# No loss uses this network, so training cannot have learned to please it.
JUDGE, JUDGE_SIDE = "facebook/dinov2-small", 112
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TRAINING_PHOTOS, TRAINING_OBJECTS = 200, 800
HELD_OUT_PHOTOS, HELD_OUT_OBJECTS = 64, 500
# With fewer held-out objects, or with photos recognised less often than this, a class cannot be judged.
FEWEST_OBJECTS, LEAST_REAL_RATE = 8, 0.5
# The shares of the photos' rate at which drawings count as recognisable, and as partly so.
GOOD_SHARE, FAIR_SHARE = 0.85, 0.5
FEW_TRAINING_OBJECTS = 200


class ClassVerdict(NamedTuple):
    label: str
    training_objects: int
    held_out_objects: int
    # How often a held-out box is recognised: when drawn, in its photo, and in its photo at the working scale.
    drawn: float
    real: float
    real_at_scale: float

    @property
    def verdict(self) -> str:
        if self.held_out_objects < FEWEST_OBJECTS:
            return "unknown: too few held-out objects"
        if self.real < LEAST_REAL_RATE:
            return "unknown: the judge misses the real ones too"
        if self.drawn >= GOOD_SHARE * self.real:
            return "recognisable"
        verdict = "partly recognisable" if self.drawn >= FAIR_SHARE * self.real else "not recognisable"
        if self.real_at_scale < GOOD_SHARE * self.real:
            return f"{verdict}: try a larger --size"
        if self.training_objects < FEW_TRAINING_OBJECTS:
            return f"{verdict}: train longer, and label more than {self.training_objects} of them"
        return f"{verdict}: train longer"


class Verdict(NamedTuple):
    judge: str
    classes: list[ClassVerdict]

    def __str__(self) -> str:
        rows = [
            f"| {row.label.replace('|', '/')} | {row.held_out_objects} | {row.drawn:.0%} | {row.real:.0%}"
            f" | {row.verdict} |"
            for row in self.classes
        ]
        return "\n".join(
            [
                f"How often a classifier of {self.judge} recognises the held-out boxes:",
                "",
                "| Class | Boxes | Drawn | Real | Verdict |",
                "|---|---|---|---|---|",
                *rows,
            ]
        )


def judge_model(model: TrainedModel, training: Dataset, held_out: Dataset, may_download: bool) -> Verdict:
    judge, features = _judge(model) if may_download else ("12 px crops", pixel_features)

    def at_scale(photo: Image.Image) -> Image.Image:
        return photo.resize(model.config.size, Image.Resampling.LANCZOS)

    # Every second photo is at the working scale, so that softness alone does not count against a picture.
    samples = spread_over(training, TRAINING_PHOTOS)
    photos = (
        (at_scale(sample.open_image()) if index % 2 else sample.open_image(), sample.layout)
        for index, sample in enumerate(samples)
    )
    probe = PlacementProbe(training.classes, photos, TRAINING_OBJECTS // len(samples), features)

    samples, random = spread_over(held_out, HELD_OUT_PHOTOS), np.random.default_rng(0)
    layouts = layouts_for(model, samples)
    judged = [_some_objects(layout, HELD_OUT_OBJECTS // len(samples), random) for layout in layouts]
    hits = [
        probe.recognised(judged, sample_pictures(model, layouts, views=model.views_of(samples))),
        probe.recognised(judged, (sample.open_image() for sample in samples)),
        probe.recognised(judged, (at_scale(sample.open_image()) for sample in samples)),
    ]
    keys = np.array([label_key(item.label) for layout in judged for item in layout.objects], str)
    counts = Counter(shape.label for entry in training.entries for shape in entry.shapes)
    classes = []
    for label in training.classes:
        own = keys == label_key(label)
        rates = (float(hit[own].sum() / max(1, own.sum())) for hit in hits)
        classes.append(ClassVerdict(label, counts[label], int(own.sum()), *rates))
    return Verdict(judge, classes)


def _some_objects(layout: Layout, count: int, random: np.random.Generator) -> Layout:
    order = classes_in_turn(np.array([label_key(item.label) for item in layout.objects]), random)
    return layout.with_objects(layout.objects[index] for index in order[:count])


def _judge(model: TrainedModel) -> tuple[str, CropFeatures]:
    """A finished run is not lost for want of a download: the verdict then names the weaker judge."""
    from transformers import AutoModel, logging

    logging.disable_progress_bar()
    try:
        network = AutoModel.from_pretrained(JUDGE).eval().to(model.device)
    except OSError:
        return f"12 px crops (`hf download {JUDGE}` gives a better one)", pixel_features
    return "DINOv2 features", partial(_dino_features, network, model.dtype)


@torch.no_grad()
def _dino_features(network: Any, dtype: torch.dtype, image: Image.Image, boxes: np.ndarray) -> Tensor:
    pixels = (crops(image, boxes, JUDGE_SIDE) - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
    with autocast(network.device, dtype):
        return network(pixel_values=pixels.permute(0, 3, 1, 2).to(network.device)).pooler_output.float().cpu()
