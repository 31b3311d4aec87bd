"""`boxpaint inspect` and `boxpaint import`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from boxpaint.cli.data import Ids, Images, Protocol, Split, inspect_data
from boxpaint.cli.options import Vocab
from boxpaint.errors import BoxpaintError


def inspect(
    target: Annotated[
        str, Argument(metavar="DATA|MODEL|PICTURE", help="A data set, a model or a generated PNG.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Draw a data set's photos with their boxes.")
    ] = None,
    vocab: Vocab = None,
    split: Split = None,
    images: Images = None,
    protocol: Protocol = None,
    ids: Ids = None,
) -> None:
    """Show what is in a data set, a model or a picture, and what is wrong with it."""
    from boxpaint.models.folder import find_model, looks_like_model

    path = Path(target)
    if path.suffix.lower() == ".png" and not path.is_dir():
        from boxpaint.rendering.record import read_record

        if (record := read_record(path)) is None:
            raise BoxpaintError(f"{path} is not a picture that boxpaint wrote, so it carries no layout.")
        print(json.dumps(record, indent=2))
    elif looks_like_model(target):
        from boxpaint.models.summary import summarise

        summary = summarise(find_model(target, vocab))
        print(json.dumps(summary, indent=2) if as_json else _model_report(summary))
    else:
        inspect_data(
            path, split=split, images=images, protocol=protocol, ids=ids, as_json=as_json, sheet=sheet
        )


def _model_report(summary: dict[str, Any]) -> str:
    most, sampling = summary["max_objects"], summary["sampling"]
    shapes = "boxes or masks" if summary["masks"] else "boxes"
    rows = {
        "Model": f"{summary['name']} ({summary['recipe']} recipe, {summary['parameters']:,} parameters)",
        "Hash": summary["sha256"],
        "Size": "{}x{}".format(*summary["size"]),
        "Works on": f"latents of {summary['autoencoder']}" if summary["autoencoder"] else "pixels",
        "Takes": f"up to {most} {shapes}" if most else f"any number of {shapes}",
        "Sampling": f"{sampling['sampler']}, {sampling['steps']} steps, guidance {sampling['guidance']:g}",
        "Labels": ", ".join(summary["labels"]),
    }
    return "\n".join(f"{name:10}{value}" for name, value in rows.items())


def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="One of the LayoutDiffusion authors' .pt files.")],
    out: Annotated[Path, Option("--out", "-o", help="The model folder to write.")],
    config: Annotated[
        Path | None, Option(help="The authors' YAML, if the network is not a published one.")
    ] = None,
    vocab: Vocab = None,
) -> None:
    """Turn one of the authors' checkpoints into a model folder."""
    from boxpaint.models import authors

    authors.import_checkpoint(checkpoint, out, config, vocab)
    print(out)
