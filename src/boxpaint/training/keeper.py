"""What a run writes as it goes: checkpoints, the loss curve, sample grids and trackers' logs."""

import time
from typing import cast

from boxpaint.datasets import Dataset
from boxpaint.files import replacing
from boxpaint.models.codecs import Codec
from boxpaint.models.trained import TrainedModel
from boxpaint.networks.unet import LayoutUNet
from boxpaint.training.loop import Trainer
from boxpaint.training.loss_curve import draw_loss_curve
from boxpaint.training.previews import sample_grid
from boxpaint.training.run_folder import SAMPLES, RunFolder
from boxpaint.training.settings import RunSettings

# A sample grid is due at each tenth of the budget, or each hour...
GRID_SHARE, GRID_LONGEST_SECONDS = 0.1, 3600
# ...but grids keep this far apart, and take at most this share of the time.
GRID_SHORTEST_SECONDS, GRID_COST = 30, 0.05


class Keeper:
    def __init__(
        self,
        folder: RunFolder,
        settings: RunSettings,
        trainer: Trainer,
        codec: Codec,
        shown: Dataset,
        minutes: float,
    ) -> None:
        self.folder, self.settings, self.trainer, self.shown, self.minutes = (
            folder,
            settings,
            trainer,
            shown,
            minutes,
        )
        self.model = TrainedModel(
            settings.model, cast(LayoutUNet, trainer.average), codec, trainer.machine.dtype
        )
        self.saved_at = self.grid_at = trainer.seconds
        self.grid_progress = settings.budget.progress(trainer.step, trainer.seconds)
        self.grid_gap: float = GRID_SHORTEST_SECONDS
        trainer.machine.accelerator.init_trackers("logs")

    def after_step(self, progress: float) -> None:
        trainer = self.trainer
        trainer.machine.accelerator.log({"loss": trainer.losses[-1]}, trainer.step)
        if trainer.finished:
            return
        waited = trainer.seconds - self.grid_at
        due = progress - self.grid_progress >= GRID_SHARE or waited >= GRID_LONGEST_SECONDS
        if due and waited >= self.grid_gap:
            self._save()
            self._draw_grid()
            self.grid_progress = progress
        elif trainer.seconds - self.saved_at >= 60 * self.minutes:
            self._save()

    def finish(self) -> None:
        self._save()
        if self.trainer.finished:
            self._draw_grid()
        for tracker in self.trainer.machine.accelerator.trackers:
            tracker.finish()

    def _save(self) -> None:
        self.folder.save(self.trainer, self.settings)
        with replacing(self.folder.path / "loss.png") as file:
            draw_loss_curve(self.trainer.losses).save(file, "PNG")
        self.saved_at = self.trainer.seconds

    def _draw_grid(self) -> None:
        started = time.perf_counter()
        grid = sample_grid(self.model, self.shown)
        with replacing(self.folder.path / SAMPLES / f"{self.trainer.step:07d}.png") as file:
            grid.save(file, "PNG")
        self.grid_at = self.trainer.seconds
        self.grid_gap = max(GRID_SHORTEST_SECONDS, (time.perf_counter() - started) / GRID_COST)
