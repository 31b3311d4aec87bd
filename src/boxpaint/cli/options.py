"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Device = Annotated[
    str | None, Option(help="cpu, cuda, cuda:N or mps. Default: the accelerator, if there is one.")
]
Vocab = Annotated[Path | None, Option(help="sg2im's vocab.json, for the authors' Visual Genome checkpoints.")]
