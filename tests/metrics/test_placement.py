import pytest
import torch

import boxpaint
from boxpaint import Layout
from boxpaint.detection.fcos import FcosDetector
from boxpaint.detection.placement import Detection, Placement
from boxpaint.training.machine import lone_machine

BOX = (0.0, 0.0, 0.4, 0.4)


def test_each_detection_places_one_object_of_its_class():
    objects = [{"label": label, "box": BOX} for label in ("Dog", "dog", "cat", "cow")]
    layout = Layout(objects=[*objects, {"label": "dog", "box": (0, 0, 0.4, 0.39)}])
    detections = [
        Detection("dog", (0, 0, 0.4, 0.21), 0.9),
        Detection("cat", (0, 0, 0.4, 0.19), 0.9),
        Detection("cow", BOX, 0.1),
        Detection("hen", (0, 0, 0.05, 0.05), 0.9),
        Detection("hen", BOX, 0.9),
    ]
    placement = Placement()
    placement.add(layout, detections)
    counts = {key: (tally.asked, tally.placed, tally.extra) for key, tally in placement.by_class.items()}
    assert counts == {"dog": (2, 1, 0), "cat": (1, 0, 1), "cow": (1, 0, 0), "hen": (0, 0, 2)}
    assert (placement.stray, placement.by_size["large"].asked, placement.by_size["small"].extra) == (2, 4, 1)
    assert placement.total.mean_iou == pytest.approx((21 / 40 + 21 / 39 + 19 / 40) / 4)


def test_the_detector_trains_and_answers_in_fractions(toy_data):
    torch.manual_seed(0)
    data, detector = boxpaint.read_dataset(toy_data), FcosDetector(["red", "blue"], pretrained=False)
    before = detector.fcos.head.classification_head.cls_logits.weight.clone()
    assert list(detector.fit(data, 2, lone_machine(torch.device("cpu")))) == [0.5, 1]
    assert not torch.equal(before, detector.fcos.head.classification_head.cls_logits.weight)
    detector.fcos.score_thresh = 0
    found = detector.detect(data[0].open_image().resize((90, 40)))
    assert 0.9 < max(max(detection.box) for detection in found) <= 1
