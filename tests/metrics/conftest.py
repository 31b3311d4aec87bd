"""The networks that judge pictures, with random weights."""

import pipelines
import pytest
import torch
import transformers as tf
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torchvision import models

from boxpaint.datasets.coco_names import COCO_STUFF_NAMES

VISION = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture(scope="session")
def judges(tmp_path_factory):
    """A folder with inception.pth, alexnet.pth, and the transformers models clip, dino and yolos."""
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("judges")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        patch.setattr(torch, "load", lambda *_, **__: None)
        inception = FeatureExtractorInceptionV3("random", ["2048"], "none")
    for layer in inception.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    torch.save(inception.state_dict(), folder / "inception.pth")
    torch.save(
        {f"features.{key}": value for key, value in models.alexnet().features.state_dict().items()},
        folder / "alexnet.pth",
    )

    text = pipelines.clip().config.to_dict()
    clip = tf.CLIPModel(tf.CLIPConfig(text_config=text, vision_config=VISION, projection_dim=8))
    names = {id_: name for id_, name in COCO_STUFF_NAMES.items() if id_ <= 90} | {0: "N/A"}
    yolos = tf.YolosForObjectDetection(tf.YolosConfig(**VISION, image_size=[32, 32], id2label=names))
    for name, parts in {
        "clip": (clip, tf.CLIPProcessor(tf.CLIPImageProcessor(), pipelines.clip_tokenizer())),
        "dino": (tf.Dinov2Model(tf.Dinov2Config(**VISION)), tf.BitImageProcessor()),
        "yolos": (yolos, tf.YolosImageProcessor(size={"height": 32, "width": 32})),
    }.items():
        for part in parts:
            part.save_pretrained(folder / name)
    return folder
