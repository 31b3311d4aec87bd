"""Every option, declared once. The Python keywords, the command line and the API reference come from here.

Options travel as dictionaries. A key that is missing or None means the default. A type in quotes is not
checked here, but where the value is used. This module loads no library, so that `--help` is instant.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypedDict

from boxpaint.keywords import Option

if TYPE_CHECKING:
    import torch

AnyPath = str | PathLike[str]
Device: TypeAlias = "str | torch.device | None"
Dtype: TypeAlias = "str | torch.dtype | None"
MAX_SEED = 2**64 - 1

_data = partial(Option, group="Data")
_text = partial(Option, group="Text-to-image models")
_sampling = partial(Option, group="Sampling (defaults are the model's)")
_layers = partial(Option, group="Layered rendering")
_detector = partial(Option, group="Detector")
_network = partial(Option, group="Networks")
_frozen = partial(Option, group="Frozen in the run")
_machine = partial(Option, group="Free to change on resume")


class DataOptions(TypedDict, total=False):
    split: Annotated[str | None, _data("train, val, test or another split.")]
    images: Annotated["AnyPath | None", _data("The photos' folder, if they lie apart.", cli=Path)]
    protocol: Annotated[
        str | None,
        _data("A paper's selection: coco-stuff (also with -crowds, -full or -full-crowds), vg or lrdiff."),
    ]
    ids: Annotated["AnyPath | None", _data("A file of the image ids or names to keep, one a line.", cli=Path)]


class DeviceOptions(TypedDict, total=False):
    device: Annotated[Device, Option("cpu, cuda, cuda:N or mps. Default: a GPU, if any.")]


class VocabOptions(TypedDict, total=False):
    vocab: Annotated[
        "AnyPath | None", Option("sg2im's vocab.json, for the authors' Visual Genome checkpoints.", cli=Path)
    ]


class NetworkOptions(DeviceOptions, VocabOptions, total=False):
    dtype: Annotated[Dtype, Option("float32, bfloat16 or float16.")]


class LoadOptions(NetworkOptions, total=False):
    lora: Annotated[
        "AnyPath | Sequence[AnyPath] | None",
        _text("One or more LoRAs: files, folders or Hugging Face ids, each NAME[:SCALE].", cli=list[str]),
    ]
    vae: Annotated["AnyPath | None", _text("Another autoencoder: a folder or a Hugging Face id.")]
    offload: Annotated[bool, _text("Keep idle parts of the model on the CPU.", False)]
    base: Annotated["AnyPath | None", _text("The diffusers pipeline that completes a single file.")]


class SamplingOptions(TypedDict, total=False):
    seed: Annotated[int, Option("From 0 to 2^64 - 1.", 0, ge=0, le=MAX_SEED)]
    preset: Annotated[Literal["paper", "fast"] | None, _sampling("paper or fast.")]
    sampler: Annotated[str | None, _sampling("multistep, dpm-solver, ddim or ancestral.")]
    steps: Annotated[int | None, _sampling("How often the denoiser is evaluated.")]
    guidance: Annotated[float | None, _sampling("The scale of classifier-free guidance. 1 turns it off.")]
    layered: Annotated[float | None, _layers("The share of the steps that use layers, from 0 to 1.")]
    vector: Annotated[str | None, _layers("Vision guidance: contrast, dynamic, constant or none.")]
    strength: Annotated[float | None, _layers("The strength of vision guidance.")]
    overlap: Annotated[str | None, _layers("What shows where layers overlap: front or average.")]
    negative: Annotated[str | None, _text("A negative prompt.")]
    batch_size: Annotated[int | None, Option("Pictures or layers in one pass of the network.", ge=1)]


class VariationOptions(SamplingOptions, total=False):
    n: Annotated[int, Option("Pictures per layout.", 1, ge=1)]
    only: Annotated[int | None, Option("Draw just the picture with this number, counted from 0.", ge=0)]


class SizeOptions(TypedDict, total=False):
    size: Annotated[
        "tuple[int, int] | None",
        Option("Width and height: WxH, or a pair. Default: the layout's or model's."),
    ]


class GenerateOptions(VariationOptions, SizeOptions, total=False):
    save_layers: Annotated[bool, _layers("Draw each layer's intermediate pictures too.", False)]


class EditOptions(VariationOptions, total=False):
    margin: Annotated[float, Option("What is redrawn around a box, as a share of its side.", 0.2, ge=0, le=2)]


class OverwriteOptions(TypedDict, total=False):
    overwrite: Annotated[bool, Option("Replace another job's unchanged files, or the named .png.", False)]


class DetectorOptions(TypedDict, total=False):
    detector: Annotated[
        "AnyPath | None", _detector("trained, shapes or a transformers detector. Default: by the classes.")
    ]
    detector_steps: Annotated[int, _detector("Training steps of the trained detector.", 1200, ge=1)]


class SynthOptions(
    SamplingOptions, SizeOptions, LoadOptions, DataOptions, DetectorOptions, OverwriteOptions, total=False
):
    format: Annotated[Literal["coco", "yolo", "voc"], Option("coco, yolo or voc.", "coco")]
    merge: Annotated[bool, Option("Add the real training photos.", False)]
    rare: Annotated[float, Option("How much to favour rare classes, from 0 to 1.", 0.0, ge=0, le=1)]
    into_photos: Annotated[bool, Option("Draw new objects into real photos.", False)]
    check: Annotated[
        bool, _detector("Drop pictures with missing or extra objects, and tighten boxes.", False)
    ]


class EvalOptions(DataOptions, DeviceOptions, DetectorOptions, total=False):
    metrics: Annotated[
        "str | Sequence[str] | None",
        Option("Any of fid, kid, is, ds, ap, placement (the default), crop-fid, cas and clip; or all."),
    ]
    preset: Annotated[
        Literal["paper"] | None, _network("paper: the reference Inception, AlexNet and resizing.")
    ]
    features: Annotated[
        "AnyPath | None", _network("reference or its file, timm/NAME, or a transformers model.")
    ]
    lpips: Annotated["AnyPath | None", _network("vgg, alex, or a file of either.")]
    classifier: Annotated[str, _network("A timm network, for cas.", "resnet101")]
    classifier_epochs: Annotated[int, _network("The classifier's training epochs.", 30, ge=1)]
    clip: Annotated["AnyPath", _network("A transformers CLIP model.", "openai/clip-vit-base-patch32")]
    detections: Annotated["AnyPath | None", _detector("A COCO results file, in place of a detector.")]
    real_detections: Annotated["AnyPath | None", _detector("The same detector's file for the real photos.")]


class RunOptions(DataOptions, NetworkOptions, total=False):
    minutes: Annotated[float | None, Option("The whole run's training time. Default: 30, or as before.")]
    steps: Annotated[int | None, Option("The whole run's steps, in place of a time.")]
    seed: Annotated[int | None, _frozen("From 0 to 2^64 - 1. Default: 0.")]
    batch_size: Annotated[int | None, _frozen("Examples a step, over all processes.")]
    config: Annotated["AnyPath | Mapping[str, Any] | None", _frozen("More settings, as YAML or JSON.")]
    micro_batch: Annotated[int | None, _machine("Examples at once. Default: as many as fit.", ge=1)]
    gradient_checkpointing: Annotated[bool, _machine("Use less memory and more time.", False)]
    workers: Annotated[int | None, _machine("Processes that load photos.", ge=0)]
    save_minutes: Annotated[float, _machine("Time between checkpoints.", 5, ge=0)]
    tracker: Annotated[str | None, _machine("tensorboard, or another Accelerate tracker.")]


class RecipeOptions(TypedDict, total=False):
    size: Annotated[int | None, _frozen("A photo's side in pixels. Default: from the objects' sizes.")]
    recipe: Annotated[str | None, _frozen("default or paper.")]
    preset: Annotated[str | None, _frozen("One of the paper's configurations, such as coco-256.")]
    init: Annotated["AnyPath | None", _frozen("A model to fine-tune.")]
    autoencoder: Annotated["AnyPath | None", _frozen("Train on the latents of this diffusers AutoencoderKL.")]
    any_orientation: Annotated[bool | None, _frozen("Flip and turn photos too: microscopy, aerial views.")]
    feature_losses: Annotated[
        bool, _frozen("Perceptual and adversarial losses. Off means no download, but softer pictures.", True)
    ]


class TrainOptions(RunOptions, RecipeOptions, total=False):
    pass


class DistillOptions(RunOptions, total=False):
    passes: Annotated[int | None, _frozen("The student's passes a picture, from 1 to 4. Default: 3.")]
