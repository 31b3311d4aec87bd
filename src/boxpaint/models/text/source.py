"""A text-to-image model that was found: a folder, a Hugging Face id, a single file or a loaded pipeline."""

from dataclasses import dataclass, replace
from os import fspath
from pathlib import Path
from typing import Any

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.keywords import refuse
from boxpaint.models.families import FAMILIES
from boxpaint.models.files import INDEX_FILE, Defaults, read_defaults, tensor_shapes
from boxpaint.models.interface import Model, ModelSource
from boxpaint.models.text.family import Family, TextSpec
from boxpaint.options import Device, Dtype, LoadOptions

TEXT_OPTIONS = "lora", "vae", "offload", "base"


@dataclass
class TextSource(ModelSource):
    name: str
    spec: TextSpec
    # What `from_pretrained` takes, or a loaded pipeline.
    origin: Any
    options: LoadOptions
    # The caller loaded the pipeline, and goes on using it.
    borrowed: bool = False

    def load(self, device: Device, dtype: Dtype) -> tuple[Model, str]:
        from boxpaint.devices import pick_device, pick_dtype
        from boxpaint.models.text.loading import load_pipeline
        from boxpaint.models.text.model import TextModel

        if self.borrowed:
            # It stays where and as it is, unless a device or a dtype is given.
            pipeline = self.origin.to(device and pick_device(device), dtype and pick_dtype(dtype))
        else:
            options = self.options | {"device": device, "dtype": dtype}
            pipeline = load_pipeline(self.origin, self.spec.family, self.name, options)
        model = TextModel(self.spec, pipeline)
        return model, model.digest()

    def summary(self) -> tuple[dict[str, Any], dict[str, str]]:
        spec, layering = self.spec, self.spec.layering
        facts = {"name": self.name, "family": spec.family.name, "size": spec.size, "vectors": spec.vectors}
        return facts | {"sampling": spec.sampling.model_dump(), "layering": layering.model_dump()}, {
            "Model": f"{self.name} (text-to-image, {spec.family.name} family)",
            "Layers": "{layered:.0%} of the steps, {vector} vector, strength {strength:g}".format(
                **dict(layering)
            ),
            "Vectors": ", ".join(spec.vectors),
        }


def in_folder(folder: Path, origin: str, name: str, options: LoadOptions) -> TextSource:
    """`folder` holds the configs, and `origin` the weights."""
    refuse(options, "is for a model in a single file", "base")
    family = _family_of(_config(folder / INDEX_FILE).get("_class_name"), name)
    network, vae = (_config(folder / part / "config.json") for part in (family.component, "vae"))
    try:
        return TextSource(
            name, TextSpec.of(family, network, vae, read_defaults(folder), name), origin, options
        )
    except KeyError as error:
        raise BoxpaintError(f"{name} is not a whole diffusers pipeline: its configs lack {error}.") from None


def in_single_file(path: Path, options: LoadOptions) -> TextSource:
    """It is loaded at once, because its configs are known only then."""
    from boxpaint.models.text.loading import read_single_file

    names = {name.removeprefix("model.diffusion_model.") for name in tensor_shapes(path)}
    for family in reversed(FAMILIES):
        if names.intersection(family.single_file_keys):
            base = fspath(options.get("base") or "") or None
            return _loaded(read_single_file(path, family, base), path.stem, options)
    raise BoxpaintError(
        f"{path} holds no {_family_names('or')} model."
        " If it is a LoRA, give it to --lora. If it is part of a model folder, name the folder."
    )


def in_memory(pipeline: Any, options: LoadOptions) -> TextSource:
    if not hasattr(pipeline, "components"):
        raise BoxpaintError(f"A model is a name, a path or a diffusers pipeline, not {pipeline!r:.60}.")
    refuse(options, "would change your pipeline, so set it up with diffusers", *TEXT_OPTIONS)
    name = Path(pipeline.name_or_path or type(pipeline).__name__).name
    return replace(_loaded(pipeline, name, options), borrowed=True)


def _loaded(pipeline: Any, name: str, options: LoadOptions) -> TextSource:
    family = _family_of(type(pipeline).__name__, name)
    defaults = read_defaults(Path(pipeline.name_or_path)) if pipeline.name_or_path else Defaults()
    spec = TextSpec.of(
        family, getattr(pipeline, family.component).config, pipeline.vae.config, defaults, name
    )
    return TextSource(name, spec, pipeline, options)


def _family_of(pipeline_class: object, name: str) -> Family:
    for family in FAMILIES:
        if family.pipeline_class == pipeline_class:
            return family
    raise BoxpaintError(
        f"{name} is a {pipeline_class}, which boxpaint cannot run."
        f" It runs the text-to-image pipelines of {_family_names('and')}."
    )


def _family_names(conjunction: str) -> str:
    return f"{', '.join(family.name for family in FAMILIES[:-1])} {conjunction} {FAMILIES[-1].name}"


def _config(path: Path) -> dict[str, Any]:
    data = read_document(path) if path.is_file() else None
    if not isinstance(data, dict):
        raise BoxpaintError(f"{path} is missing or holds no settings. Copy the whole pipeline folder.")
    return data
