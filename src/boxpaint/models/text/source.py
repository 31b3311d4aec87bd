"""A text-to-image model that was found: a folder, a Hugging Face id, a single file or a loaded pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.models.text.config import (
    FLUX,
    SD,
    SD3,
    SDXL,
    Defaults,
    Family,
    TextConfig,
    family_of,
    text_config,
)

INDEX_FILE, DEFAULTS_FILE = "model_index.json", "boxpaint.json"
# A tensor that tells each family's single file from those of the families below it.
_MARKS = (
    ("double_blocks.0.img_attn.qkv.weight", FLUX),
    ("single_transformer_blocks.0.proj_mlp.weight", FLUX),
    ("pos_embed.proj.weight", SD3),
    ("joint_blocks.0.x_block.attn.qkv.weight", SD3),
    ("label_emb.0.0.weight", SDXL),
    ("input_blocks.1.1.transformer_blocks.0.attn2.to_k.weight", SD),
)


@dataclass(frozen=True)
class Extras:
    """What changes a text-to-image model as it loads."""

    # Each a file, a folder or a Hugging Face id, with an optional `:SCALE`.
    lora: Sequence[str] = ()
    vae: str | None = None
    offload: bool = False
    # For a single file: a diffusers folder or id, for its configs and a transformer's other parts.
    base: str | None = None

    def refuse(self, why: str, *names: str) -> None:
        for name in names or vars(self):
            if getattr(self, name):
                raise BoxpaintError(f"--{name} {why}. Leave it out.")


@dataclass(frozen=True)
class TextSource:
    """`name` holds no local path."""

    name: str
    config: TextConfig
    # What `from_pretrained` takes, or a loaded pipeline.
    origin: Any
    extras: Extras
    # The caller loaded the pipeline, and goes on using it.
    borrowed: bool = False


def in_folder(folder: Path, origin: str, name: str, extras: Extras) -> TextSource:
    """`folder` holds the configs, and `origin` the weights."""
    extras.refuse("is for a model in a single file", "base")
    family = family_of(_config(folder / INDEX_FILE).get("_class_name"), name)
    network, vae = (_config(folder / part / "config.json") for part in (family.network, "vae"))
    try:
        return TextSource(
            name, text_config(family, network, vae, read_defaults(folder), name), origin, extras
        )
    except KeyError as error:
        raise BoxpaintError(f"{name} is not a whole diffusers pipeline: its configs lack {error}.") from None


def in_single_file(path: Path, extras: Extras) -> TextSource:
    """Its configs are known only once it is loaded."""
    from boxpaint.models.text.loading import read_single_file

    return _of(read_single_file(path, _family_in(path), extras.base), path.stem, extras)


def in_memory(pipeline: Any, extras: Extras) -> TextSource:
    if not hasattr(pipeline, "components"):
        raise BoxpaintError(f"A model is a name, a path or a diffusers pipeline, not {pipeline!r:.60}.")
    extras.refuse("would change your pipeline, so set it up with diffusers")
    name = Path(pipeline.name_or_path or type(pipeline).__name__).name
    return replace(_of(pipeline, name, extras), borrowed=True)


def _of(pipeline: Any, name: str, extras: Extras) -> TextSource:
    family = family_of(type(pipeline).__name__, name)
    defaults = read_defaults(Path(pipeline.name_or_path)) if pipeline.name_or_path else Defaults()
    config = text_config(
        family, getattr(pipeline, family.network).config, pipeline.vae.config, defaults, name
    )
    return TextSource(name, config, pipeline, extras)


def read_defaults(folder: Path) -> Defaults:
    file = folder / DEFAULTS_FILE
    return Defaults.checked(read_document(file), file) if file.exists() else Defaults()


def _config(path: Path) -> dict[str, Any]:
    data = read_document(path) if path.is_file() else None
    if not isinstance(data, dict):
        raise BoxpaintError(f"{path} is missing or holds no settings. Copy the whole pipeline folder.")
    return data


def _family_in(path: Path) -> Family:
    try:
        with safe_open(path, "numpy") as file:
            names = {name.removeprefix("model.diffusion_model.") for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise BoxpaintError(f"{path} is cut short or not a safetensors file: {error}") from None
    for mark, family in _MARKS:
        if mark in names:
            return family
    raise BoxpaintError(
        f"{path} holds no Stable Diffusion, SDXL, SD3 or FLUX.1 model."
        " If it is a LoRA, give it to --lora. If it is part of a model folder, name the folder."
    )
