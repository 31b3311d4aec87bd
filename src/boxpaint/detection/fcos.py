"""A small detector for a data set's own classes: torchvision's FCOS head on a pretrained ResNet-18."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.fcos import FCOSHead

from boxpaint.datasets import Dataset
from boxpaint.detection.placement import Detection
from boxpaint.layout import label_key
from boxpaint.layout.regions import box_array
from boxpaint.training.augmentation import Photos, scaled_crop
from boxpaint.training.loop import Task, Trainer
from boxpaint.training.machine import Machine
from boxpaint.training.optimisation import Budget, Optimisation

BACKBONE = "resnet18.a1_in1k"
# Pictures are scaled to the area of a square of this side, and trained on in crops.
SIDE = 192
CROP = 160
MAX_ZOOM = 1.6
OPTIMISATION = Optimisation(batch_size=16, optimizer="adamw", learning_rate=2e-3, ema=0)


class FcosDetector(nn.Module):
    def __init__(self, labels: Sequence[str], pretrained: bool) -> None:
        super().__init__()
        self.labels = list(labels)
        resnet = timm.create_model(BACKBONE, pretrained=pretrained)
        self.fcos = FCOS(
            BackboneWithFPN(resnet, {"layer2": "0", "layer3": "1"}, [128, 256], 64),
            len(labels),
            anchor_generator=AnchorGenerator(((8,), (16,), (32,)), ((1.0,),) * 3),
            head=FCOSHead(64, 1, len(labels), num_convs=2),
            nms_thresh=0.5,
            detections_per_img=300,
            _skip_resize=True,
        ).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def detect(self, image: Image.Image) -> list[Detection]:
        scale = SIDE / math.sqrt(image.width * image.height)
        width, height = round(image.width * scale), round(image.height * scale)
        pixels = _tensor(np.array(image.resize((width, height), Image.Resampling.BICUBIC)))
        # torchvision heeds `_skip_resize` only in training.
        self.fcos.transform.min_size, self.fcos.transform.max_size = (min(width, height),), max(width, height)
        (found,) = self.fcos.eval()([pixels.to(next(self.parameters()).device)])
        boxes = found["boxes"].cpu() / torch.tensor([width, height, width, height])
        rows = zip(found["labels"].tolist(), boxes.tolist(), found["scores"].tolist(), strict=True)
        return [Detection(self.labels[label], tuple(box), score) for label, box, score in rows]

    def fit(
        self,
        dataset: Dataset,
        steps: int,
        machine: Machine,
        settings: Optimisation = OPTIMISATION,
        any_orientation: bool = False,
    ) -> Iterator[float]:
        """Trains in place, yielding the share done."""
        keys = [label_key(label) for label in self.labels]
        examples = _Crops(Photos(dataset, SIDE * MAX_ZOOM), keys, any_orientation)
        yield from Trainer(Task(self, len(dataset), examples, self._loss), settings, machine).run(
            Budget(steps=steps)
        )

    def _loss(self, crops: Sequence["_Crop"]) -> Tensor:
        device = next(self.parameters()).device
        targets = [{"boxes": crop.boxes.to(device), "labels": crop.labels.to(device)} for crop in crops]
        terms = self.fcos([crop.pixels.to(device) for crop in crops], targets)
        return torch.stack(list(terms.values())).sum()


class _Crop(NamedTuple):
    pixels: Tensor
    boxes: Tensor
    labels: Tensor


@dataclass
class _Crops:
    photos: Photos
    keys: list[str]
    any_orientation: bool

    def __call__(self, photo: int, position: int, random: np.random.Generator) -> _Crop:
        image, layout = self.photos[photo]
        region = scaled_crop(
            image.size, CROP, (CROP, CROP), (1, MAX_ZOOM * SIDE / CROP), self.any_orientation, random
        )
        boxes = box_array(layout)
        kept = region.visible(boxes, (3 / CROP, 3 / CROP))
        # Generated pictures are often smaller than SIDE, so the detector must know softer ones too.
        softer = round(CROP * random.uniform(0.55, 1))
        small = Image.fromarray(region.pixels(image, (softer, softer), Image.Resampling.LANCZOS))
        pixels = _tensor(np.array(small.resize((CROP, CROP), Image.Resampling.BICUBIC)))
        labels = [self.keys.index(label_key(layout.objects[index].label)) for index in kept]
        return _Crop(
            pixels, torch.tensor(region.boxes(boxes[kept]) * CROP).float(), torch.tensor(labels).long()
        )


def _tensor(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(pixels).permute(2, 0, 1) / 255
