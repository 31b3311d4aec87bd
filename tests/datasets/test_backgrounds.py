import pytest

from boxpaint import BoxpaintError
from boxpaint.backgrounds import first_phrase
from boxpaint.cli.data import backgrounds
from boxpaint.datasets import read_dataset


@pytest.fixture
def model(tmp_path):
    """A decoder that answers "garden" and then ends, whatever it is asked."""
    transformers = pytest.importorskip("transformers")
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({"end": 0, "unknown": 1, "garden": 2}, unk_token="unknown"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="end").save_pretrained(
        tmp_path / "model"
    )
    config = transformers.GPT2Config(
        vocab_size=3, n_embd=3, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0, tie_word_embeddings=False
    )
    network = transformers.GPT2LMHeadModel(config)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.zero_()
        network.transformer.wte.weight.copy_(torch.eye(3))
        network.transformer.ln_f.weight.fill_(1)
        network.lm_head.weight[2, 1] = network.lm_head.weight[0, 2] = 1
    network.save_pretrained(tmp_path / "model")
    return str(tmp_path / "model")


def test_the_answer_becomes_the_background_of_a_data_set(data, tmp_path, model):
    data.coco("instances_val.json", {"a.jpg": [{}], "b.jpg": [{}], "c.jpg": [{}]})
    short, long = ([{"category_id": None, "caption": text}] for text in ("A cat.", "A cat on a wide lawn."))
    data.coco("captions_val.json", {"a.jpg": short, "b.jpg": [], "c.jpg": long}, {})
    backgrounds(data.path, tmp_path / "out.json", model)
    assert [sample.layout.background for sample in read_dataset(tmp_path / "out.json")] == [
        "garden",
        None,
        "garden",
    ]
    layout = read_dataset(tmp_path / "out.json", protocol="lrdiff")[0].layout
    assert (layout.prompt, layout.background) == ("A cat.", "garden")
    with pytest.raises(BoxpaintError, match=r"Could not load .* as a language model"):
        backgrounds(data.path, tmp_path / "out.json", str(data.path))


def test_a_stopped_run_resumes_and_an_edited_file_stays(data, tmp_path, model, monkeypatch):
    names, asked = [f"{number}.jpg" for number in range(10)], []
    data.coco("instances_val.json", {name: [{}] for name in names})
    data.coco("captions_val.json", {name: [{"category_id": None, "caption": name}] for name in names}, {})

    def complete(self, texts):
        asked.append(len(texts))
        if asked == [8, 2]:
            raise KeyboardInterrupt
        return ["a garden"] * len(texts)

    monkeypatch.setattr("boxpaint.backgrounds._LanguageModel.complete", complete)
    with pytest.raises(KeyboardInterrupt):
        backgrounds(data.path, out := tmp_path / "out.json", model)
    backgrounds(data.path, out, model)
    assert asked == [8, 2, 2] and {sample.layout.background for sample in read_dataset(out)} == {"a garden"}
    out.write_text(edited := out.read_text().replace("a garden", "a meadow", 1))
    with pytest.raises(BoxpaintError, match="changed since"):
        backgrounds(data.path, out, model)
    assert out.read_text() == edited


def test_an_answer_ends_where_the_next_example_starts():
    assert first_phrase(" a park.\n\nScene: A dog") == first_phrase("a park Scene: A dog") == "a park"
