"""What faster sampling costs `cells` in quality, against the paper's solver with guidance throughout.

python benchmarks/sampling.py txl_pbc --split test
"""

import argparse
from pathlib import Path
from typing import Any

import boxpaint
from boxpaint.jobs.generation import Generation
from boxpaint.jobs.sources import read_source
from boxpaint.models.folder import find_model

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "`--preset paper --guidance 1.75`": ("cells", {"preset": "paper", "guidance": 1.75}),
    "Default": ("cells", {}),
    "3 unguided steps": ("cells", {"steps": 3, "guidance": 1}),
    "`cells-fast`": ("cells-fast", {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val", help="tune on val; report test")
    parser.add_argument("--out", type=Path, default=Path("out/sampling"))
    arguments = parser.parse_args()

    source = read_source(arguments.data, split=arguments.split)
    print("| Sampling | AP | AP50 | Real photos' AP50 | KID x 1000 |\n|---|---|---|---|---|")
    for index, (name, (model, options)) in enumerate(VARIANTS.items()):
        out = arguments.out / f"{arguments.split}-{index}"
        Generation(source, find_model(model), options).write(out, lambda share, text: None)
        found = boxpaint.evaluate(out, arguments.data, metrics="ap,kid").metrics
        scores = " | ".join(f"{100 * found[key]:.1f}" for key in ("ap", "ap50", "ap50_real"))
        print(
            f"| {name} | {scores} | {1000 * found['kid']:.1f} ± {1000 * found['kid_std']:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
