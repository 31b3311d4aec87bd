"""What `eval` is asked for. No torch."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.validation import Record

METRICS = "fid", "kid", "is", "crop-fid", "ds", "cas", "ap", "placement", "clip"
USUAL_METRICS = "fid", "kid", "is", "ds", "ap", "placement"
ALIASES = {
    "lpips": "ds",
    "diversity": "ds",
    "yolo": "ap",
    "scene-fid": "crop-fid",
    "ap50": "ap",
    "ap75": "ap",
}


class Request(Record):
    preset: Literal["paper"] | None = None
    features: str | None = None
    lpips: str | None = None
    classifier: str = "resnet101"
    classifier_epochs: PositiveInt = 30
    clip: str = "openai/clip-vit-base-patch32"
    detector: str | None = None
    detector_steps: PositiveInt = 1200
    detections: Path | None = None
    real_detections: Path | None = None

    @property
    def feature_network(self) -> str:
        return self.features or ("reference" if self.preset else "timm/inception_v3.tv_in1k")

    @property
    def lpips_trunk(self) -> str:
        return self.lpips or ("alex" if self.preset else "vgg")


def parse_metrics(names: str | list[str] | tuple[str, ...]) -> list[str]:
    words = names.replace(",", " ").split() if isinstance(names, str) else names
    chosen = [ALIASES.get(key := word.lower().replace("_", "-"), key) for word in words]
    for name in chosen or [""]:
        if name not in (*METRICS, "all"):
            raise BoxpaintError(f"There is no metric {name!r}. {suggest(name, (*METRICS, 'all'))}")
    return chosen
