"""`boxpaint edit`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, say
from boxpaint.errors import BoxpaintError
from boxpaint.options import EditOptions, LoadOptions, OverwriteOptions


class Options(EditOptions, LoadOptions, OverwriteOptions):
    pass


def edit(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A generated picture or a photo, of any size.")],
    to: Annotated[Path, Option(metavar="LAYOUT", help="The layout that it should have.")],
    out: Annotated[Path, Option("--out", "-o", help="The .png file to write.")],
    source: Annotated[
        Path | None,
        Option("--from", metavar="LAYOUT", help="Its layout now. Default: the PNG's own, else no objects."),
    ] = None,
    model: Annotated[str | None, Option("--model", "-m", help="Default: the PNG's own, else cells.")] = None,
    **options: Unpack[Options],
) -> None:
    """Change a picture to match a new layout. Only what differs is redrawn.

    A PNG that boxpaint drew supplies the defaults for the seed and the other settings.
    """
    from boxpaint.datasets.photos import open_with_alpha
    from boxpaint.editing.plan import plan_edit
    from boxpaint.jobs.generation import check_picture_file
    from boxpaint.layout import Layout
    from boxpaint.models.folder import find_model, find_stored_model
    from boxpaint.sampling.record import origin_of, save_picture
    from boxpaint.sampling.visibility import describe

    if out.suffix.lower() != ".png" or out.is_dir():
        raise BoxpaintError(
            f"{out}: an edit is a PNG file, which keeps the other pixels as they are. Name a .png."
        )
    overwrite = options.get("overwrite", False)
    if out.exists() and out.samefile(image) and not overwrite:
        raise BoxpaintError(f"{out} is the picture itself. Name another file, or add --overwrite.")
    check_picture_file(out, overwrite)
    picture = open_with_alpha(image)
    origin = None if model else origin_of(picture, image)
    found = (
        find_stored_model(origin.model, origin.digest, image, options)
        if origin
        else find_model(model, options)
    )
    old = Layout.read(source) if source else None
    plan = plan_edit(picture, old, Layout.read(to), options, found.name, found.spec)
    plan.check(to)

    from boxpaint.pipeline import Pipeline

    with ProgressBar() as bar:
        pipeline = Pipeline(found, options.get("device"), options.get("dtype"))
        (drawn,) = pipeline.draw_edit(plan, to, lambda share, _: bar.update(share, "editing"))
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
