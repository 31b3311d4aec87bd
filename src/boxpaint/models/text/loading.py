"""Loading a diffusers pipeline, with its LoRAs and another autoencoder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import diffusers
import transformers

from boxpaint.devices import pick_device, pick_dtype
from boxpaint.errors import BoxpaintError
from boxpaint.models.codecs import load_autoencoder
from boxpaint.models.text.family import Family
from boxpaint.options import LoadOptions


def load_pipeline(pipeline: Any, family: Family, name: str, options: LoadOptions) -> Any:
    """`pipeline` is what `from_pretrained` takes, or the pipeline of a single file."""
    device = pick_device(options.get("device"))
    dtype = pick_dtype(options.get("dtype") or ("float32" if device.type == "cpu" else family.half_dtype))
    with _loading(name):
        if isinstance(pipeline, str):
            variant = _variant(Path(pipeline) / family.component)
            pipeline = _pipeline_class(family).from_pretrained(pipeline, dtype=dtype, variant=variant)
        else:
            pipeline.to(dtype=dtype)
        if vae := options.get("vae"):
            _swap_autoencoder(pipeline, fspath(vae))
    loras = options.get("lora") or ()
    for number, lora in enumerate([loras] if isinstance(loras, str | PathLike) else loras):
        _add_lora(pipeline, fspath(lora), f"lora{number}")
    if options.get("offload"):
        pipeline.enable_model_cpu_offload(device=device)
    else:
        pipeline.to(device)
        if device.type == "cpu":
            family.tune_for_cpu(pipeline)
    return pipeline


def read_single_file(path: Path, family: Family, base: str | None) -> Any:
    pipeline_class = _pipeline_class(family)
    if not family.single_file_is_whole and not base:
        raise BoxpaintError(
            f"{path} is a {family.name} transformer. Name the pipeline that has its other parts with --base."
        )
    remedy = " Without a network, give --base a diffusers folder of the same family."
    with _loading(str(path), "" if base else remedy):
        if family.single_file_is_whole:
            return pipeline_class.from_single_file(str(path), config=base)
        network_class = getattr(diffusers, pipeline_class.load_config(base)[family.component][1])
        dtype = pick_dtype(family.half_dtype)
        network = network_class.from_single_file(
            str(path), config=base, subfolder=family.component, dtype=dtype
        )
        return pipeline_class.from_pretrained(base, dtype=dtype, **{family.component: network})


def _pipeline_class(family: Family) -> Any:
    """Importing one warns that torchvision is missing, although it needs none."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        return getattr(diffusers, family.pipeline_class)
    finally:
        transformers.logging.set_verbosity(verbosity)


def _variant(network_folder: Path) -> str | None:
    """Many people download only the half-precision files."""
    names = [file.name for file in network_folder.glob("*.safetensors")]
    return "fp16" if names and all(".fp16" in name for name in names) else None


def _swap_autoencoder(pipeline: Any, name: str) -> None:
    other, own = load_autoencoder(name), pipeline.vae.config
    shapes = [(config.latent_channels, len(config.block_out_channels)) for config in (other.config, own)]
    if shapes[0] != shapes[1]:
        raise BoxpaintError(
            f"--vae {name} has latents of another shape than the model's. Use one made for it."
        )
    # The denoiser was trained with this scaling, and many autoencoders' configs leave it out.
    other.register_to_config(scaling_factor=own.scaling_factor, shift_factor=own.shift_factor)
    pipeline.register_modules(vae=other)


def _add_lora(pipeline: Any, given: str, adapter: str) -> None:
    scaled = re.fullmatch(r"(.+):(-?\d*\.?\d+)", given)
    name, scale = (scaled[1], float(scaled[2])) if scaled else (given, 1.0)
    path = Path(name).expanduser()
    if path.suffix.lower() in (".safetensors", ".bin") and not path.exists():
        raise BoxpaintError(f"--lora {name} does not exist. Name a file, a folder or a Hugging Face id.")
    with _loading(f"--lora {name}"):
        if path.is_file():
            pipeline.load_lora_weights(path.parent, weight_name=path.name, adapter_name=adapter)
        else:
            pipeline.load_lora_weights(path if path.is_dir() else name, adapter_name=adapter)
    # diffusers only warns of a file that fits nothing.
    if not any(adapter in adapters for adapters in pipeline.get_list_adapters().values()):
        raise BoxpaintError(f"--lora {name} has no weights for this model. Use one made for its family.")
    pipeline.fuse_lora(lora_scale=scale, adapter_names=[adapter])
    pipeline.unload_lora_weights()


@contextmanager
def _loading(name: str, remedy: str = "") -> Iterator[None]:
    """Hides the libraries' progress bars, and turns any of their errors into a one-line error."""
    shown = [library.utils.logging for library in (diffusers, transformers)]
    shown = [logging for logging in shown if logging.is_progress_bar_enabled()]
    for logging in shown:
        logging.disable_progress_bar()
    try:
        yield
    except BoxpaintError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        raise BoxpaintError(f"{name} does not load: {reason}{remedy}") from error
    finally:
        for logging in shown:
            logging.enable_progress_bar()
