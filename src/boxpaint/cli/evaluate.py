"""`boxpaint eval`."""

import json
from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, needing_extra, say
from boxpaint.cli.options import AsJson
from boxpaint.options import EvalOptions


def evaluate(
    out: Annotated[Path, Argument(metavar="OUT", help="The folder that generate wrote, or any data set.")],
    real: Annotated[Path, Option(metavar="DATA", help="The real photos. Default split: the one generated.")],
    as_json: AsJson = False,
    html: Annotated[
        Path | None, Option(help="The page to write. Default: report.html in generate's folder.")
    ] = None,
    **options: Unpack[EvalOptions],
) -> None:
    """Score generated pictures against real photos."""
    from boxpaint.checksums import check_replaceable, sealing
    from boxpaint.datasets.reading import read_places
    from boxpaint.files import write_whole
    from boxpaint.jobs.folders import check_outside
    from boxpaint.jobs.picture_folder import IMAGES, MANIFEST, REPORT
    from boxpaint.metrics.evaluation import evaluate as run
    from boxpaint.metrics.page import report_page

    is_job = (out / MANIFEST).exists()
    if page := html or (is_job and out / REPORT):
        pictures = {out / IMAGES} if is_job else read_places(out)
        check_outside(read_places(real, options.get("images"), options.get("protocol")) | pictures, page)
        check_replaceable(page, "It is not a report that can be replaced: give --html another name.")
    with ProgressBar() as bar, needing_extra("eval"):
        report = run(out=out, real=real, on_progress=bar.update, **options)
    for note in report.notes:
        say(f"Note: {note}")
    print(json.dumps(report.to_dict(), indent=2) if as_json else report.text())
    if page:
        with sealing():
            write_whole(page, report_page(report))
        say(f"Wrote {page}")
