"""What a run writes as it goes: checkpoints, the loss curve, sample grids, placement and trackers' logs."""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from accelerate import Accelerator
from PIL import Image

from boxpaint.datasets import Dataset
from boxpaint.files import replacing, write_whole
from boxpaint.models.trained import TrainedModel
from boxpaint.training.dataset_stats import spread_over
from boxpaint.training.loop import Trainer
from boxpaint.training.previews import COLUMNS, draw_loss_curve, layouts_for, sample_grid, sample_pictures
from boxpaint.training.probe import PlacementProbe
from boxpaint.training.run_folder import SAMPLES, RunFolder
from boxpaint.training.settings import RunSettings
from boxpaint.training.verdict import Verdict, judge_model

# A sample grid is due at each tenth of the budget, or each hour...
GRID_SHARE, GRID_LONGEST_SECONDS = 0.1, 3600
# ...but grids keep this far apart, and take at most this share of the time.
GRID_SHORTEST_SECONDS, GRID_COST = 30, 0.05
# Placement is measured on pictures with this many pixels in all, but on no more than this many pictures.
JUDGED_PIXELS, MOST_JUDGED = 12 * 128**2, 48
PROBE_PHOTOS, PROBE_OBJECTS = 400, 1500
VERDICT_FILE = "verdict.md"


@dataclass
class TrainingMonitor:
    folder: RunFolder
    settings: RunSettings
    trainer: Trainer
    accelerator: Accelerator
    model: TrainedModel
    photos: Dataset
    held_out: Dataset
    save_minutes: float

    def __post_init__(self) -> None:
        self.verdict: Verdict | None = None
        # The shares of objects in their boxes at the last grid: in the model's pictures, and in the photos.
        self.placement: tuple[float, float] | None = None
        self.saved_at = self.grid_at = self.trainer.seconds
        self.grid_progress = self.settings.budget.progress(self.trainer.step, self.trainer.seconds)
        self.grid_gap: float = GRID_SHORTEST_SECONDS
        self.accelerator.init_trackers("logs")

    def after_step(self, progress: float) -> None:
        trainer = self.trainer
        self.accelerator.log({"loss": trainer.losses[-1]}, trainer.step)
        if trainer.finished:
            return
        waited = trainer.seconds - self.grid_at
        due = progress - self.grid_progress >= GRID_SHARE or waited >= GRID_LONGEST_SECONDS
        if due and waited >= self.grid_gap:
            self._save()
            self._draw_grid()
            self.grid_progress = progress
        elif trainer.seconds - self.saved_at >= 60 * self.save_minutes:
            self._save()

    def finish(self) -> None:
        self._save()
        if self.trainer.finished:
            self._draw_grid()
            if self.held_out:
                # A run that needed no download so far needs none now.
                losses = self.settings.losses
                local = all(Path(name).is_dir() for name in losses.feature_networks)
                may_download = losses.apply_at(self.trainer.step - 1) and not local
                self.verdict = judge_model(self.model, self.photos, self.held_out, may_download)
                write_whole(self.folder.path / VERDICT_FILE, f"{self.verdict}\n")
        for tracker in self.accelerator.trackers:
            tracker.finish()

    def _save(self) -> None:
        self.folder.save(self.trainer, self.settings)
        with replacing(self.folder.path / "loss.png") as file:
            draw_loss_curve(self.trainer.losses).save(file, "PNG")
        self.saved_at = self.trainer.seconds

    @cached_property
    def probe(self) -> PlacementProbe:
        samples = spread_over(self.photos, PROBE_PHOTOS)
        photos = ((sample.open_image((256, 256)), sample.layout) for sample in samples)
        return PlacementProbe(self.photos.classes, photos, max(4, PROBE_OBJECTS // len(samples)))

    def _record(self, placed: float, real: float) -> None:
        self.placement, trainer, path = (placed, real), self.trainer, self.folder.path / "placement.csv"
        self.accelerator.log({"placement": placed}, trainer.step)
        earlier = path.read_text() if path.exists() else "step,seconds,placed,placed_in_photos\n"
        if f"\n{trainer.step}," not in earlier:
            write_whole(path, f"{earlier}{trainer.step},{trainer.seconds:.0f},{placed:.3f},{real:.3f}\n")

    def _draw_grid(self) -> None:
        started = time.perf_counter()
        size = self.settings.model.size
        count = min(MOST_JUDGED, max(COLUMNS, JUDGED_PIXELS // math.prod(size)))
        samples = spread_over(self.held_out or self.photos, count)
        layouts = layouts_for(self.model, samples)
        photos = [sample.open_image(size).resize(size, Image.Resampling.LANCZOS) for sample in samples]
        pictures = sample_pictures(self.model, layouts, views=self.model.views_of(samples))
        if self.held_out and any(layout.objects for layout in layouts):
            hits = (self.probe.recognised(layouts, images) for images in (pictures, photos))
            self._record(*(float(some.mean()) for some in hits))
        shown = slice(0, COLUMNS * (stride := max(1, len(samples) // COLUMNS)), stride)
        grid = sample_grid(layouts[shown], photos[shown], pictures[shown])
        with replacing(self.folder.path / SAMPLES / f"{self.trainer.step:07d}.png") as file:
            grid.save(file, "PNG")
        self.grid_at = self.trainer.seconds
        self.grid_gap = max(GRID_SHORTEST_SECONDS, (time.perf_counter() - started) / GRID_COST)
