"""`boxpaint eval`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, needing_extra, say
from boxpaint.cli.data import Ids, Images, Protocol, Split
from boxpaint.cli.options import Detector, DetectorSteps, Device

NETWORKS = "Networks"


def evaluate(
    out: Annotated[Path, Argument(metavar="OUT", help="The folder that generate wrote, or any data set.")],
    real: Annotated[Path, Option(metavar="DATA", help="The real photos. Default split: the one generated.")],
    metrics: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="fid, kid, is, ds, ap, placement (the default), and crop-fid, cas, clip; or all.",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
    html: Annotated[
        Path | None, Option(help="The page to write. Default: report.html in generate's folder.")
    ] = None,
    preset: Annotated[
        str | None,
        Option(help="paper: the reference Inception, AlexNet and its resizing.", rich_help_panel=NETWORKS),
    ] = None,
    features: Annotated[
        str | None,
        Option(help="reference or its file, timm/NAME, or a transformers model.", rich_help_panel=NETWORKS),
    ] = None,
    lpips: Annotated[
        str | None, Option(help="vgg, alex, or a file of either.", rich_help_panel=NETWORKS)
    ] = None,
    classifier: Annotated[
        str | None, Option(help="A timm network for cas. Default: resnet101.", rich_help_panel=NETWORKS)
    ] = None,
    classifier_epochs: Annotated[int | None, Option(help="Default: 30.", rich_help_panel=NETWORKS)] = None,
    clip: Annotated[str | None, Option(help="A transformers CLIP model.", rich_help_panel=NETWORKS)] = None,
    detector: Detector = None,
    detector_steps: DetectorSteps = 1200,
    detections: Annotated[
        Path | None,
        Option(help="A COCO results file for OUT, in place of a detector.", rich_help_panel="Detector"),
    ] = None,
    real_detections: Annotated[
        Path | None, Option(help="The same detector's file for the real photos.", rich_help_panel="Detector")
    ] = None,
    device: Device = None,
    split: Split = None,
    images: Images = None,
    protocol: Protocol = None,
    ids: Ids = None,
) -> None:
    """Score generated pictures against real photos."""
    options: dict[str, Any] = {
        key: value for key, value in locals().items() if key not in ("as_json", "html")
    }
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
        check_outside(read_places(real, images, protocol) | pictures, page)
        check_replaceable(page, "It is not a report that can be replaced: give --html another name.")
    with ProgressBar() as bar, needing_extra("eval"):
        report = run(**options, on_progress=bar.update)
    for note in report.notes:
        say(f"Note: {note}")
    print(json.dumps(report.to_dict(), indent=2) if as_json else report.text())
    if page:
        with sealing():
            write_whole(page, report_page(report))
        say(f"Wrote {page}")
