"""The detectors that check pictures: which one suits a data set, and how each is loaded."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save

from boxpaint.datasets import Dataset, shapes
from boxpaint.datasets.coco_names import COCO_STUFF_NAMES
from boxpaint.detection.fcos import BACKBONE, FcosDetector
from boxpaint.detection.placement import Detection
from boxpaint.detection.shape_finder import find_shapes
from boxpaint.errors import BoxpaintError, fetching
from boxpaint.files import write_whole
from boxpaint.keywords import OnProgress
from boxpaint.layout import label_key
from boxpaint.models.weights import cache_folder, digest_of, read_weights, shown_name
from boxpaint.training.dataset_stats import data_digest
from boxpaint.training.machine import lone_machine

TRAINED, SHAPES, COCO_DETECTOR = "trained", "shapes", "facebook/detr-resnet-50"
# Goes up when the trained detector or its training changes.
TRAINED_VERSION = 1
COCO_THINGS = {name for id_, name in COCO_STUFF_NAMES.items() if id_ <= 90}


@dataclass(frozen=True)
class Detector:
    name: str
    digest: str | None
    labels: Sequence[str]
    detect: Callable[[Image.Image], list[Detection]]


def choose_detector(
    name: str | None,
    classes: Collection[str],
    training_photos: Callable[[], Dataset],
    steps: int,
    device: torch.device,
    on_progress: OnProgress,
) -> Detector:
    """`trained`, `shapes` or a transformers detector. The default is the one that suits the classes."""
    keys = set(map(label_key, classes))
    if name is None:
        name = SHAPES if keys <= set(shapes.LABELS) else COCO_DETECTOR if _are_coco(classes) else TRAINED
    if name == SHAPES:
        detector = Detector("the shape finder", None, shapes.LABELS, find_shapes)
    elif name == TRAINED:
        detector = trained_detector(training_photos(), steps, device, on_progress)
    else:
        with fetching(name, "Give --detector a transformers object detector, or trained."):
            detector = _from_transformers(name, device)
    if keys.isdisjoint(map(label_key, detector.labels)):
        raise BoxpaintError(f"{detector.name} knows none of the data's classes. Give --detector trained.")
    return detector


def detectable(classes: Collection[str]) -> list[str]:
    """The classes that a results file is scored on. For COCO-Stuff, those are only the things."""
    return (
        [label for label in classes if label_key(label) in COCO_THINGS] if _are_coco(classes) else [*classes]
    )


def _are_coco(classes: Collection[str]) -> bool:
    keys = set(map(label_key, classes))
    return keys <= set(COCO_STUFF_NAMES.values()) and not keys.isdisjoint(COCO_THINGS)


def trained_detector(photos: Dataset, steps: int, device: torch.device, on_progress: OnProgress) -> Detector:
    """It is trained once for these photos, and then kept in the user's cache."""
    labels = list(photos.classes)
    key = hashlib.sha256(repr((TRAINED_VERSION, data_digest(photos), labels, steps)).encode()).hexdigest()
    path = cache_folder() / f"detector-{key[:24]}.safetensors"
    torch.manual_seed(0)
    with fetching(f"timm/{BACKBONE}", "The detector starts from it."):
        detector = FcosDetector(labels, pretrained=not path.exists())
    if not path.exists():
        for share in detector.fit(photos, steps, lone_machine(device)):
            on_progress(share, "training the detector, once")
        write_whole(
            path, save({name: tensor.cpu().contiguous() for name, tensor in detector.state_dict().items()})
        )
    detector.load_state_dict(read_weights(path))
    name = f"FCOS on ResNet-18, trained for {steps:,} steps on {len(photos):,} real training photos"
    return Detector(name, digest_of(detector), labels, detector.to(device).detect)


def _from_transformers(name: str, device: torch.device) -> Detector:
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    network = AutoModelForObjectDetection.from_pretrained(name).eval().to(device)
    processor, names = AutoImageProcessor.from_pretrained(name), network.config.id2label

    @torch.inference_mode()
    def detect(image: Image.Image) -> list[Detection]:
        output = network(**processor(images=image, return_tensors="pt").to(device))
        (found,) = processor.post_process_object_detection(output, 0, target_sizes=[image.size[::-1]])
        boxes = (found["boxes"].cpu().numpy() / np.tile(image.size, 2)).clip(0, 1).tolist()
        rows = zip(found["labels"].tolist(), boxes, found["scores"].tolist(), strict=True)
        return [Detection(_coco_name(names[label]), tuple(box), score) for label, box, score in rows]

    labels = [_coco_name(label) for label in names.values()]
    return Detector(shown_name(name), digest_of(network), labels, detect)


def _coco_name(label: str) -> str:
    """Detectors that descend from Darknet's class list keep Pascal VOC's words."""
    voc = {"motorbike": 4, "aeroplane": 5, "sofa": 63, "pottedplant": 64, "diningtable": 67, "tvmonitor": 72}
    return COCO_STUFF_NAMES[voc[label]] if label in voc else label
