"""`boxpaint generate`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, is_first_process, say
from boxpaint.cli.data import Ids, Images, Protocol, Split, report_problems
from boxpaint.cli.options import Device, Vocab
from boxpaint.errors import BoxpaintError

SAMPLING = "Sampling (defaults are the model's)"
LAYERS, TEXT = "Layered rendering", "Text-to-image models"


def generate(
    layouts: Annotated[Path, Argument(metavar="LAYOUT|DATA", help="A layout file, or a data set.")],
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            help="cells (the default), shapes, a folder, a checkpoint or a Hugging Face id.",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A .png file or a folder. Default: a new folder.")
    ] = None,
    n: Annotated[int, Option("-n", help="Pictures per layout.")] = 1,
    seed: Annotated[int, Option(help="From 0 to 2^64 - 1.")] = 0,
    size: Annotated[
        str | None, Option(metavar="WxH", help="Default: the layout's, else the model's.")
    ] = None,
    only: Annotated[
        int | None, Option(metavar="K", help="Draw just picture K of this job, counted from 0.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace another job's files.")] = False,
    preset: Annotated[str | None, Option(help="paper or fast.", rich_help_panel=SAMPLING)] = None,
    sampler: Annotated[
        str | None, Option(help="multistep, dpm-solver, ddim or ancestral.", rich_help_panel=SAMPLING)
    ] = None,
    steps: Annotated[int | None, Option(help="Evaluations of the model.", rich_help_panel=SAMPLING)] = None,
    guidance: Annotated[float | None, Option(help="1 turns guidance off.", rich_help_panel=SAMPLING)] = None,
    layered: Annotated[
        float | None, Option(metavar="SHARE", help="Of the steps, from 0 to 1.", rich_help_panel=LAYERS)
    ] = None,
    vector: Annotated[
        str | None,
        Option(help="Vision guidance: contrast, dynamic, constant or none.", rich_help_panel=LAYERS),
    ] = None,
    strength: Annotated[float | None, Option(help="Of vision guidance.", rich_help_panel=LAYERS)] = None,
    overlap: Annotated[str | None, Option(help="front or average.", rich_help_panel=LAYERS)] = None,
    save_layers: Annotated[
        bool, Option("--save-layers", help="Draw each layer's intermediate pictures.", rich_help_panel=LAYERS)
    ] = False,
    negative: Annotated[str | None, Option(help="A negative prompt.", rich_help_panel=TEXT)] = None,
    lora: Annotated[
        list[str] | None, Option(metavar="NAME[:SCALE]", help="May be given again.", rich_help_panel=TEXT)
    ] = None,
    vae: Annotated[str | None, Option(help="Another autoencoder.", rich_help_panel=TEXT)] = None,
    offload: Annotated[
        bool, Option("--offload", help="Keep idle parts on the CPU.", rich_help_panel=TEXT)
    ] = False,
    base: Annotated[
        str | None, Option(help="The pipeline that completes a single file.", rich_help_panel=TEXT)
    ] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Pictures or layers at once.")] = None,
    device: Device = None,
    dtype: Annotated[str | None, Option(help="float32, bfloat16 or float16.")] = None,
    vocab: Vocab = None,
    split: Split = None,
    images: Images = None,
    protocol: Protocol = None,
    ids: Ids = None,
) -> None:
    """Draw pictures of layouts. The same job into the same folder resumes it."""
    given = dict(locals(), size=_parse_size(size) if size is not None else None)
    from boxpaint.jobs.generation import Generation
    from boxpaint.jobs.sources import read_source
    from boxpaint.models.folder import find_model
    from boxpaint.models.text.source import Extras
    from boxpaint.rendering.orders import Options

    options = Options.checked({key: given[key] for key in Options.model_fields}, "options")
    source = read_source(layouts, split=split, images=images, protocol=protocol, ids=ids)
    if source.dataset and is_first_process():
        report_problems(source.dataset)
    found = find_model(model, vocab, Extras(lora or (), vae, offload, base))
    job = Generation(source, found, options, device, dtype, batch_size, overwrite)
    with ProgressBar() as bar:
        written = job.write(
            out, lambda done, total: bar.update(done / max(1, total), f"{done:,} of {total:,}")
        )
    if job.blocked:
        say(f"The safety checker blocked {job.blocked:,} of the pictures. They are black, with no labels.")
    if is_first_process():
        print(written)


def _parse_size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d{1,9})(?:\s*[xX×]\s*(\d{1,9}))?", text.strip())):
        raise BoxpaintError(f"--size {text!r} is not a size. Write the width and height, as in 256x192.")
    return int(found[1]), int(found[2] or found[1])
