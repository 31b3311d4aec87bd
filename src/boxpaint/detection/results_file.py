"""Detections that another program wrote as a COCO results file. No torch."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import msgspec

from boxpaint.detection.placement import Detection
from boxpaint.documents import reading
from boxpaint.errors import BoxpaintError


class _Result(msgspec.Struct, gc=False):
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float


class ResultsFile:
    def __init__(self, path: Path, classes: Mapping[str, int], image_ids: set[int]) -> None:
        self.labels = {id_: label for label, id_ in classes.items()}
        self.results: dict[int, list[_Result]] = defaultdict(list)
        with reading(path):
            text = path.read_text(encoding="utf-8-sig")
        try:
            results = msgspec.json.decode(text, type=list[_Result], strict=False)
        except msgspec.DecodeError as error:
            raise BoxpaintError(
                f"{path} is not a COCO results file: {error}. Write a list of"
                ' {"image_id", "category_id", "bbox": [x, y, width, height], "score"}.'
            ) from None
        for result in results:
            self.results[result.image_id].append(result)
        if results and image_ids.isdisjoint(self.results):
            raise BoxpaintError(f"{path} names none of the pictures. Use the image ids of their annotations.")
        if results and all(result.category_id not in self.labels for result in results):
            raise BoxpaintError(f"{path} names none of the classes. Use the data's category ids.")
        self.unknown_images = len(self.results.keys() - image_ids)

    def detections(self, image_id: int, size: tuple[int, int]) -> list[Detection]:
        found = []
        for result in self.results.get(image_id, ()):
            x, y, width, height = result.bbox
            box = x / size[0], y / size[1], (x + width) / size[0], (y + height) / size[1]
            found.append(Detection(self.labels.get(result.category_id, ""), box, result.score))
        return found
