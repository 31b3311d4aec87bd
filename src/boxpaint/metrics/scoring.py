"""Computes each metric, and writes its figures, notes and network names into the report."""

import hashlib
import heapq
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from os import fspath
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image

from boxpaint.checksums import checksum_of
from boxpaint.datasets import Dataset, Sample
from boxpaint.detection.metrics import DetectionMetrics
from boxpaint.detection.placement import Detection
from boxpaint.detection.results_file import ResultsFile
from boxpaint.errors import BoxpaintError
from boxpaint.files import write_whole
from boxpaint.keywords import OnProgress
from boxpaint.layout import label_key
from boxpaint.metrics import distributions
from boxpaint.metrics.disk_array import DiskArray, chunks
from boxpaint.metrics.features import FeatureNetwork, load_features
from boxpaint.metrics.pictures import Generated, Pictures
from boxpaint.metrics.report import Example, Report
from boxpaint.models.weights import cache_folder, digest_of, shown_name
from boxpaint.options import EvalOptions

Item = TypeVar("Item")
Detect = Callable[[Sample, Image.Image], list[Detection]]
CPU_BATCH_SIZE, GPU_BATCH_SIZE = 8, 64
EXAMPLES = 8
# Increase this when a change to the code makes cached results invalid.
CACHE_VERSION = 1


@dataclass
class Scoring:
    generated: Generated
    real: Pictures
    classes: dict[str, int]
    training_photos: Callable[[], Dataset]
    options: EvalOptions
    device: torch.device
    scratch: Path
    on_progress: OnProgress
    report: Report
    networks: dict[str, dict[str, Any]] = field(default_factory=dict)

    # Networks are loaded before any picture is scored, so that a missing one is known at once.

    @cached_property
    def features(self) -> FeatureNetwork:
        usual = "reference" if self.options["preset"] else "timm/inception_v3.tv_in1k"
        network = load_features(fspath(self.options["features"] or usual), self.device)
        self._name(
            "features", network.name, network.digest, resize=network.resize, reference=network.is_reference
        )
        return network

    @cached_property
    def lpips(self) -> Callable[[Image.Image, Image.Image], float]:
        from boxpaint.metrics.perceptual import Lpips

        usual = "alex" if self.options["preset"] else "vgg"
        network = Lpips(fspath(self.options["lpips"] or usual)).to(self.device)
        self._name(
            "lpips", f"LPIPS 0.1 on {network.kind}", digest_of(network), reference=network.is_reference
        )
        return network

    @cached_property
    def clip(self) -> Callable[[Image.Image, str], float]:
        from boxpaint.metrics.features import Clip

        clip = Clip(name := fspath(self.options["clip"]), self.device)
        self._name("clip", shown_name(name), digest_of(clip.network))
        return clip

    @cached_property
    def classifier(self) -> torch.nn.Module:
        from boxpaint.metrics.classification import make_classifier

        return make_classifier(self.options["classifier"], len(self.classes))

    @cached_property
    def detectors(self) -> tuple[list[str], Detect, Detect | None]:
        """The labels to score, and the functions that detect objects in generated and in real images."""
        from boxpaint.detection.detectors import choose_detector, detectable

        options = self.options
        if options["detections"]:
            path, real = Path(options["detections"]), options["real_detections"]
            self._name("detector", path.name, checksum_of(path), from_file=True)
            in_real = self._from_file(Path(real), self.real) if real else None
            return detectable(self.classes), self._from_file(path, self.generated.pictures), in_real
        name, steps = fspath(options["detector"]) if options["detector"] else None, options["detector_steps"]
        detector = choose_detector(
            name, self.classes, self.training_photos, steps, self.device, self.on_progress
        )
        self._name("detector", detector.name, detector.digest, from_file=False)
        known = set(map(label_key, detector.labels))

        def detect(sample: Sample, image: Image.Image) -> list[Detection]:
            return detector.detect(image.resize((512, 512)) if options["preset"] else image)

        return [label for label in self.classes if label_key(label) in known], detect, detect

    def score_fid(self) -> None:
        self._note_if_few("FID", *map(len, self._image_features))
        self.report.metrics["fid"] = distributions.frechet_distance(*self._image_features)

    def score_kid(self) -> None:
        mean, spread = distributions.kernel_distance(*self._image_features)
        self.report.metrics |= {"kid": mean, "kid_std": spread}
        self.networks["features"]["kid_subset_size"] = distributions.kid_subset_size(
            *map(len, self._image_features)
        )

    def score_is(self) -> None:
        classifier = self.features.classifier
        assert classifier is not None
        logits = DiskArray(self.scratch / "logits", classifier.shape[1])
        logits.write(chunk @ classifier for chunk in chunks(self._generated_features))
        self.report.metrics["is"], self.report.metrics["is_std"] = distributions.inception_score(logits)

    def score_crop_fid(self) -> None:
        def features(path: Path, pictures: Pictures, name: str) -> DiskArray:
            return self._features(
                path, (crop for crop, _ in pictures.crops()), pictures.objects, f"{name} objects"
            )

        generated = features(self.scratch / "crops", self.generated.pictures, "generated")
        real = features(self._cached("crops", self.features.digest), self.real, "real")
        self._note_if_few("the crops' FID", len(generated), len(real))
        self.report.metrics["crop_fid"] = distributions.frechet_distance(generated, real)

    def score_ds(self) -> None:
        pairs = self._tracked(
            self.generated.pairs(), len(self.generated.pictures) // self.generated.job["n"], "diversity"
        )
        distances = [self.lpips(first.open_image(), second.open_image()) for first, second in pairs]
        self.report.metrics |= {"ds": fmean(distances), "ds_std": pstdev(distances)}

    def score_clip(self) -> None:
        for name, pictures in (("clip", self.generated.pictures), ("clip_real", self.real)):
            shown = self._tracked(pictures, len(pictures), "CLIP")
            if values := [
                self.clip(image, sample.layout.prompt) for sample, image in shown if sample.layout.prompt
            ]:
                self.report.metrics[name] = fmean(values)

    def score_cas(self) -> None:
        from boxpaint.metrics.classification import classification_score, store_crops
        from boxpaint.training.machine import lone_machine

        rows = {label_key(label): row for row, label in enumerate(self.classes)}
        generated, real = (
            store_crops(
                self.scratch / name, ((crop, rows[label_key(item.label)]) for crop, item in pictures.crops())
            )
            for name, pictures in (("generated", self.generated.pictures), ("real", self.real))
        )
        epochs = self.options["classifier_epochs"]
        self.report.metrics["cas"] = classification_score(
            self.classifier,
            generated,
            real,
            epochs,
            lone_machine(self.device),
            lambda share: self.on_progress(share, "training the classifier"),
        )
        self._name(
            "classifier",
            self.options["classifier"],
            digest_of(self.classifier),
            epochs=epochs,
            crops=len(generated),
        )

    def score_detections(self) -> None:
        (labels, detect, detect_real), report = self.detectors, self.report
        scores, pictures = DetectionMetrics(labels), self.generated.pictures
        for sample, image in self._tracked(pictures, len(pictures), "detecting"):
            example = Example(sample, scores.add(sample.layout, detect(sample, image)))
            if example.match.objects or example.match.extra:
                report.best = heapq.nlargest(EXAMPLES, [*report.best, example], key=Example.merit)
                report.worst = heapq.nsmallest(EXAMPLES, [*report.worst, example], key=Example.merit)
        if not scores.placement.total.asked:
            raise BoxpaintError(
                "The pictures have no objects that the detector knows. Leave out ap and placement."
            )
        made = scores.figures()
        itself = self.real.samples is pictures.samples
        real = made if itself else self._ceiling(labels, detect_real) if detect_real else None
        for suffix, figures in (("", made), ("_real", real)):
            for name, value in figures["all"].items() if figures else ():
                if name != "objects" and value is not None:
                    report.metrics[name + suffix] = value
        for part, table in (("classes", report.classes), ("sizes", report.sizes)):
            for name, figures in made[part].items():
                table[name] = figures | {"ap50_real": real[part].get(name, {}).get("ap50") if real else None}
        if real is None:
            report.notes.append(
                "The detector's ceiling is unknown. Give --real-detections to score it on the real photos."
            )

    def _ceiling(self, labels: list[str], detect: Detect) -> dict[str, Any]:
        detector = self.networks["detector"]
        path = self._cached("ceiling", detector["sha256"], labels, self.options["preset"])
        keeps = detector["sha256"] and not detector["from_file"]
        if keeps and path.exists():
            return dict(json.loads(path.read_bytes()))
        scores = DetectionMetrics(labels)
        for sample, image in self._tracked(self.real, len(self.real), "detecting in real photos"):
            scores.add(sample.layout, detect(sample, image))
        figures = scores.figures()
        if keeps:
            write_whole(path, json.dumps(figures))
        return figures

    def _from_file(self, path: Path, pictures: Pictures) -> Detect:
        results = ResultsFile(path, self.classes, {sample.image_id for sample in pictures.samples})
        if results.unknown_images:
            self.report.notes.append(
                f"{path.name} names {results.unknown_images:,} images that are not scored."
            )
        return lambda sample, image: results.detections(sample.image_id, sample.layout.size or image.size)

    @cached_property
    def _generated_features(self) -> DiskArray:
        pictures = self.generated.pictures
        return self._features(
            self.scratch / "features", pictures.images(), len(pictures), "generated pictures"
        )

    @cached_property
    def _image_features(self) -> tuple[DiskArray, DiskArray]:
        path = self._cached("features", self.features.digest)
        return self._generated_features, self._features(
            path, self.real.images(), len(self.real), "real photos"
        )

    def _features(self, path: Path, images: Iterable[Image.Image], count: int, name: str) -> DiskArray:
        rows = DiskArray(path, self.features.width)
        waiting = self._tracked(images, count, f"features of {name}")
        size = CPU_BATCH_SIZE if self.device.type == "cpu" else GPU_BATCH_SIZE
        batches: Iterator[np.ndarray] = map(self.features, iter(lambda: list(islice(waiting, size)), []))
        return rows if path.exists() and len(rows) == count else rows.write(batches)

    def _cached(self, kind: str, *key: object) -> Path:
        digest = hashlib.sha256(repr((CACHE_VERSION, self.real.digest, key)).encode()).hexdigest()
        return cache_folder() / f"{kind}-{digest[:24]}"

    def _note_if_few(self, name: str, generated: int, real: int) -> None:
        if min(generated, real) < self.features.width:
            self.report.notes.append(
                f"Too few for {name}: {generated:,} generated and {real:,} real, for"
                f" {self.features.width:,} features. It comes out far too high, so compare it only at equal"
                " counts. KID has no such bias."
            )

    def _name(self, role: str, name: str, digest: str | None, **more: Any) -> None:
        self.networks[role] = {"name": name, "sha256": digest, **more}

    def _tracked(self, items: Iterable[Item], count: int, text: str) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.on_progress(done / max(1, count), text)
            yield item
