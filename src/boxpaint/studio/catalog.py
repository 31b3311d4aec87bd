"""The models that the studio offers: those named at the start, then the bundled ones."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.models.folder import BUNDLED, DEFAULT_MODEL, find_model
from boxpaint.models.interface import ModelSource
from boxpaint.studio.messages import MAX_STEPS, MAX_VARIATIONS
from boxpaint.studio.starters import examples_for, words_for

if TYPE_CHECKING:
    from boxpaint.pipeline import Pipeline


class Catalog:
    def __init__(self, named: Sequence[ModelSource], device: Any, dtype: Any) -> None:
        self.device, self.dtype = device, dtype
        self.named = [source.name for source in named]
        if repeated := [name for name in self.named if self.named.count(name) > 1]:
            raise BoxpaintError(f"Two of the models are called {repeated[0]!r}. Rename one, or leave it out.")
        self.sources = {source.name: source for source in named}
        for folder in sorted({file.parent for file in BUNDLED.glob("*/*.json")}):
            self.sources.setdefault(folder.name, find_model(folder))
        self.opening = next(iter(self.named), DEFAULT_MODEL)
        self.loaded: dict[str, Pipeline] = {}

    def source(self, name: str | None) -> ModelSource:
        """Without a name: the first named model, or else the one that every command defaults to."""
        name = name or self.opening
        if name not in self.sources:
            raise BoxpaintError(f"The studio has no model {name!r:.80}. {suggest(name, self.sources)}")
        return self.sources[name]

    def pipeline(self, name: str) -> "Pipeline":
        """Loads the model on its first use. Named models may be large, so only one of them is kept."""
        from boxpaint.pipeline import Pipeline

        if name not in self.loaded:
            if name in self.named:
                self.loaded = {key: value for key, value in self.loaded.items() if key not in self.named}
            self.loaded[name] = Pipeline(self.sources[name], self.device, self.dtype)
        return self.loaded[name]

    @cached_property
    def descriptions(self) -> dict[str, dict[str, Any]]:
        return {name: _describe(source) for name, source in self.sources.items()}


def _describe(source: ModelSource) -> dict[str, Any]:
    name, config = source.name, source.spec
    return {
        "name": name,
        "reads_prompts": config.reads_text,
        **words_for(name, config),
        "size": config.size,
        "sampling": config.sampling,
        "layering": config.layering,
        "vectors": config.vectors,
        "distilled": config.distilled,
        "limits": {"n": MAX_VARIATIONS, "steps": MAX_STEPS},
        "examples": {title: layout.to_dict() for title, layout in examples_for(name, config).items()},
    }
