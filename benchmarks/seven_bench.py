"""Renders 7Bench (https://github.com/Elizzo/7Bench), and scores placement with a transformers detector.

python benchmarks/seven_bench.py 7bench.csv --out out/7bench --model MODEL

Other options, such as `--preset paper`, go to `boxpaint generate`. The same command again resumes.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import transformers
from PIL import Image
from transformers.models.auto.modeling_auto import MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING_NAMES

from boxpaint import BoxpaintError, Layout
from boxpaint.detection.placement import Detection, Placement
from boxpaint.files import write_whole
from boxpaint.layout import label_key

SIDE = 512
# Gives the layout's objects that the detector has a name for, and what it finds.
Detect = Callable[[Image.Image, Layout], tuple[Layout, list[Detection]]]


def read_rows(path: Path) -> list[tuple[str, Layout]]:
    """Each row's category and layout."""
    rows = []
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            given = [(row[f"obj{n}"], row[f"bbox{n}"]) for n in range(1, 5) if row[f"obj{n}"]]
            objects = [{"label": label, "box": box.split(",")} for label, box in given]
            try:
                layout = Layout(size=(SIDE, SIDE), units="pixels", prompt=row["prompt"], objects=objects)
            except BoxpaintError as error:
                print(f"Row {row['id']} is left out: {error}", file=sys.stderr)
            else:
                rows.append((row["category"], layout))
    return rows


def load_detector(name: str, threshold: float) -> Detect:
    config = transformers.AutoConfig.from_pretrained(name)
    is_open = config.model_type in MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING_NAMES
    detector = transformers.pipeline("zero-shot-object-detection" if is_open else "object-detection", name)
    # Grounding DINO reads sentences.
    ending = "." if "dino" in config.model_type else ""

    def detect(image: Image.Image, layout: Layout) -> tuple[Layout, list[Detection]]:
        names = {label_key(item.label) for item in layout.objects}
        if not is_open:
            names &= set(map(label_key, config.id2label.values()))
        asked = {"candidate_labels": [name + ending for name in sorted(names)]} if is_open else {}
        found = []
        for hit in detector(image, threshold=threshold, **asked):
            box = np.divide([hit["box"][key] for key in ("xmin", "ymin", "xmax", "ymax")], 2 * image.size)
            found.append(Detection(hit["label"].removesuffix(ending), tuple(box), hit["score"]))
        return layout.changed(
            objects=[item for item in layout.objects if label_key(item.label) in names]
        ), found

    return detect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--detector", default="google/owlv2-base-patch16-ensemble")
    parser.add_argument("--threshold", type=float, default=0.1, help="the least score of a detection")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth row")
    arguments, for_generate = parser.parse_known_args()

    rows, layouts = read_rows(arguments.csv)[:: arguments.every], arguments.out / "layouts.jsonl"
    detect = load_detector(arguments.detector, arguments.threshold)
    write_whole(layouts, "".join(json.dumps(layout.to_dict()) + "\n" for _, layout in rows))
    command = sys.executable, "-m", "boxpaint", "generate", layouts, "-o", arguments.out, *for_generate
    if status := subprocess.run(command).returncode:
        sys.exit(status)

    scores: dict[str, Placement] = defaultdict(lambda: Placement(min_score=arguments.threshold))
    for record in json.loads((arguments.out / "annotations.json").read_text())["images"]:
        category, layout = rows[record["source_image_id"]]
        with Image.open(arguments.out / record["file_name"]) as image:
            known, found = detect(image, layout)
        for name in (category, "all"):
            scores[name].add(known, found)
    print("| Category | Objects that the detector can name | Placed |\n|---|---|---|")
    for name, score in sorted(scores.items(), key=lambda pair: pair[0] == "all"):
        asked = score.total.asked
        print(f"| {name} | {asked} | {f'{score.total.placed / asked:.1%}' if asked else ''} |")


if __name__ == "__main__":
    main()
