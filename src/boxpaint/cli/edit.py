"""`boxpaint edit`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, say
from boxpaint.cli.options import (
    Base,
    BatchSize,
    Device,
    Dtype,
    Guidance,
    Layered,
    Lora,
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
)
from boxpaint.errors import BoxpaintError


def edit(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A generated picture or a photo, of any size.")],
    to: Annotated[Path, Option(metavar="LAYOUT", help="The layout that it should have.")],
    out: Annotated[Path, Option("--out", "-o", help="The .png file to write.")],
    source: Annotated[
        Path | None,
        Option("--from", metavar="LAYOUT", help="Its layout now. Default: the PNG's own, else no objects."),
    ] = None,
    model: Annotated[str | None, Option("--model", "-m", help="Default: the PNG's own, else cells.")] = None,
    margin: Annotated[
        float | None, Option(help="Redrawn around a box, as a share of its side. Default: 0.2.")
    ] = None,
    seed: Annotated[int | None, Option(help="Default: the PNG's own, else 0.")] = None,
    overwrite: Overwrite = False,
    preset: Preset = None,
    sampler: Sampler = None,
    steps: Steps = None,
    guidance: Guidance = None,
    layered: Layered = None,
    vector: Vector = None,
    strength: Strength = None,
    negative: Negative = None,
    lora: Lora = None,
    vae: Vae = None,
    offload: Offload = False,
    base: Base = None,
    batch_size: BatchSize = None,
    device: Device = None,
    dtype: Dtype = None,
    vocab: Vocab = None,
) -> None:
    """Change a picture to match a new layout. Only what differs is redrawn."""
    given = dict(locals())
    from boxpaint.datasets.photos import open_with_alpha
    from boxpaint.editing.plan import EditOptions, plan_edit
    from boxpaint.jobs.generation import check_picture_file
    from boxpaint.layout import Layout
    from boxpaint.models.folder import find_model, find_stored_model
    from boxpaint.models.text.source import Extras
    from boxpaint.sampling.record import origin_of, save_picture
    from boxpaint.sampling.visibility import describe

    if out.suffix.lower() != ".png" or out.is_dir():
        raise BoxpaintError(
            f"{out}: an edit is a PNG file, which keeps the other pixels as they are. Name a .png."
        )
    if out.exists() and out.samefile(image) and not overwrite:
        raise BoxpaintError(f"{out} is the picture itself. Name another file, or add --overwrite.")
    check_picture_file(out, overwrite)
    picture, extras = open_with_alpha(image), Extras(lora or (), vae, offload, base)
    origin = None if model else origin_of(picture, image)
    found = (
        find_stored_model(origin.model, origin.digest, image, vocab, extras)
        if origin
        else find_model(model, vocab, extras)
    )
    options = {key: given[key] for key in EditOptions.model_fields if key in given}
    plan = plan_edit(
        picture, Layout.read(source) if source else None, Layout.read(to), options, found.name, found.config
    )
    plan.check(to)

    from boxpaint.pipeline import Pipeline

    with ProgressBar() as bar:
        pipeline = Pipeline(found, device, dtype)
        (drawn,) = pipeline.draw_edit(plan, to, batch_size, lambda share, _: bar.update(share, "editing"))
    save_picture(drawn.image, out)
    counts = Counter(change.kind for change in plan.difference.changes)
    say(
        ", ".join(f"{count} {kind}" for kind, count in counts.items())
        or "No object differs, so nothing changed."
    )
    for note in describe(drawn.unlabelled):
        say(f"Note: {note}")
    if drawn.blocked:
        say("The safety checker blocked the picture. It is black.")
    print(out)
