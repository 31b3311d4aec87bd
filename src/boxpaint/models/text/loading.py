"""Loading a diffusers pipeline, with its LoRAs and another autoencoder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

from boxpaint.devices import pick_device, pick_dtype
from boxpaint.errors import BoxpaintError
from boxpaint.models.codecs import load_autoencoder
from boxpaint.models.text.config import Family
from boxpaint.models.text.model import TextModel
from boxpaint.models.text.source import TextSource


def load_text_model(
    source: TextSource, device: str | torch.device | None, dtype: str | torch.dtype | None
) -> TextModel:
    """A caller's own pipeline stays where and as it is, unless a device or a dtype is given."""
    family, extras, pipeline = source.config.family, source.extras, source.origin
    if source.borrowed:
        pipeline.to(device and pick_device(device), dtype and pick_dtype(dtype))
        return TextModel(source.config, pipeline)
    place = pick_device(device)
    half = torch.float16 if family.network == "unet" else torch.bfloat16
    precision = pick_dtype(dtype or (torch.float32 if place.type == "cpu" else half))
    with _loading(source.name):
        if isinstance(pipeline, str):
            pipeline = _pipeline_class(family).from_pretrained(
                pipeline, dtype=precision, variant=_variant(Path(pipeline) / family.network)
            )
        else:
            pipeline.to(dtype=precision)
        if extras.vae:
            _swap_autoencoder(pipeline, extras.vae)
    for number, lora in enumerate(extras.lora):
        _add_lora(pipeline, lora, f"lora{number}")
    if extras.offload:
        pipeline.enable_model_cpu_offload(device=place)
    else:
        pipeline.to(place)
        for part in (pipeline.vae, pipeline.unet) if family.network == "unet" and place.type == "cpu" else ():
            part.to(memory_format=torch.channels_last)
    return TextModel(source.config, pipeline)


def read_single_file(path: Path, family: Family, base: str | None) -> Any:
    pipeline_class = _pipeline_class(family)
    # Files of the transformer families hold that network alone.
    if family.network == "transformer" and not base:
        raise BoxpaintError(
            f"{path} is a {family.name} transformer. Name the pipeline that has its other parts with --base."
        )
    remedy = " Without a network, give --base a diffusers folder of the same family."
    with _loading(str(path), "" if base else remedy):
        if family.network == "unet":
            return pipeline_class.from_single_file(str(path), config=base)
        network_class = getattr(diffusers, pipeline_class.load_config(base)[family.network][1])
        network = network_class.from_single_file(
            str(path), config=base, subfolder=family.network, dtype=torch.bfloat16
        )
        return pipeline_class.from_pretrained(base, transformer=network, dtype=torch.bfloat16)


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
    # These belong to the denoiser's training, and many autoencoders' files leave them out.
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
    """Without the libraries' progress bars, and with their many kinds of failure as one line."""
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
