"""What `eval` found, as data and as tables of text. No torch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from boxpaint.datasets import Sample
from boxpaint.detection.placement import Match

REPORT_FORMAT = 1
TITLES = {
    "fid": "FID",
    "kid": "KID",
    "is": "Inception Score",
    "crop_fid": "Object-crop FID",
    "ds": "Diversity Score",
    "cas": "Classification Score",
    "ap": "AP",
    "ap50": "AP50",
    "ap75": "AP75",
    "placement": "Placed",
    "mean_iou": "Mean IoU",
    "extra": "Extra a picture",
    "clip": "CLIP similarity",
}
BREAKDOWN = {"objects": "Objects", "ap": "AP", "ap50": "AP50", "ap50_real": "AP50, real"} | {
    key: TITLES[key] for key in ("ap75", "placement", "mean_iou", "extra")
}


class Example(NamedTuple):
    sample: Sample
    match: Match

    def merit(self) -> tuple[float, int]:
        """Ranks a picture by mean IoU, with missed and extra objects as 0, then by number of objects."""
        verdicts, extra = self.match
        return sum(verdict.iou for verdict in verdicts if verdict.found) / (len(verdicts) + len(extra)), len(
            verdicts
        )


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


@dataclass
class Report:
    metrics: dict[str, float] = field(default_factory=dict)
    classes: dict[str, dict[str, Any]] = field(default_factory=dict)
    sizes: dict[str, dict[str, Any]] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    best: list[Example] = field(default_factory=list, repr=False)
    worst: list[Example] = field(default_factory=list, repr=False)

    def to_dict(self) -> dict[str, Any]:
        parts = "metrics", "classes", "sizes", "protocol"
        return {"format_version": REPORT_FORMAT} | {part: getattr(self, part) for part in parts}

    def tables(self) -> Iterator[Table]:
        metrics, comparable, rows = self.metrics, self.protocol["paper"]["comparable"], []
        for key in (key for key in TITLES if key in metrics):
            spread = f" ± {_number(metrics[f'{key}_std'])}" if f"{key}_std" in metrics else ""
            real = _number(metrics.get(f"{key}_real"))
            rows.append(
                [TITLES[key], _number(metrics[key]) + spread, real, "yes" if comparable.get(key) else "no"]
            )
        yield Table(["Metric", "Generated", "Real photos", "Comparable with the paper"], rows)
        for title, parts in (("Class", self.classes), ("Size", self.sizes)):
            if rows := [
                [name, *(_number(figures[key]) for key in BREAKDOWN)] for name, figures in parts.items()
            ]:
                yield Table([title, *BREAKDOWN.values()], rows)

    def facts(self) -> Iterator[tuple[str, str]]:
        """How the scores were made, as pairs of a title and a description."""
        made, real, paper = (self.protocol[part] for part in ("generated", "real", "paper"))
        size = "{}x{} px".format(*made["size"]) if made["size"] else "several sizes"
        yield (
            "Generated",
            f"{made['pictures']:,} pictures of {made['layouts']:,} layouts,"
            f" {made['objects']:,} objects, {size}",
        )
        if made["model"]:
            yield "Model", f"{made['model']} ({made['sha256'][:12]})"
            yield (
                "Sampler",
                ", ".join(f"{key} {value}" for key, value in made["sampler"].items() if value is not None),
            )
        speed = made["speed"]
        yield (
            "Speed",
            "{pictures_per_second:g} pictures a second; {device}; processes: {processes}".format(**speed)
            if speed
            else "not recorded",
        )
        resize = f"resized to {size} ({real['resampling']})" if real["resized_to"] else "at their own sizes"
        chosen = f"split {real['split'] or 'none'}, protocol {real['protocol'] or 'none'}"
        yield "Real", f"{real['photos']:,} photos, {real['objects']:,} objects, {chosen}, {resize}"
        for role, network in self.protocol["networks"].items():
            digest = f" ({network['sha256'][:12]})" if network["sha256"] else ""
            resized = f", input resized {network['resize']}" if "resize" in network else ""
            yield (
                role.upper() if role in ("lpips", "clip") else role.capitalize(),
                network["name"] + digest + resized,
            )
        reasons: dict[str, list[str]] = {}
        for metric, differences in paper["differences"].items():
            for reason in differences:
                reasons.setdefault(reason, []).append(metric)
        for reason, names in reasons.items():
            yield "Unlike the paper", f"{', '.join(names)}: {reason}"

    def text(self) -> str:
        """The report as text without markup, so that names print unchanged and it can be piped."""
        blocks = []
        for header, rows in self.tables():
            widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
            blocks.append(
                [
                    "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
                    for row in (header, *rows)
                ]
            )
        blocks.append([f"{name:17}{fact}" for name, fact in self.facts()])
        return "\n\n".join("\n".join(lines) for lines in blocks)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return (
        f"{value:,}"
        if isinstance(value, int)
        else f"{value:.{2 if abs(value) >= 10 else 3 if abs(value) >= 0.1 else 4}f}"
    )
