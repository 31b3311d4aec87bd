"""`boxpaint inspect` and `boxpaint import`."""

import json
from pathlib import Path
from typing import Annotated, Any, Unpack

from typer import Argument, Option

from boxpaint.cli.data import inspect_data
from boxpaint.cli.options import AsJson
from boxpaint.errors import BoxpaintError
from boxpaint.keywords import refuse, select
from boxpaint.options import DataOptions, VocabOptions


class Options(DataOptions, VocabOptions):
    pass


def inspect(
    target: Annotated[
        str, Argument(metavar="DATA|MODEL|PICTURE", help="A data set, a model or a generated PNG.")
    ],
    as_json: AsJson = False,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Draw a data set's photos with their boxes.")
    ] = None,
    **options: Unpack[Options],
) -> None:
    """Show what is in a data set, a model or a picture, and what is wrong with it."""
    from boxpaint.datasets.built_in import NAME as BUILT_IN_DATA
    from boxpaint.models.folder import find_model, looks_like_model

    path = Path(target)
    if path.suffix.lower() == ".png" and not path.is_dir():
        from boxpaint.sampling.record import read_record

        refuse({"sheet": sheet}, "draws a data set's photos, and this is a picture")
        if (record := read_record(path)) is None:
            raise BoxpaintError(f"{path} is not a picture that boxpaint wrote, so it carries no layout.")
        print(json.dumps(record, indent=2))
        return
    vocab = select(VocabOptions, options)
    model, rows = find_model(target, {**vocab}).summary() if looks_like_model(target) else ({}, {})
    # `shapes` names both a model and a data set.
    if model and (target != BUILT_IN_DATA or path.exists()):
        refuse({"sheet": sheet}, "draws a data set's photos, and this is a model")
        print(json.dumps(model, indent=2) if as_json else _model_report(model, rows))
        return
    if model and not as_json:
        print(_model_report(model, rows), end="\n\n")
    inspect_data(path, select(DataOptions, options), as_json, sheet, model)


def _model_report(summary: dict[str, Any], rows: dict[str, str]) -> str:
    rows["Size"] = "{}x{}".format(*summary["size"])
    rows["Sampling"] = "{sampler}, {steps} steps, guidance {guidance:g}".format(**summary["sampling"])
    return "\n".join(f"{name:10}{value}" for name, value in rows.items())


def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="One of the LayoutDiffusion authors' .pt files.")],
    out: Annotated[Path, Option("--out", "-o", help="The model folder to write.")],
    config: Annotated[
        Path | None, Option(help="The authors' YAML, if the network is not a published one.")
    ] = None,
    **options: Unpack[VocabOptions],
) -> None:
    """Turn one of the authors' checkpoints into a model folder."""
    from boxpaint.models import authors

    authors.import_checkpoint(checkpoint, out, config, options.get("vocab"))
    print(out)
