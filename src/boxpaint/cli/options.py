"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from boxpaint.errors import BoxpaintError

SAMPLING = "Sampling (defaults are the model's)"
LAYERS, TEXT = "Layered rendering", "Text-to-image models"

Model = Annotated[
    str | None,
    Option("--model", "-m", help="cells (the default), shapes, a folder, a checkpoint or a Hugging Face id."),
]
Device = Annotated[
    str | None, Option(help="cpu, cuda, cuda:N or mps. Default: the accelerator, if there is one.")
]
Dtype = Annotated[str | None, Option(help="float32, bfloat16 or float16.")]
BatchSize = Annotated[int | None, Option(min=1, help="Pictures or layers at once.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace another job's unchanged files, or the .png that -o names.")
]
Vocab = Annotated[Path | None, Option(help="sg2im's vocab.json, for the authors' Visual Genome checkpoints.")]

Preset = Annotated[str | None, Option(help="paper or fast.", rich_help_panel=SAMPLING)]
Sampler = Annotated[
    str | None, Option(help="multistep, dpm-solver, ddim or ancestral.", rich_help_panel=SAMPLING)
]
Steps = Annotated[int | None, Option(help="Evaluations of the model.", rich_help_panel=SAMPLING)]
Guidance = Annotated[float | None, Option(help="1 turns guidance off.", rich_help_panel=SAMPLING)]

Layered = Annotated[
    float | None, Option(metavar="SHARE", help="Of the steps, from 0 to 1.", rich_help_panel=LAYERS)
]
Vector = Annotated[
    str | None, Option(help="Vision guidance: contrast, dynamic, constant or none.", rich_help_panel=LAYERS)
]
Strength = Annotated[float | None, Option(help="Of vision guidance.", rich_help_panel=LAYERS)]

Negative = Annotated[str | None, Option(help="A negative prompt.", rich_help_panel=TEXT)]
Lora = Annotated[
    list[str] | None, Option(metavar="NAME[:SCALE]", help="May be given again.", rich_help_panel=TEXT)
]
Vae = Annotated[str | None, Option(help="Another autoencoder.", rich_help_panel=TEXT)]
Offload = Annotated[bool, Option("--offload", help="Keep idle parts on the CPU.", rich_help_panel=TEXT)]
Base = Annotated[str | None, Option(help="The pipeline that completes a single file.", rich_help_panel=TEXT)]

Detector = Annotated[
    str | None,
    Option(
        help="trained, shapes or a transformers detector. Default: by the classes.",
        rich_help_panel="Detector",
    ),
]
DetectorSteps = Annotated[int, Option(help="For the trained detector.", rich_help_panel="Detector")]


def parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,9})(?:\s*[xX×]\s*(\d{1,9}))?", text.strip())):
        raise BoxpaintError(f"--size {text!r} is not a size. Write the width and height, as in 256x192.")
    return int(found[1]), int(found[2] or found[1])
