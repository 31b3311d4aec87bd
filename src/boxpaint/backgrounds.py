"""Drawing a background's caption from a whole scene's caption with a language model, as LRDiff does."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from boxpaint.checksums import sealing
from boxpaint.datasets import Sample
from boxpaint.datasets.writers import write_coco
from boxpaint.documents import read_lines
from boxpaint.errors import fetching
from boxpaint.layout.types import tidy

_TASK = "Name the place where each scene happens, without the objects in it."
_EXAMPLES = (
    ("A bear is running across the grassland.", "a grassland"),
    ("Two people cook at an oven in a small kitchen.", "a small kitchen"),
    ("A red bus waits at a light on a rainy city street.", "a rainy city street"),
    ("A cat sleeps next to a laptop.", "a living room"),
    ("A surfer rides a large wave.", "the ocean"),
    ("A pizza and a fork on a wooden table.", "a wooden table"),
)
_MAX_NEW_TOKENS, _BATCH_SIZE = 16, 8


def write_backgrounds(
    out: Path, samples: Iterable[Sample], classes: Mapping[str, int], model: str, device: str = "cpu"
) -> None:
    """Writes the samples with their backgrounds as a COCO file. The same call again resumes after a kill.

    `model` is a Hugging Face id or folder of a decoder or encoder-decoder model. Decoding is greedy.
    """
    language_model, journal = _LanguageModel(model, device), out.with_name(f".{out.name}.answers")
    answers = _answers_so_far(journal, model)
    out.parent.mkdir(parents=True, exist_ok=True)

    def with_backgrounds() -> Iterator[Sample]:
        remaining = iter(samples)
        while batch := list(islice(remaining, _BATCH_SIZE)):
            captions = (sample.layout.prompt for sample in batch)
            if asked := [caption for caption in captions if caption and caption not in answers]:
                phrases = map(first_phrase, language_model.complete(list(map(question, asked))))
                answers.update(new := dict(zip(asked, phrases, strict=True)))
                with journal.open("a", encoding="utf-8") as file:
                    file.write("\n" + json.dumps({model: new}))
            for sample in batch:
                # A sample without a caption or an answer stays as it is.
                answer = answers.get(sample.layout.prompt or "")
                yield replace(sample, layout=sample.layout.changed(background=answer)) if answer else sample

    with sealing():
        write_coco(out, with_backgrounds(), classes)
    journal.unlink(missing_ok=True)


def _answers_so_far(journal: Path, model: str) -> dict[str, str]:
    """This model's background for each caption, from a run that was killed."""
    answers: dict[str, str] = {}
    for line in read_lines(journal) if journal.exists() else ():
        with suppress(json.JSONDecodeError):  # The kill may have cut a line short.
            answers |= json.loads(line).get(model, {})
    return answers


def question(caption: str) -> str:
    examples = "".join(f"Scene: {scene}\nPlace: {place}\n\n" for scene, place in _EXAMPLES)
    return f"{_TASK}\n\n{examples}Scene: {caption[:400]}\nPlace:"


def first_phrase(answer: str) -> str:
    """A model that is not stopped goes on to invent the next example."""
    return tidy(answer.strip().partition("\n")[0].partition("Scene:")[0]).strip(" .\"'")


class _LanguageModel:
    def __init__(self, name: str, device: str) -> None:
        import transformers

        with fetching(f"{name} as a language model", "Give a Hugging Face id or a model's folder."):
            self._continues = not transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
            kind = (
                transformers.AutoModelForCausalLM if self._continues else transformers.AutoModelForSeq2SeqLM
            )
            self._model: Any = kind.from_pretrained(name).to(device)
            side = "left" if self._continues else "right"
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, padding_side=side)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token

    def complete(self, texts: list[str]) -> list[str]:
        inputs = self._tokenizer(texts, padding=True, return_token_type_ids=False, return_tensors="pt")
        tokens = self._model.generate(
            **inputs.to(self._model.device),
            max_new_tokens=_MAX_NEW_TOKENS,
            do_sample=False,
            pad_token_id=self._tokenizer.pad_token_id,
        )
        start = inputs["input_ids"].shape[1] if self._continues else 0
        return self._tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True)
