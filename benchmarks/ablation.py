"""LayoutDiffusion's Table 2 and Figure 16 on 32 px `shapes` scenes, and what each change of recipe is worth.

python benchmarks/ablation.py table      # five networks, equal steps, the painted layout off
python benchmarks/ablation.py guidance   # the full one of them, at several scales
python benchmarks/ablation.py recipes    # CPU time until AP50 reaches 0.5

Runs are kept in --out, and the same command again goes on.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch

import boxpaint
from boxpaint.datasets import read_for_training, shapes
from boxpaint.detection.metrics import DetectionMetrics
from boxpaint.detection.shape_finder import find_shapes
from boxpaint.jobs.generation import Generation
from boxpaint.jobs.sources import read_source
from boxpaint.models.codecs import Codec
from boxpaint.models.folder import find_model
from boxpaint.models.trained import TrainedModel
from boxpaint.training.loop import Trainer
from boxpaint.training.machine import Machine
from boxpaint.training.optimisation import Budget
from boxpaint.training.planning import plan
from boxpaint.training.previews import layouts_for, sample_pictures
from boxpaint.training.settings import make_request
from boxpaint.training.tasks import make_task

SMALL = {
    "width": 32,
    "blocks_per_level": 1,
    "head_width": 16,
    "layout_width": 64,
    "layout_depth": 2,
    "layout_heads": 4,
}
PATCHES = {"patch": 2, "multipliers": [1, 2], "attention_factors": [2], "resampling_blocks": False}
PIXELS = {"patch": 1, "multipliers": [1, 1, 2], "attention_factors": [4], "resampling_blocks": True}
VARIANTS = {
    "Both": {},
    "No fusion": {"layout_depth": 0, "attention": "self"},
    "Fusion module only": {"attention": "self"},
    "Object-aware attention only": {"layout_depth": 0},
    "Fusion module, plain cross attention": {"attention": "cross"},
}
TARGET, JUDGED_LAYOUTS = 0.5, 48
# For the table; chosen with the full network on the validation scenes.
GUIDANCE = 4


def config(
    network: dict[str, Any] | None = None, recipe: str = "default", **optimisation: Any
) -> dict[str, Any]:
    # The layout reaches the network only by the ways that are compared, and the loss is the plain one.
    plain = {"label_map": False, "styles": 1}
    crops = {"min_zoom": 1, "max_zoom": 1.5, "unconditional": 0.1} if recipe == "default" else {}
    return {
        "recipe": recipe,
        "size": 32,
        "network": SMALL | plain | (PATCHES if recipe == "default" else PIXELS) | (network or {}),
        "optimisation": {"batch_size": 16} | optimisation,
        # Boxes alone: the paper's recipe takes no outlines.
        "augmentation": crops | {"outlines": 0},
        "losses": {"feature_networks": []},
    }


MUON = {
    "optimizer": "muon",
    "learning_rate": 2e-3,
    "weight_decay": 0.02,
    "warmup_steps": 40,
    "gradient_clip": 1,
}
RECIPES = {
    "Default": config(),
    "Without the painted layout": config({"painted": False}),
    "Without Muon": config(optimizer="adamw"),
    "Without patches": config(PIXELS),
    "Without clean prediction": config(PATCHES | {"painted": True, "norm": "position"}, "paper", **MUON),
    **{f"Paper, rate {rate:g}": config(None, "paper", learning_rate=rate) for rate in (3e-4, 1e-3, 3e-3)},
}


def scores(run: Path, guidance: float, metrics: list[str]) -> dict[str, float]:
    out = run.with_name(f"{run.name}-{guidance}")
    source = read_source(Path("shapes"), split="test").without_outlines()
    Generation(source, find_model(run), {"n": 2, "guidance": guidance, "batch_size": 32}).write(
        out, lambda done, total: None
    )
    small = {"features": "timm/resnet18.a1_in1k", "classifier": "test_resnet", "classifier_epochs": 20}
    return boxpaint.evaluate(out, "shapes", metrics=metrics, **small).metrics


def trained(out: Path, name: str, steps: int) -> Path:
    run = out / name.lower().replace(",", "").replace(" ", "-")
    boxpaint.train("shapes", run, steps=steps, config=config(VARIANTS[name] | {"painted": False}))
    return run


def print_table(first: str, rows: Any, columns: list[str]) -> None:
    print(f"| {first} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, figures in rows:
        print(f"| {name} | {' | '.join(f'{figures[column]:.3g}' for column in columns)} |", flush=True)


def race(settings: dict[str, Any], longest: float) -> dict[str, float]:
    """Trains at a constant rate, and scores the averaged weights each time that the steps grow by 15%."""
    photos, held_out = read_for_training("shapes")
    machine, budget = Machine(torch.device("cpu"), torch.float32, None, 0), Budget(steps=10**6)
    frozen = plan(make_request(settings, {}), photos, None, budget, machine.device)
    codec = Codec(frozen.model.codec, machine.device)
    trainer = Trainer(
        make_task(frozen, photos, None, codec, machine.dtype, Path()), frozen.optimisation, machine
    )
    model = TrainedModel(frozen.model, trainer.ema, codec)
    layouts = [layout.without_outlines() for layout in layouts_for(model, held_out[:JUDGED_LAYOUTS])]
    seconds, due, best, started = 0.0, 60.0, 0.0, time.process_time()
    for _ in trainer.run(budget):
        if trainer.step < due and seconds + time.process_time() - started < longest:
            continue
        seconds, card = seconds + time.process_time() - started, DetectionMetrics(shapes.LABELS)
        for layout, picture in zip(layouts, sample_pictures(model, layouts, 16), strict=True):
            card.add(layout, find_shapes(picture))
        best = max(best, card.overall()["ap50"])
        if best >= TARGET or seconds >= longest:
            break
        due, started = trainer.step * (1.15 if best > TARGET / 5 else 1.5), time.process_time()
    return {"seconds": seconds, "steps": trainer.step, "ap50": best}


def raced(out: Path, name: str, longest: float) -> dict[str, float]:
    kept = out / f"race {name}.json"
    if not kept.exists():
        kept.write_text(json.dumps(race(RECIPES[name], longest)))
    return json.loads(kept.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["table", "guidance", "recipes"])
    parser.add_argument("--out", type=Path, default=Path("out/ablation"))
    parser.add_argument("--steps", type=int, default=3300)
    parser.add_argument(
        "--patience", type=float, default=11, help="give up at this multiple of the default's time"
    )
    arguments = parser.parse_args()
    (out := arguments.out).mkdir(parents=True, exist_ok=True)

    if arguments.part == "table":
        metrics = ["fid", "is", "ds", "cas", "ap"]
        rows = ((name, scores(trained(out, name, arguments.steps), GUIDANCE, metrics)) for name in VARIANTS)
        print_table("Network", rows, [*metrics, "ap50", "ap50_real"])
    elif arguments.part == "guidance":
        run, metrics = trained(out, "Both", arguments.steps), ["fid", "ds", "ap"]
        print_table(
            "Guidance",
            ((scale, scores(run, scale, metrics)) for scale in (1, 2, GUIDANCE, 8)),
            [*metrics, "ap50"],
        )
    else:
        torch.set_num_threads(1)
        longest = arguments.patience * raced(out, "Default", 600)["seconds"]
        print_table(
            "Recipe", ((name, raced(out, name, longest)) for name in RECIPES), ["seconds", "steps", "ap50"]
        )


if __name__ == "__main__":
    main()
