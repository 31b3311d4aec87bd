"""`boxpaint generate`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, is_first_process, say
from boxpaint.cli.data import report_problems
from boxpaint.keywords import select
from boxpaint.options import DataOptions, GenerateOptions, LoadOptions, OverwriteOptions


class Options(GenerateOptions, LoadOptions, DataOptions, OverwriteOptions):
    pass


def generate(
    layouts: Annotated[Path, Argument(metavar="LAYOUT|DATA", help="A layout file, or a data set.")],
    model: Annotated[
        str | None,
        Option(
            "--model", "-m", help="cells (the default), shapes, a folder, a checkpoint or a Hugging Face id."
        ),
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A .png file or a folder. Default: a new folder.")
    ] = None,
    **options: Unpack[Options],
) -> None:
    """Draw pictures of layouts. The same job into the same folder resumes it."""
    from boxpaint.jobs.generation import Generation
    from boxpaint.jobs.sources import read_source
    from boxpaint.models.folder import find_model

    source = read_source(layouts, **select(DataOptions, options))
    if source.dataset and is_first_process():
        report_problems(source.dataset)
    job = Generation(source, find_model(model, options), options)
    with ProgressBar() as bar:
        written = job.write(out, bar.update)
    for note in job.notes + (job.plan.notes() if is_first_process() else []):
        say(f"Note: {note}")
    if job.blocked:
        say(f"The safety checker blocked {job.blocked:,} of the pictures. They are black, with no labels.")
    if is_first_process():
        print(written)
