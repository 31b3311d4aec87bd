"""The authors' checkpoints: a flat state dict, with no config and no vocabulary."""

import pickle
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import torch
from torch import Tensor

from boxpaint.checksums import checksum, checksum_of
from boxpaint.datasets.coco_names import COCO_STUFF_NAMES
from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.files import supervised
from boxpaint.models.config import CodecConfig, ModelConfig, paper_sampling
from boxpaint.models.files import WEIGHTS_FILE
from boxpaint.models.published import (
    COCO_ROWS,
    LATENT_AUTOENCODER,
    LATENT_FACTOR,
    LATENT_SCALE,
    PUBLISHED,
    Published,
    read_authors_yaml,
)
from boxpaint.models.weights import empty_network, shape_mismatch, write_model
from boxpaint.networks.config import NetworkConfig
from boxpaint.options import AnyPath

CLASS_TABLE = "layout_encoder.obj_class_embedding.weight"
# The first pattern that matches the whole of one of our layers' names gives the authors' name.
_STAGE = r"((?:input_blocks|middle_block|output_blocks)[.\d]+)"
_FUSION = r"fusion\.blocks\.(\d+)\."
_TRANSFORMER = r"layout_encoder.transform.resblocks.\1."
_NAMES = {
    "stem": "input_blocks.0.0",
    "time_in": "time_embed.0",
    "time_out": "time_embed.2",
    "head_norm": "out.0",
    "head": "out.2",
    "fusion.class_table": "layout_encoder.obj_class_embedding",
    "fusion.box_map": "layout_encoder.obj_bbox_embedding",
    "fusion.norm": "layout_encoder.final_ln",
    "fusion.summary": "layout_encoder.transformer_proj",
    _FUSION + "attention_norm": _TRANSFORMER + "ln_1",
    _FUSION + "qkv": _TRANSFORMER + "attn.c_qkv",
    _FUSION + "attention_out": _TRANSFORMER + "attn.c_proj",
    _FUSION + "mlp_norm": _TRANSFORMER + "ln_2",
    _FUSION + "mlp_in": _TRANSFORMER + "mlp.c_fc",
    _FUSION + "mlp_out": _TRANSFORMER + "mlp.c_proj",
    _STAGE + "norm_in": r"\1in_layers.0",
    _STAGE + "conv_in": r"\1in_layers.2",
    _STAGE + "modulation": r"\1emb_layers.1",
    _STAGE + "norm_out": r"\1out_layers.0",
    _STAGE + "conv_out": r"\1out_layers.3",
    _STAGE + "skip": r"\1skip_connection",
    _STAGE + "norm": r"\1norm_for_qkv",
    _STAGE + "qkv": r"\1qkv_projector",
    _STAGE + "out": r"\1proj_out",
    _STAGE + "layout_kv": r"\1layout_content_embedding_projector",
    _STAGE + "position": r"\1layout_position_embedding_projector",
    _STAGE + "class_norm": r"\1norm_for_obj_class_embedding",
    _STAGE + "box_norm": r"\1norm_for_layout_positional_embedding",
    _STAGE + "patch_norm": r"\1norm_for_image_patch_positional_embedding",
}
# These are linear layers here, and convolutions of length 1 there.
_CONVOLUTIONS = ("_projector.weight", "proj_out.weight")


def import_checkpoint(
    checkpoint: Path, out: Path, config: Path | None = None, vocab: AnyPath | None = None
) -> None:
    """Writes one of the authors' checkpoints as a model folder."""
    not_empty = BoxpaintError(f"{out} is not empty. Name a new folder.")
    # A killed import may have left the weights, which are written first.
    if out.is_file() or any(entry.name != WEIGHTS_FILE for entry in out.glob("[!.]*")):
        raise not_empty

    def replace_nothing_else(path: Path, file: BinaryIO) -> bool:
        if path.exists() and checksum_of(path) != checksum(file):
            raise not_empty
        return True

    model = recognise(checkpoint, config, vocab)
    with supervised(replace_nothing_else):
        write_model(out, model, read_as_ours(checkpoint, model.network), torch.float32)


def recognise(checkpoint: Path, config: Path | None, vocab: AnyPath | None) -> ModelConfig:
    weights = _read(checkpoint)
    found: Published | None
    if config:
        found = read_authors_yaml(config)
        if mismatch := _mismatch(weights, found.network):
            raise BoxpaintError(f"{checkpoint} does not fit {config}: {mismatch}.")
    else:
        table = weights[CLASS_TABLE].shape
        candidates = (
            p for p in PUBLISHED.values() if table == (p.network.class_rows, p.network.layout_width)
        )
        found = next((p for p in candidates if not _mismatch(weights, p.network)), None)
        if found is None:
            raise BoxpaintError(
                f"{checkpoint} is none of the published configurations."
                " Run `boxpaint import` with its YAML as --config."
            )
    latents = CodecConfig(autoencoder=LATENT_AUTOENCODER, factor=LATENT_FACTOR, spread=1 / LATENT_SCALE)
    fields = {
        "network": found.network,
        "classes": _classes(checkpoint, found.network.class_rows, vocab),
        "prediction": "noise",
        "codec": latents if found.latent else CodecConfig(),
        "size": (found.size, found.size),
        "sampling": paper_sampling(found.guidance),
    }
    return ModelConfig.checked(fields, config or checkpoint)


def read_as_ours(checkpoint: Path, network: NetworkConfig) -> dict[str, Tensor]:
    weights = _read(checkpoint)
    return {
        tensor.our_name: weights[tensor.name].reshape(tensor.our_shape) for tensor in authors_tensors(network)
    }


def _mismatch(weights: dict[str, Tensor], network: NetworkConfig) -> str | None:
    return shape_mismatch(weights, {tensor.name: tensor.shape for tensor in authors_tensors(network)})


def _read(checkpoint: Path) -> dict[str, Tensor]:
    if not checkpoint.is_file():
        raise BoxpaintError(f"{checkpoint} is not a file. Name one of the authors' .pt checkpoints.")
    try:
        weights = torch.load(checkpoint, "cpu", weights_only=True, mmap=zipfile.is_zipfile(checkpoint))
    except pickle.UnpicklingError:
        raise BoxpaintError(
            f"{checkpoint} is not a checkpoint of plain tensors, and pickled code is never run."
        ) from None
    except Exception:  # Foreign bytes can make the unpickler raise anything.
        raise BoxpaintError(
            f"{checkpoint} is cut short or not a PyTorch checkpoint. Download it again."
        ) from None
    if not (
        isinstance(weights, dict) and CLASS_TABLE in weights and all(map(torch.is_tensor, weights.values()))
    ):
        raise BoxpaintError(f"{checkpoint} is not a LayoutDiffusion checkpoint: it has no {CLASS_TABLE}.")
    return weights


def _classes(checkpoint: Path, rows: int, vocab: AnyPath | None) -> dict[str, int]:
    if vocab is None:
        if rows != COCO_ROWS:
            raise BoxpaintError(
                f"{checkpoint} has {rows - 2} classes, whose names it does not hold."
                " Give its vocab.json as --vocab."
            )
        return {name: row for row, name in COCO_STUFF_NAMES.items()}
    document = read_document(Path(vocab))
    names = document.get("object_idx_to_name") if isinstance(document, dict) else None
    if not isinstance(names, list):
        raise BoxpaintError(f"{vocab} has no list object_idx_to_name. Give sg2im's vocab.json.")
    # Entry 0 is the whole image. The authors' code appends one more, for padding.
    names = [name for name in names[1:] if name != "__null__"]
    if len(names) != rows - 2:
        raise BoxpaintError(f"{vocab} names {len(names)} classes, but {checkpoint} has {rows - 2}.")
    return {name: row for row, name in enumerate(names, 1)}


class AuthorsTensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    our_name: str
    our_shape: tuple[int, ...]


def authors_tensors(config: NetworkConfig) -> Iterator[AuthorsTensor]:
    for our_name, tensor in empty_network(config).state_dict().items():
        layer, _, kind = our_name.rpartition(".")
        # Their first input block is the stem.
        layer = re.sub(r"^down\.(\d+)", lambda found: f"input_blocks.{int(found[1]) + 1}", layer)
        layer = layer.replace("middle.", "middle_block.").replace("up.", "output_blocks.")
        theirs = next(
            found.expand(name) for ours, name in _NAMES.items() if (found := re.fullmatch(ours, layer))
        )
        name, shape = f"{theirs}.{kind}", tuple(tensor.shape)
        yield AuthorsTensor(name, (*shape, 1) if name.endswith(_CONVOLUTIONS) else shape, our_name, shape)
