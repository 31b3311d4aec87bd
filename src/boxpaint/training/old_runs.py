"""Resuming the runs and `synth` jobs of older versions, whose digest covered only the start of each photo."""

import hashlib
import zlib
from pathlib import Path

from boxpaint.datasets import Dataset
from boxpaint.jobs.folders import read_manifest, write_manifest
from boxpaint.layout import label_key
from boxpaint.training.dataset_stats import DIGEST_PREFIX, data_digest
from boxpaint.training.run_folder import RunFolder


def old_digest(dataset: Dataset) -> str:
    """The digest that those versions stored. It must never change."""
    digest = hashlib.sha256()
    for sample in dataset:
        objects = [
            (label_key(item.label), item.box, item.polygon, bool(item.mask)) for item in sample.layout.objects
        ]
        with Path(str(sample.image_path)).open("rb") as file:
            digest.update(repr((zlib.crc32(file.read(2**14)), file.seek(0, 2), objects)).encode())
    return digest.hexdigest()


def upgrade_run(folder: RunFolder, data: Dataset) -> list[str]:
    """Gives an old run today's digest, if its data is unchanged. Returns notes for the user.

    Those versions held no photos out of a named split, so the run trained on `data.as_listed()`.
    """
    settings = folder.settings()
    if settings is None or settings.data_digest.startswith(DIGEST_PREFIX):
        return []
    if old_digest(data.as_listed()) != settings.data_digest:
        return []
    # Latents are named by a photo's place in the list, which may have changed.
    folder.clear_latents()
    folder.freeze(settings.changed(photos=len(data), data_digest=data_digest(data)))
    if len(data) == settings.photos:
        return []
    return [
        f"This run began on {settings.photos:,} photos and goes on with {len(data):,}. The others are"
        " validation or test photos. The model has seen them, so it will score too well on them."
    ]


def upgrade_manifest(file: Path, version: int, data: Dataset) -> None:
    """Gives an old `synth` job today's digest, if its data is unchanged."""
    manifest = read_manifest(file, version) or {}
    stored = str(manifest.get("data", DIGEST_PREFIX))
    if not stored.startswith(DIGEST_PREFIX) and stored == old_digest(data.as_listed()):
        write_manifest(file, manifest | {"data": data_digest(data)})
