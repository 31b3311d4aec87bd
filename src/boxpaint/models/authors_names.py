"""The authors' names for our tensors."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from boxpaint.models.weights import empty_network
from boxpaint.networks.config import NetworkConfig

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
