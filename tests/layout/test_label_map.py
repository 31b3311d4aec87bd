import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from boxpaint.layout import LayoutObject
from boxpaint.layout.label_map import CLASS_PLANES, EDGE_PLANE, label_map
from boxpaint.layout.regions import Region

TRIANGLE = [(0.1, 0.2), (0.9, 0.35), (0.4, 0.8)]
FILLED = coco_mask.decode(coco_mask.frPyObjects([np.ravel(TRIANGLE) * 400], 400, 400))[..., 0] * 255


def plane(bits, index):
    return bits >> index & 1 == 1


@pytest.mark.parametrize("outline", [{"polygon": TRIANGLE}, {"mask": Image.fromarray(FILLED)}])
@pytest.mark.parametrize("turn", [(False, False, False), (True, False, True), (False, True, False)])
def test_an_outline_lands_where_the_photos_pixels_do(outline, turn):
    region, size = Region((0.2, 0.1, 0.95, 0.7), *turn), (120, 96)
    bits = label_map([(3, LayoutObject(label="sail", **outline), True)], region, size)
    expected, inside = (
        region.pixels(Image.fromarray(FILLED), size, Image.Resampling.BOX) > 127,
        plane(bits, 3),
    )
    assert (inside & expected).sum() / (inside | expected).sum() > 0.95
    assert 100 < plane(bits, EDGE_PLANE).sum() < 500
    assert not (bits & ~(1 << 3 | 1 << EDGE_PLANE)).any()


def test_classes_overlap_and_a_plain_box_has_a_plane_of_its_own():
    sail = LayoutObject(label="sail", polygon=TRIANGLE)
    bits = label_map([(1, sail, True), (2, sail, True), (1, sail, False)], Region(), (100, 100))
    assert (plane(bits, 1) == plane(bits, 2)).all() and plane(bits, 1).any()
    box = Image.fromarray(plane(bits, CLASS_PLANES + 1)).getbbox()
    assert np.abs(np.subtract(box, (10, 20, 90, 80))).max() <= 1
