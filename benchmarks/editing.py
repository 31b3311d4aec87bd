"""How many edits do what was asked: the new object is in its box, and the old one is gone.

python benchmarks/editing.py txl_pbc --split test
python benchmarks/editing.py shapes --model shapes --split test

Only objects that the detector finds in the photo are edited, or "gone" would be true from the start.
"""

import argparse
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import boxpaint
from boxpaint import Layout, LayoutObject
from boxpaint.datasets import Dataset, read_for_training
from boxpaint.detection.detectors import Detector, choose_detector
from boxpaint.detection.placement import match
from boxpaint.devices import pick_device
from boxpaint.layout import Box
from boxpaint.layout.depth import area
from boxpaint.layout.drawing import draw_layout, sheet
from boxpaint.layout.regions import areas, box_array, overlaps, pixel_box, shared_areas

KINDS = "add", "remove", "move", "resize", "relabel"
# A new box may cover this share of another, or be covered by as much.
MOST_OVERLAP = 0.1


class Trial(NamedTuple):
    photo: Image.Image
    source: Layout
    target: Layout
    old: LayoutObject | None
    new: LayoutObject | None


def is_free(box: np.ndarray, others: np.ndarray) -> bool:
    covered = shared_areas(box[None], others)[0] / np.minimum(areas(box[None]), areas(others))
    return bool(box.min() >= 0 and box.max() <= 1 and covered.sum() <= MOST_OVERLAP)


def is_whole(item: LayoutObject) -> bool:
    """Rather than cut by the photo's edge."""
    return min(item.box) > 0.01 and max(item.box) < 0.99


def side_of(box: Box) -> float:
    return area(box) ** 0.5


def somewhere(like: Box, others: np.ndarray, gap: float, random: np.random.Generator) -> np.ndarray | None:
    sides = np.subtract(like[2:], like[:2])
    boxes = (np.append(corner, corner + sides) for corner in random.random((300, 2)) * (1 - sides))
    near = others + gap * np.array([-1, -1, 1, 1])
    return next(
        (box for box in boxes if is_free(box, others) and not (gap and shared_areas(box[None], near).any())),
        None,
    )


def trials(
    kind: str, data: Dataset, judge: Detector, gap: float, random: np.random.Generator
) -> Iterator[Trial]:
    """Each class that a photo shows is as likely to be picked."""
    sides: dict[str, list[float]] = {}
    for item in (item for sample in data for item in sample.layout.objects if is_whole(item)):
        sides.setdefault(item.label, []).append(side_of(item.box))
    # The detector takes size for a sign of the class, so it can judge only sizes that the class has.
    usual = {label: np.percentile(values, (1, 99)) for label, values in sides.items()}

    def labels_for(box: Box) -> list[str]:
        return [label for label, (least, most) in usual.items() if least <= side_of(box) <= most]

    for sample in cycle(data):
        photo, source = sample.open_image(), sample.layout.without_outlines()
        boxes = box_array(source)
        repeated = {
            item.box
            for item, row in zip(source.objects, overlaps(boxes, boxes), strict=True)
            if (row > 0.5).sum() > 1
        }
        seen = [one.item for one in match(source, judge.detect(photo)).objects if one.found]
        seen = [item for item in seen if is_whole(item) and item.box not in repeated]
        seen = [item for item in seen if kind != "relabel" or set(labels_for(item.box)) - {item.label}]
        if not seen:
            continue
        label = random.choice(sorted({item.label for item in seen}))
        alike = [item for item in seen if item.label == label]
        old = alike[random.integers(len(alike))]
        rest, box = [item for item in source.objects if item is not old], np.array(old.box)
        new_box: np.ndarray | None = box
        if kind in ("add", "move"):
            new_box = somewhere(old.box, boxes, gap, random)
        elif kind == "resize":
            middle, scale = np.tile(box.reshape(2, 2).mean(0), 2), random.choice([0.68, 1.45])
            new_box = middle + scale * (box - middle)
            fits = is_free(new_box, box_array(source.changed(objects=rest))) or scale < 1
            new_box = new_box if fits and label in labels_for(tuple(new_box)) else None
        elif kind == "relabel":
            label = random.choice([other for other in labels_for(old.box) if other != label])
        if new_box is not None:
            new = None if kind == "remove" else LayoutObject(label=label, box=tuple(new_box))
            target = source.changed(
                objects=[*rest, *([old] if kind == "add" else []), *([new] if new else [])]
            )
            yield Trial(photo, source, target, None if kind == "add" else old, new)


def with_real_object(trial: Trial, data: Dataset, random: np.random.Generator) -> Image.Image:
    """A real object of the new class, pasted into the new box: what the detector makes of a perfect edit."""
    assert trial.new is not None
    alike = [sample for sample in data if sample.layout.size == trial.source.size]
    pool = [
        (sample, item)
        for sample in alike
        for item in sample.layout.objects
        if item.label == trial.new.label and is_whole(item)
    ]
    (sample, item), box = pool[random.integers(len(pool))], pixel_box(trial.new.box, trial.photo.size)
    pasted, size = trial.photo.copy(), (box[2] - box[0], box[3] - box[1])
    soft = (
        Image.radial_gradient("L")
        .point(lambda distance: 255 * (distance < 181))
        .resize(size, Image.Resampling.BOX)
    )
    pasted.paste(sample.open_image().crop(pixel_box(item.box, trial.photo.size)).resize(size), box, soft)
    return pasted


def outcome(trial: Trial, edited: Image.Image, judge: Detector) -> tuple[bool, bool]:
    """Whether the new object is there, and whether the old one is gone."""
    result = match(trial.target, judge.detect(edited))
    there = trial.new is None or any(one.found for one in result.objects if one.item == trial.new)
    if trial.old is None:
        return there, True
    # Whatever its class, a detection that the target does not explain may not lie on the old box,
    left = [
        found.box
        for found in result.extra
        if trial.new is None or found.label == trial.old.label or trial.new.box != trial.old.box
    ]
    gone = not left or overlaps(np.array([trial.old.box]), np.array(left)).max() < 0.5
    # and a resized object must fit its new box better than its old one.
    for item, found, _ in result.objects:
        if found and item == trial.new and item.box != trial.old.box:
            gone &= overlaps(np.array([found.box]), np.array([item.box, trial.old.box])).argmax() == 0
    return there, bool(gone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", default="cells")
    parser.add_argument("--split", default="val", help="tune on val; report test")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--sheet", type=Path, help="draw the first edits and the failures, before and after")
    parser.add_argument("--control", action="store_true", help="paste real objects instead: add and relabel")
    parser.add_argument("--gap", type=float, default=0, help="between a new place and all others, in shares")
    arguments = parser.parse_args()

    data, pipe = boxpaint.read_dataset(arguments.data, arguments.split), boxpaint.load(arguments.model)
    judge = choose_detector(
        None, data.classes, lambda: read_for_training(arguments.data)[0], 1200, pick_device(None), print
    )
    print("| Edit | Did what was asked | New object missing | Old object left |\n|---|---|---|---|")
    shown = []
    for kind in arguments.kinds:
        random, results = np.random.default_rng(KINDS.index(kind)), []
        for seed, trial in enumerate(
            islice(trials(kind, data, judge, arguments.gap, random), arguments.count)
        ):
            if arguments.control:
                results.append(
                    outcome(trial, with_real_object(trial, data, np.random.default_rng(seed)), judge)
                )
                continue
            edited = pipe.edit(trial.photo, source=trial.source, target=trial.target, seed=seed).images[0]
            results.append(outcome(trial, edited, judge))
            if seed < 3 or not all(results[-1]):
                marked = Layout(objects=[item for item in (trial.old, trial.new) if item])
                shown += [draw_layout(marked, (256, 256), trial.photo), edited.resize((256, 256))]
        there, gone = np.array(results).T
        print(
            f"| {kind} | {(there & gone).sum()} of {len(there)} | {(~there).sum()} | {(~gone).sum()} |",
            flush=True,
        )
    if arguments.sheet:
        sheet(shown, 6).save(arguments.sheet)


if __name__ == "__main__":
    main()
