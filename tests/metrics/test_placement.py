import torch

import boxpaint
from boxpaint import Layout
from boxpaint.metrics.detector import Detector
from boxpaint.metrics.placement import Detection, Placement
from boxpaint.training.machine import set_up_machine

BOX = (0.0, 0.0, 0.4, 0.4)


def test_each_detection_places_one_object_of_its_class():
    objects = [{"label": label, "box": BOX} for label in ("Dog", "dog", "cat", "cow")]
    layout = Layout(objects=[*objects, {"label": "dog", "box": (0, 0, 0.4, 0.39)}])
    detections = [
        Detection("dog", (0, 0, 0.4, 0.21), 0.9),
        Detection("cat", (0, 0, 0.4, 0.19), 0.9),
        Detection("cow", BOX, 0.1),
        Detection("hen", BOX, 0.9),
    ]
    placement = Placement()
    placement.add(layout, detections)
    assert placement == Placement(
        asked={"dog": 2, "cat": 1, "cow": 1}, placed={"dog": 1}, extra={"cat": 1, "hen": 1}, stray=1
    )


def test_the_detector_trains_and_answers_in_fractions(toy_data):
    torch.manual_seed(0)
    data, detector = boxpaint.read_dataset(toy_data), Detector(["red", "blue"], pretrained=False)
    before = detector.fcos.head.classification_head.cls_logits.weight.clone()
    machine = set_up_machine("cpu", "float32")
    assert list(detector.fit(data, 2, machine)) == [0.5, 1]
    assert not torch.equal(before, detector.fcos.head.classification_head.cls_logits.weight)
    detector.fcos.score_thresh = 0
    found = detector.detect(data[0].open_image().resize((90, 40)))
    assert 0.9 < max(max(detection.box) for detection in found) <= 1
