import json
import shutil

import pytest
import seeded
import torch
from safetensors.torch import load_file, save_file

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.models import published
from boxpaint.models.authors import import_checkpoint


@pytest.fixture
def tiny_is_published(monkeypatch, tiny):
    entry = published.PUBLISHED["coco-128"]._replace(size=16, network=tiny.model.config.network)
    monkeypatch.setitem(published.PUBLISHED, "tiny", entry)


def reason(action):
    with pytest.raises(BoxpaintError) as raised:
        action()
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_a_published_checkpoint_loads_directly_with_the_papers_sampler(tiny_is_published, tiny_checkpoint):
    pipe = boxpaint.load(tiny_checkpoint, device="cpu")
    assert pipe.config.sampling.model_dump(exclude_none=True) == {
        "sampler": "dpm-solver",
        "steps": 25,
        "guidance": 1.6,
    }
    assert [pipe.model.config.class_id(label) for label in ("sky-other", "Grass", "dog")] == [157, 124, 18]
    layout = seeded.layout_for(pipe.config.classes)
    x = seeded.normal("x", (1, 3, 16, 16))
    torch.testing.assert_close(
        pipe.predict(x, seeded.TIME, layout), seeded.outputs("tiny")["output"], atol=1e-4, rtol=0
    )


def test_another_configuration_asks_for_its_yaml(tiny_checkpoint):
    assert "--config" in reason(lambda: boxpaint.load(tiny_checkpoint))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickled_code_is_never_run(tmp_path):
    torch.save({"weight": Trap(tmp_path / "ran")}, tmp_path / "trap.pt")
    assert "never run" in reason(lambda: boxpaint.load(tmp_path / "trap.pt"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 30, 1000, 3_000_000])
def test_a_truncated_checkpoint(tiny_checkpoint, tmp_path, kept):
    (tmp_path / "cut.pt").write_bytes(tiny_checkpoint.read_bytes()[:kept])
    assert "cut short" in reason(lambda: boxpaint.load(tmp_path / "cut.pt"))


@pytest.mark.parametrize("content", [torch.nn.Linear(2, 2).state_dict(), [1, 2], torch.zeros(3)])
def test_a_foreign_checkpoint(tmp_path, content):
    torch.save(content, tmp_path / "other.pt")
    assert "not a LayoutDiffusion checkpoint" in reason(lambda: boxpaint.load(tmp_path / "other.pt"))


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("tiny-no-lfm", {}, "resblocks.0.attn.c_qkv.weight has no place"),
        ("tiny", {"model_channels": 64}, "has shape"),
        ("tiny", {"num_res_blocks": 2}, "it lacks|has shape"),
        ("tiny", {"use_key_padding_mask": True}, "only False is supported"),
        ("tiny", {"channel_mult": None}, "has no model.parameters.channel_mult"),
    ],
)
def test_a_yaml_that_does_not_fit(tiny_checkpoint, tmp_path, name, changes, expected):
    (tmp_path / "other.yaml").write_text(seeded.authors_yaml(name, **changes))
    with pytest.raises(BoxpaintError, match=expected):
        import_checkpoint(tiny_checkpoint, tmp_path / "model", tmp_path / "other.yaml")
    assert not (tmp_path / "model").exists()


def test_other_vocabularies_come_from_vocab_json(run_cli, tmp_path):
    weights = seeded.weights("tiny")
    table = "layout_encoder.obj_class_embedding.weight"
    torch.save(weights | {table: weights[table][:180]}, tmp_path / "vg.pt")
    (tmp_path / "vg.yaml").write_text(seeded.authors_yaml("tiny").replace("185", "180"))
    command = "import", tmp_path / "vg.pt", "--config", tmp_path / "vg.yaml", "-o", tmp_path / "vg"
    assert "Give its vocab.json" in run_cli(*command)[2]
    assert (
        "names 5 classes" in run_cli(*command, "--vocab", seeded.write_vocab(tmp_path / "short.json", 5))[2]
    )
    assert run_cli(*command, "--vocab", seeded.write_vocab(tmp_path / "vocab.json", 178))[0] == 0
    assert boxpaint.load(tmp_path / "vg").config.classes["thing 0"] == 1
    assert "not empty" in run_cli(*command, "--vocab", tmp_path / "vocab.json")[2]


def test_more_objects_than_the_checkpoint_takes(tiny):
    objects = [{"label": "dog", "box": [0, 0, 0.5, 0.5]}] * 9
    assert "9 objects, but this model takes at most 8" in reason(
        lambda: tiny({"objects": objects}, layered=0)
    )
    assert len(tiny({"objects": objects[:8]}, steps=1).images) == 1


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


def test_a_folder_from_a_newer_version(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 99, "novelty": 1}))
    assert "format version 99 is newer" in reason(lambda: boxpaint.load(folder))


def test_a_folder_with_damaged_weights(folder):
    path = folder / "weights.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(path).items() if name != "head.bias"}
    save_file(weights, path)
    assert "it lacks head.bias" in reason(lambda: boxpaint.load(folder))
    path.write_bytes(path.read_bytes()[:50_000])
    assert "cut short" in reason(lambda: boxpaint.load(folder))


def test_a_hugging_face_id_is_downloaded(folder, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: {"owner/model": folder}[name])
    assert boxpaint.load("owner/model").name == "owner/model"
    assert "owner/other" in reason(lambda: boxpaint.load("owner/other"))


def test_a_misspelt_bundled_name():
    assert "Did you mean 'cells'?" in reason(lambda: boxpaint.load("cell"))


def test_a_local_model_with_a_bundled_name_is_used_only_when_named(folder, monkeypatch):
    monkeypatch.chdir(folder.rename(folder.with_name("cells")).parent)
    assert "dog" in boxpaint.load("cells").labels
    assert "WBC" in boxpaint.load().labels
