import json
from pathlib import Path

import pytest
from PIL import Image

from boxpaint.datasets import read_dataset


class Folder:
    """Writes a data set's files. Photos are 100x50 unless a test says otherwise."""

    def __init__(self, path):
        self.path = path
        path.mkdir()

    def text(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def json(self, name, content):
        return self.text(name, json.dumps(content))

    def photo(self, name, image=None, **options):
        path = self.text(name, b"")
        (image or Image.new("RGB", (100, 50), "teal")).save(path, **options)
        return path

    def coco(self, name, images, categories=None, size=(100, 50)):
        """`images` maps each file name to its annotations, which default to category 1 and one box."""
        categories = {1: "cat"} if categories is None else categories
        content = {
            "images": [
                {"id": image_id, "file_name": file, "width": size[0], "height": size[1]}
                for image_id, file in enumerate(images, 1)
            ],
            "annotations": [
                {"id": 1, "image_id": image_id, "category_id": 1, "bbox": [10, 10, 40, 20], **annotation}
                for image_id, annotations in enumerate(images.values(), 1)
                for annotation in annotations
            ],
            "categories": [
                {"id": key, **(value if isinstance(value, dict) else {"name": value})}
                for key, value in categories.items()
            ],
        }
        return self.json(name, content)

    def read(self, split=None, **options):
        return read_dataset(self.path, split, **options)

    def boxes(self, split=None, **options):
        """Every object, as its label and its corners in hundredths."""
        return [
            (item.label, *(round(100 * value, 3) for value in item.box))
            for sample in self.read(split, **options)
            for item in sample.layout.objects
        ]


@pytest.fixture
def data(tmp_path):
    return Folder(tmp_path / "set")


@pytest.fixture
def real():
    """The folder of published exports, which is no part of the repository."""
    path = Path(__file__).parents[3] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the published data sets are not here")
    return path
