"""The metrics that `eval` knows. No torch."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.metrics.pictures import Generated, Pictures

if TYPE_CHECKING:
    from boxpaint.metrics.scoring import Scoring


class Metric(NamedTuple):
    # The first loads the metric's network, and the second fills in the report.
    load: Callable[["Scoring"], object]
    score: Callable[["Scoring"], None]
    # Why these pictures and photos cannot be scored, or None if they can.
    problem: Callable[[Generated, Pictures], str | None] = lambda generated, real: None


def _few_pictures(generated: Generated, real: Pictures) -> str | None:
    few = min(len(generated.pictures), len(real)) < 2
    return "it needs at least two pictures and two real photos" if few else None


def _few_objects(generated: Generated, real: Pictures) -> str | None:
    few = min(generated.pictures.objects, real.objects) < 2
    return "it needs at least two objects on each side" if few else None


def _no_pairs(generated: Generated, real: Pictures) -> str | None:
    return None if any(generated.pairs()) else "it needs two pictures of a layout, from `generate -n 2`"


def _no_prompts(generated: Generated, real: Pictures) -> str | None:
    return None if any(one.layout.prompt for one in generated.pictures.samples) else "no layout has a prompt"


_DETECTION = Metric(lambda run: run.detectors, lambda run: run.score_detections())
METRICS = {
    "fid": Metric(lambda run: run.features, lambda run: run.score_fid(), _few_pictures),
    "kid": Metric(lambda run: run.features, lambda run: run.score_kid(), _few_pictures),
    "is": Metric(lambda run: run.features, lambda run: run.score_is(), _few_pictures),
    "crop-fid": Metric(lambda run: run.features, lambda run: run.score_crop_fid(), _few_objects),
    "ds": Metric(lambda run: run.lpips, lambda run: run.score_ds(), _no_pairs),
    "cas": Metric(lambda run: run.classifier, lambda run: run.score_cas(), _few_objects),
    "ap": _DETECTION,
    "placement": _DETECTION,
    "clip": Metric(lambda run: run.clip, lambda run: run.score_clip(), _no_prompts),
}
USUAL_METRICS = "fid", "kid", "is", "ds", "ap", "placement"
ALIASES = {"lpips": "ds", "diversity": "ds", "scene-fid": "crop-fid"}
ALIASES |= dict.fromkeys(("yolo", "ap50", "ap75"), "ap")


def parse_metrics(names: str | Sequence[str]) -> list[str]:
    words = names.replace(",", " ").split() if isinstance(names, str) else names
    chosen = [ALIASES.get(key := word.lower().replace("_", "-"), key) for word in words]
    for name in chosen or [""]:
        if name not in (*METRICS, "all"):
            raise BoxpaintError(f"There is no metric {name!r}. {suggest(name, (*METRICS, 'all'))}")
    return chosen
