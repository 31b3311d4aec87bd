"""`boxpaint generate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, is_first_process, say
from boxpaint.cli.data import Ids, Images, Protocol, Split, report_problems
from boxpaint.cli.options import (
    LAYERS,
    Base,
    BatchSize,
    Device,
    Dtype,
    Guidance,
    Layered,
    Lora,
    Model,
    Negative,
    Offload,
    Overwrite,
    Preset,
    Sampler,
    Steps,
    Strength,
    Vae,
    Vector,
    Vocab,
    parse_size,
)


def generate(
    layouts: Annotated[Path, Argument(metavar="LAYOUT|DATA", help="A layout file, or a data set.")],
    model: Model = None,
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
    overwrite: Overwrite = False,
    preset: Preset = None,
    sampler: Sampler = None,
    steps: Steps = None,
    guidance: Guidance = None,
    layered: Layered = None,
    vector: Vector = None,
    strength: Strength = None,
    overlap: Annotated[str | None, Option(help="front or average.", rich_help_panel=LAYERS)] = None,
    save_layers: Annotated[
        bool, Option("--save-layers", help="Draw each layer's intermediate pictures.", rich_help_panel=LAYERS)
    ] = False,
    negative: Negative = None,
    lora: Lora = None,
    vae: Vae = None,
    offload: Offload = False,
    base: Base = None,
    batch_size: BatchSize = None,
    device: Device = None,
    dtype: Dtype = None,
    vocab: Vocab = None,
    split: Split = None,
    images: Images = None,
    protocol: Protocol = None,
    ids: Ids = None,
) -> None:
    """Draw pictures of layouts. The same job into the same folder resumes it."""
    given = dict(locals(), size=parse_size(size))
    from boxpaint.jobs.generation import Generation
    from boxpaint.jobs.sources import read_source
    from boxpaint.models.folder import find_model
    from boxpaint.models.text.source import Extras
    from boxpaint.sampling.plan import Options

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
    for note in job.notes + (job.order.notes() if is_first_process() else []):
        say(f"Note: {note}")
    if job.blocked:
        say(f"The safety checker blocked {job.blocked:,} of the pictures. They are black, with no labels.")
    if is_first_process():
        print(written)
