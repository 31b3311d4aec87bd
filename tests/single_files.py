"""The tiny Stable Diffusion as one file, with the tensor names of the original checkpoints."""

import re

from safetensors.torch import save_file


def save_single_file(pipeline, path):
    def text_name(key):
        return f"text_model.{key.removeprefix('text_model.')}"

    parts = {
        "model.diffusion_model": (pipeline.unet, unet_name),
        "first_stage_model": (pipeline.vae, vae_name),
        "cond_stage_model.transformer": (pipeline.text_encoder, text_name),
    }
    tensors = {
        f"{prefix}.{rename(key)}": value
        for prefix, (part, rename) in parts.items()
        for key, value in part.state_dict().items()
    }
    save_file(tensors, path)


def vae_name(key):
    key = re.sub(r"up_blocks\.(\d)", lambda level: f"up.{1 - int(level[1])}", key)
    key = re.sub(r"mid_block\.resnets\.(\d)", lambda block: f"mid.block_{int(block[1]) + 1}", key)
    renamed = {
        "mid_block.attentions.0": "mid.attn_1",
        "down_blocks": "down",
        "resnets": "block",
        "samplers.0": "sample",
        "conv_norm_out": "norm_out",
        "group_norm": "norm",
        "to_out.0": "proj_out",
        "to_": "",
    }
    for name, original in renamed.items():
        key = key.replace(name, original)
    return key


def unet_name(key):
    places = {
        "time_embedding.linear_1": "time_embed.0",
        "time_embedding.linear_2": "time_embed.2",
        "conv_in": "input_blocks.0.0",
        "conv_norm_out": "out.0",
        "conv_out": "out.2",
        "down_blocks.0.downsamplers.0.conv": "input_blocks.2.0.op",
        "up_blocks.0.upsamplers.0": "output_blocks.1.2",
        "mid_block.resnets.0": "middle_block.0",
        "mid_block.attentions.0": "middle_block.1",
        "mid_block.resnets.1": "middle_block.2",
    }
    for level in range(2):
        for position, kind in enumerate(("resnets", "attentions")):
            places[f"down_blocks.{level}.{kind}.0"] = f"input_blocks.{1 + 2 * level}.{position}"
            for block in range(2):
                places[f"up_blocks.{level}.{kind}.{block}"] = f"output_blocks.{2 * level + block}.{position}"
    layers = {
        "norm1": "in_layers.0",
        "conv1": "in_layers.2",
        "time_emb_proj": "emb_layers.1",
        "norm2": "out_layers.0",
        "conv2": "out_layers.3",
        "conv_shortcut": "skip_connection",
    }
    (place,) = (place for place in places if key.startswith(f"{place}."))
    layer, dot, rest = key.removeprefix(f"{place}.").partition(".")
    return f"{places[place]}.{layers[layer] if 'resnets' in place else layer}{dot}{rest}"
