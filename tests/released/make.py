"""Makes one release's archive of stored files, with that release's own code.

    mkdir /tmp/old && git archive COMMIT src | tar -x -C /tmp/old
    PYTHONPATH=/tmp/old/src:tests python tests/released/make.py tests/released/COMMIT

An archive is never made again: it stands for what users have on their disks.
"""

import json
import os
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from toy import NETWORK, write_toy_data

import boxpaint
from boxpaint.cli.app import main
from boxpaint.networks.unet import LayoutUNet


def run(command):
    sys.argv = ["boxpaint", *command.split()]
    try:
        main()
    except SystemExit as stop:
        assert not stop.code, command


def with_repeating_weights(network, config, build=LayoutUNet.__init__):
    """They compress well, which keeps the archive small."""
    build(network, config)
    for name, weight in network.named_parameters():
        if weight.ndim > 1 and not weight.is_meta and (weight.any() or name == "head.weight"):
            pattern = torch.sin(torch.arange(weight.numel()) % 101 * 7.0)
            weight.data.copy_(pattern.view(weight.shape) / weight[0].numel() ** 0.5)


def write_files():
    write_toy_data(Path("data"))
    objects = [{"label": "red", "box": [0.1, 0.1, 0.6, 0.6]}, {"label": "blue", "box": [0.5, 0.5, 1, 0.9]}]
    boxpaint.Layout(objects=objects, size=(24, 16)).write("layout.json")
    network = NETWORK | {"multipliers": [1], "layout_depth": 0, "patch": 1}
    has_synth = "synthesize" in boxpaint.__all__
    if has_synth:
        network["scenery"] = [1, 16, 16]
    # Gradients that are clipped to nothing compress well too.
    config = {"size": 16, "network": network, "optimisation": {"batch_size": 2, "gradient_clip": 1e-60}}
    Path("config.json").write_text(json.dumps(config))
    run("train data -o run --steps 1 --config config.json --device cpu --dtype float32")
    run("generate layout.json -m run -o picture.png --seed 5 --device cpu")
    run("generate data --split val -m run -o job --device cpu")
    shutil.copy(Path(boxpaint.__file__).parent / "models/bundled/shapes/boxpaint.json", ".")
    if has_synth:
        run("synth data -m run -n 2 -o synth --device cpu")
        boxes = json.loads(Path("job/annotations.json").read_text())["annotations"][:1]
        Path("detections.json").write_text(json.dumps([box | {"score": 0.9} for box in boxes]))
        with Path("report.json").open("w") as file, redirect_stdout(file):
            run("eval job --real data --metrics ap,placement --detections detections.json --json")


if __name__ == "__main__":
    LayoutUNet.__init__ = with_repeating_weights
    archive = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        write_files()
        shutil.make_archive(str(archive), "xztar")
