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
    from boxpaint.datasets.built_in import NAME as BUILT_IN_DATA
    from boxpaint.models.folder import find_model, looks_like_model
    from boxpaint.models.summary import summarise

    path = Path(target)
    if path.suffix.lower() == ".png" and not path.is_dir():
        from boxpaint.sampling.record import read_record

        _refuse_sheet(sheet, "a picture")
        if (record := read_record(path)) is None:
            raise BoxpaintError(f"{path} is not a picture that boxpaint wrote, so it carries no layout.")
        print(json.dumps(record, indent=2))
        return
    model = summarise(find_model(target, vocab)) if looks_like_model(target) else {}
    # `shapes` names both a model and a data set.
    if model and (target != BUILT_IN_DATA or path.exists()):
        _refuse_sheet(sheet, "a model")
        print(json.dumps(model, indent=2) if as_json else _model_report(model))
        return
    if model and not as_json:
        print(_model_report(model), end="\n\n")
    inspect_data(
        path, split=split, images=images, protocol=protocol, ids=ids, as_json=as_json, sheet=sheet, more=model
    )


def _refuse_sheet(sheet: Path | None, target: str) -> None:
    if sheet:
        raise BoxpaintError(f"--sheet draws a data set's photos, and this is {target}. Leave it out.")


def _model_report(summary: dict[str, Any]) -> str:
    rows = _text_rows(summary) if "family" in summary else _trained_rows(summary)
    rows["Size"] = "{}x{}".format(*summary["size"])
    rows["Sampling"] = "{sampler}, {steps} steps, guidance {guidance:g}".format(**summary["sampling"])
    return "\n".join(f"{name:10}{value}" for name, value in rows.items())


def _text_rows(summary: dict[str, Any]) -> dict[str, str]:
    return {
        "Model": f"{summary['name']} (text-to-image, {summary['family']} family)",
        "Layers": "{layered:.0%} of the steps, {vector} vector, strength {strength:g}".format(
            **summary["layering"]
        ),
        "Vectors": ", ".join(summary["vectors"]),
    }


def _trained_rows(summary: dict[str, Any]) -> dict[str, str]:
    most, shapes = summary["max_objects"], "boxes or masks" if summary["masks"] else "boxes"
    return {
        "Model": f"{summary['name']} ({summary['recipe']} recipe, {summary['parameters']:,} parameters)",
        "Hash": summary["sha256"],
        "Works on": f"latents of {summary['autoencoder']}" if summary["autoencoder"] else "pixels",
        "Takes": f"up to {most} {shapes} a pass" if most else f"any number of {shapes}",
        "Labels": ", ".join(summary["labels"]),
        **({"Scenery": summary["scenery"]} if summary["scenery"] else {}),
    }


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
