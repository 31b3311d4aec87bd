"""How many objects layered rendering puts in place on `shapes`, beside the paper's settings and no layers.

python benchmarks/layered.py --split test
"""

import argparse

from PIL import Image

import boxpaint
from boxpaint import Layout
from boxpaint.detection.placement import Placement
from boxpaint.detection.shape_finder import find_shapes

VARIANTS = {
    "The caption alone": {"layered": 0},
    "Layers, no vision guidance": {"vector": "none"},
    "`--preset paper`": {"preset": "paper"},
    "Default": {},
}


def cells(layouts: list[Layout], images: list[Image.Image]) -> str:
    score = Placement()
    for layout, image in zip(layouts, images, strict=True):
        score.add(layout, find_shapes(image))
    return f"{score.total.rate:.1%} | {score.stray / score.total.asked:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="shapes")
    parser.add_argument("--split", default="val", help="tune on val; report test")
    arguments = parser.parse_args()

    pipe, scenes = boxpaint.load(arguments.model), boxpaint.read_dataset("shapes", arguments.split)
    masks = [sample.layout for sample in scenes]
    boxes = [layout.without_outlines() for layout in masks]
    print(f"{len(masks)} layouts, {sum(len(layout.objects) for layout in masks)} objects\n")
    print("| Pictures | Boxes: placed | extra | Masks: placed | extra |")
    print("|---" * 5 + "|")
    real = cells(masks, [sample.open_image() for sample in scenes])
    print(f"| The scenes themselves | {real} | {real} |")
    for name, options in VARIANTS.items():
        from_boxes = cells(boxes, pipe(boxes, **options).images)
        from_masks = (
            from_boxes if options.get("layered") == 0 else cells(masks, pipe(masks, **options).images)
        )
        print(f"| {name} | {from_boxes} | {from_masks} |", flush=True)


if __name__ == "__main__":
    main()
