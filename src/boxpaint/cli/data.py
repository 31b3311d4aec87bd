"""The commands that only read DATA."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer

from boxpaint.errors import BoxpaintError
from boxpaint.options import DataOptions

if TYPE_CHECKING:
    from boxpaint.datasets import Dataset

_CLASSES_SHOWN = 200


def report_problems(dataset: "Dataset") -> None:
    for problem in dataset.problems:
        typer.echo(f"Note: {problem}", err=True)


def inspect_data(
    path: Path, selection: DataOptions, as_json: bool, sheet: Path | None, more: dict[str, Any]
) -> None:
    """`more` is added to the JSON."""
    from rich.console import Console

    from boxpaint.checksums import sealing
    from boxpaint.datasets import read_dataset
    from boxpaint.datasets.contact_sheet import contact_sheet
    from boxpaint.datasets.summary import summarise
    from boxpaint.files import replacing

    with Console(stderr=True).status("Reading annotations and photos"):
        dataset = read_dataset(path, **selection, decode_photos=True)
    if sheet:
        _check_output(sheet, (".png", ".jpg", ".jpeg"), dataset)
    summary = summarise(dataset)
    typer.echo(json.dumps(more | summary, indent=2) if as_json else _report(summary, numbered=bool(sheet)))
    if sheet:
        with sealing(), replacing(sheet) as file:
            contact_sheet(dataset).save(file, "PNG" if sheet.suffix.lower() == ".png" else "JPEG")
        typer.echo(f"Wrote {sheet}", err=True)


def backgrounds(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A data set with captions.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The COCO file to write, for use as DATA.")],
    model: Annotated[
        str, typer.Option("--model", "-m", help="A transformers language model: its id or folder.")
    ] = "HuggingFaceTB/SmolLM2-135M-Instruct",
    device: Annotated[str, typer.Option(help="Where the model runs, such as cpu or cuda.")] = "cpu",
    **options: Unpack[DataOptions],
) -> None:
    """Draw each background's caption from the scene's caption, with a language model."""
    from rich.console import Console
    from rich.progress import track

    from boxpaint.backgrounds import write_backgrounds
    from boxpaint.datasets import read_dataset

    dataset = read_dataset(data, **options)
    _check_output(out, (".json",), dataset)
    report_problems(dataset)
    if not any(entry.captions for entry in dataset.entries):
        raise BoxpaintError(f"{data} has no captions. Give a COCO folder that holds captions_*.json")
    if len({entry.id for entry in dataset.entries}) < len(dataset):
        raise BoxpaintError(f"The splits of {data} share image ids. Take one at a time, with --split")
    samples = track(dataset, "Backgrounds", console=Console(stderr=True))
    write_backgrounds(out, samples, dataset.classes, model, device)
    typer.echo(out)


def _check_output(path: Path, suffixes: tuple[str, ...], data: "Dataset") -> None:
    from boxpaint.checksums import check_replaceable
    from boxpaint.jobs.folders import check_outside

    if path.suffix.lower() not in suffixes or path.is_dir():
        raise BoxpaintError(
            f"{path} cannot be written. Give a file name that ends in {' or '.join(suffixes)}"
        )
    check_outside(data.places, path)
    check_replaceable(path)


def _report(summary: dict[str, Any], numbered: bool) -> str:
    """Plain text, so that names print as they are and the output can be piped.

    `numbered` gives each class the number that it has on the sheet.
    """
    from rich.cells import cell_len

    splits = ", ".join(f"{name} {count:,}" for name, count in summary["splits"].items())
    holds_out = not splits or ("train" in summary["splits"] and "val" not in summary["splits"])
    per_image = summary["objects_per_image"]
    lines = [
        f"Format    {summary['format']}",
        f"Images    {summary['images']:,} ({summary['photos']:,} with a photo,"
        f" {summary['images_without_objects']:,} without objects)",
        f"Splits    {splits or 'none'}{'; training holds out a tenth' * holds_out}",
        f"Objects   {summary['objects']:,} ({per_image['min']} to {per_image['max']} an image,"
        f" median {per_image['median']:g})",
        *([f"Captions  {summary['captions']:,}"] if summary["captions"] else []),
        "",
    ]
    classes = sorted(summary["classes"].items(), key=lambda pair: -pair[1])
    width = max(cell_len(name) for name in ["Class", *dict(classes[:_CLASSES_SHOWN])])
    heading = f"{'Class':{width}}    Objects  Side as a share of the image: least, median, most"
    lines.append("Tag  " * numbered + heading)
    for number, (name, count) in enumerate(classes[:_CLASSES_SHOWN], 1):
        sizes = "".join(f"{value:8.1%}" for value in summary["object_sizes"].get(name, {}).values())
        tag = f"{number:3}  " * numbered
        lines.append(f"{tag}{name}{' ' * (width - cell_len(name))} {count:10,}{sizes}")
    if len(classes) > _CLASSES_SHOWN:
        lines.append(f"and {len(classes) - _CLASSES_SHOWN:,} rarer classes, which --json lists")
    problems = summary["problems"]
    return "\n".join(
        [*lines, "", "Problems" if problems else "No problems", *(f"  {line}" for line in problems)]
    )
