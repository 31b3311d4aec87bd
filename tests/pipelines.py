"""Each diffusers family, tiny and with random weights."""

import diffusers as df
import torch
import transformers as tf

from boxpaint.models.folder import BUNDLED

SD_BETAS = {
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "steps_offset": 1,
    "timestep_spacing": "leading",
}
WIDTH = 16


def clip_tokenizer():
    return tf.CLIPTokenizer.from_pretrained(BUNDLED / "shapes" / "tokenizer")


def clip(kind=tf.CLIPTextModel):
    tokenizer = clip_tokenizer()
    return kind(
        tf.CLIPTextConfig(
            vocab_size=len(tokenizer),
            hidden_size=WIDTH,
            projection_dim=WIDTH,
            intermediate_size=WIDTH,
            num_hidden_layers=2,
            num_attention_heads=2,
            bos_token_id=tokenizer.bos_token_id,
            eos_token_id=tokenizer.eos_token_id,
        )
    )


def t5():
    pieces = ["<pad>", "</s>", "<unk>", "▁", *"abcdefghijklmnopqrstuvwxyz,"]
    tokenizer = tf.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
    config = tf.T5Config(vocab_size=len(pieces), d_model=2 * WIDTH, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    return tf.T5EncoderModel(config), tokenizer


def vae(**changes):
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    return df.AutoencoderKL(**blocks, block_out_channels=(8, 8), norm_num_groups=2, **changes)


def unet(**changes):
    settings = {
        "sample_size": 8,
        "down_block_types": ("CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D"),
        "block_out_channels": (8, 8),
        "layers_per_block": 1,
        "cross_attention_dim": WIDTH,
        "attention_head_dim": 2,
        "norm_num_groups": 2,
    }
    return df.UNet2DConditionModel(**settings | changes)


def sd(prediction="epsilon", **changes):
    scheduler = df.DDIMScheduler(
        **SD_BETAS, clip_sample=False, set_alpha_to_one=False, prediction_type=prediction
    )
    parts = vae(), clip(), clip_tokenizer(), unet(**changes), scheduler
    return df.StableDiffusionPipeline(*parts, None, None, requires_safety_checker=False)


def sd2():
    return sd("v_prediction", use_linear_projection=True)


def sdxl():
    network = unet(
        cross_attention_dim=2 * WIDTH,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=6 * 4 + WIDTH,
    )
    scheduler = df.EulerDiscreteScheduler(**SD_BETAS)
    text = clip(), clip(tf.CLIPTextModelWithProjection), clip_tokenizer(), clip_tokenizer()
    return df.StableDiffusionXLPipeline(vae(scaling_factor=0.13), *text, network, scheduler)


def sd3():
    network = df.SD3Transformer2DModel(
        sample_size=8,
        in_channels=4,
        out_channels=4,
        num_layers=2,
        attention_head_dim=8,
        num_attention_heads=2,
        caption_projection_dim=16,
        joint_attention_dim=2 * WIDTH,
        pooled_projection_dim=2 * WIDTH,
        pos_embed_max_size=16,
    )
    clips = [part for _ in range(2) for part in (clip(tf.CLIPTextModelWithProjection), clip_tokenizer())]
    scheduler = df.FlowMatchEulerDiscreteScheduler(shift=3)
    return df.StableDiffusion3Pipeline(
        network, scheduler, vae(scaling_factor=1.5, shift_factor=0.06), *clips, *t5()
    )


def flux(guidance_embeds=True):
    network = df.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=2 * WIDTH,
        pooled_projection_dim=WIDTH,
        guidance_embeds=guidance_embeds,
        axes_dims_rope=(4, 6, 6),
    )
    scheduler = df.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=guidance_embeds)
    autoencoder = vae(scaling_factor=0.36, shift_factor=0.12)
    return df.FluxPipeline(scheduler, autoencoder, clip(), clip_tokenizer(), *t5(), network)


def schnell():
    return flux(guidance_embeds=False)


FAMILIES = {build.__name__: build for build in (sd, sd2, sdxl, sd3, flux, schnell)}


def tiny(family, *arguments, **changes):
    torch.manual_seed(0)
    pipeline = FAMILIES[family](*arguments, **changes)
    pipeline.set_progress_bar_config(disable=True)
    for part in pipeline.components.values():
        if isinstance(part, torch.nn.Module):
            part.eval()
    return pipeline
