"""Captions, depth order and groups: what each layer is told, and where it shows."""

import numpy as np
import pytest

from boxpaint import Layout
from boxpaint.layered.captions import background_caption, whole_caption
from boxpaint.layered.settings import LAYERING, LRDIFF
from boxpaint.layered.strategies import caption_stack
from boxpaint.layout.depth import coverage

GRID = 8, 4
DOG, BALL = {"label": "dog", "box": [0, 0, 0.75, 1]}, {"label": "ball", "box": [0.5, 0.5, 1, 1]}


def layers(layout, layering=LAYERING):
    stack = caption_stack(Layout(**layout), GRID, layering, lambda caption: True)
    return {layer.name: layer for layer in stack.layers}


def random_layout(random, count, depths=2):
    corners = np.sort(random.uniform(0, 1, (count, 2, 2)), axis=1).reshape(-1, 4).tolist()
    return Layout(
        objects=[{"label": "dog", "box": box, "z": int(random.integers(depths))} for box in corners]
    )


def test_default_captions():
    objects = [DOG, BALL | {"prompt": "a red ball"}, {"label": "orange_tree", "box": [0.1, 0, 1, 1]}]
    layout = Layout(objects=objects, background="a garden")
    assert whole_caption(layout) == "an orange tree and a dog and a red ball, a garden"
    assert layers({"objects": [DOG], "background": "a garden"})["a dog"].content == "a dog, a garden"
    assert layers({"objects": [DOG], "background": "a garden"}, LRDIFF)["a dog"].content == "a dog"
    assert layers(dict(layout))["a red ball"].content == "a red ball, an orange tree, a garden"


@pytest.mark.parametrize(
    ("prompt", "background"),
    [
        (None, "a plain background"),
        ("A dog and a ball", "a plain background"),
        ("A dog jumps at two balls in a garden at dusk", "a garden at dusk"),
        ("an oil painting of a meadow", "an oil painting of a meadow"),
    ],
)
def test_the_background_comes_from_the_prompt(prompt, background):
    assert background_caption(Layout(objects=[DOG, BALL], prompt=prompt)) == background


def test_an_overlap_goes_to_the_higher_z_then_the_smaller_or_is_averaged():
    cell = 3, 5
    assert layers({"objects": [BALL, DOG]})["a ball"].late.weight[cell] == 1
    assert layers({"objects": [DOG, BALL]})["a ball"].late.weight[cell] == 1
    assert layers({"objects": [DOG | {"z": 1}, BALL]})["a dog"].late.weight[cell] == 1
    assert layers({"objects": [DOG, BALL]}, LRDIFF)["a ball"].late.weight[cell] == 0.5


def test_coverage_is_the_area_in_each_cell_and_never_nothing():
    box, speck, sliver = Layout(
        objects=[
            {"label": "box", "box": [1 / 16, 0, 0.25, 0.375]},
            {"label": "speck", "box": [0.51, 0.51, 0.511, 0.511]},
            {"label": "sliver", "polygon": [[0.51, 0.51], [0.52, 0.51], [0.53, 0.51001]]},
        ]
    ).objects
    np.testing.assert_allclose(coverage(box, GRID)[:3, :3], [[0.5, 1, 0], [0.25, 0.5, 0], [0, 0, 0]])
    for item in (speck, sliver):
        assert coverage(item, GRID)[2, 4] == coverage(item, GRID).sum() == 1


@pytest.mark.parametrize("seed", range(20))
def test_weights_sum_to_one_whatever_the_order(seed, tiny):
    random = np.random.default_rng(seed)
    layout = random_layout(random, int(random.integers(9, 40)))
    reversed_layout = layout.changed(objects=layout.objects[::-1])
    for build in (
        lambda given: caption_stack(given, GRID, LRDIFF if seed % 2 else LAYERING, lambda caption: True),
        lambda given: tiny.config.layers(given, GRID, tiny.config.layering, bool),
    ):
        weights, others = (
            [(layer.early.weight, layer.late.weight) for layer in build(given).layers]
            for given in (layout, reversed_layout)
        )
        np.testing.assert_allclose(np.sum(weights, axis=0), 1, atol=1e-5)
        np.testing.assert_array_equal(weights, others)


@pytest.mark.parametrize("count", [9, 16, 17, 100])
def test_every_box_is_in_one_of_the_fewest_groups(count, tiny):
    layout = random_layout(np.random.default_rng(count), count, depths=1)
    stack = tiny.config.layers(layout, GRID, tiny.config.layering, bool)
    groups = [layer.content.objects for layer in stack.layers]
    assert len(groups) == -(-count // 8) and max(map(len, groups)) <= 8 and stack.whole is None
    assert sorted(item.box for group in groups for item in group) == sorted(
        item.box for item in layout.objects
    )


def test_a_box_that_covers_everything_is_the_background():
    found = layers({"objects": [DOG, {"label": "lawn", "box": [0, 0, 1, 1]}]})
    assert [layer.content for layer in found.values()] == ["a dog, a lawn", "a lawn"]
    assert found["a lawn"].subject is None
