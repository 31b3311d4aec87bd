import numpy as np
import pytest
from PIL import Image

from boxpaint import Layout
from boxpaint.layout.changes import difference
from boxpaint.layout.moving import carried, cropped
from boxpaint.layout.regions import Region

A, B, C = (0.0, 0.0, 0.2, 0.2), (0.4, 0.4, 0.6, 0.6), (0.7, 0.7, 0.9, 0.9)


def dog(box, **more):
    return {"label": "dog", "box": box} | more


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ([dog(A), dog(B)], [dog(B), dog(A, label="DOG")], []),
        ([dog(A)], [dog(np.add(A, 1e-4).tolist())], []),
        ([dog(A), dog(A)], [dog(A)], [("removed", A, None)]),
        ([dog(A)], [dog(B), dog(A)], [("added", None, B)]),
        ([dog(A), dog(C)], [dog(B)], [("moved", C, B), ("removed", A, None)]),
        ([dog(A, id=1), dog(C, id=2)], [dog(B, id="1")], [("moved", A, B), ("removed", C, None)]),
        ([dog(A, id=1)], [dog(B, id=2)], [("removed", A, None), ("added", None, B)]),
        ([dog(A, id=1)], [dog(A, id=2)], []),
        ([dog(A)], [dog((0, 0, 0.5, 0.5))], [("resized", A, (0, 0, 0.5, 0.5))]),
        ([dog(A)], [dog(A, label="cat"), dog(B)], [("relabelled", A, A), ("added", None, B)]),
        ([dog(A)], [dog(A, prompt="a pug")], [("relabelled", A, A)]),
        ([dog(A), dog(B)], [dog(A, z=1), dog(B)], []),
        ([dog(A), dog((0, 0, 1, 1))], [dog(A, z=-1), dog((0, 0, 1, 1))], [("reordered", A, A)]),
        (
            [dog(A, polygon=[(0, 0), (0.2, 0), (0, 0.2)])],
            [dog(B, polygon=[(0.4, 0.4), (0.6, 0.4), (0.4, 0.6)])],
            [("moved", A, B)],
        ),
        (
            [dog(A, polygon=[(0, 0), (0.2, 0), (0, 0.2)])],
            [dog(A, polygon=[(0, 0), (0.2, 0), (0.2, 0.2)])],
            [("reshaped", A, A)],
        ),
    ],
)
def test_differences(source, target, expected):
    changes = difference(Layout(objects=source), Layout(objects=target)).changes
    assert [(kind, old and old.box, new and new.box) for kind, old, new in changes] == expected


def test_a_mask_travels_with_its_box():
    mask = Image.new("L", (100, 100))
    mask.paste(255, (10, 20, 30, 40))
    layout = Layout(objects=[{"label": "dog", "mask": mask}, dog(C)])
    (item, _) = layout.objects
    assert carried(item, item.box, (0.5, 0.6, 0.9, 0.7)).mask.decode().getbbox() == (50, 60, 90, 70)
    (seen,) = cropped(layout, (0.2, 0, 0.6, 0.5), (40, 50), 1).objects
    assert seen.box == pytest.approx((0, 0.4, 0.25, 0.8)) and seen.outline((40, 50)).getbbox() == (
        0,
        20,
        10,
        40,
    )


@pytest.mark.parametrize("turns", range(8))
def test_a_frame_shows_the_pixels_that_its_region_does(turns):
    region = Region((0.1, 0.2, 0.5, 0.9), *(bool(turns >> bit & 1) for bit in range(3)))
    xs, ys = np.meshgrid(*2 * [(np.arange(200) + 0.5) / 100 - 1])
    seen = [
        region.pixels(Image.fromarray(np.float32(axis)), (4, 4), Image.Resampling.BOX)[0, 3]
        for axis in (xs, ys)
    ]
    assert region.frame() @ (0.75, -0.75, 1) == pytest.approx(seen, abs=0.01)
