"""The base of the folders of `generate` and `synth`. It decides which files a job may delete. No torch."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import filterfalse
from pathlib import Path
from typing import ClassVar, NamedTuple

from boxpaint.checksums import FolderChecksums
from boxpaint.datasets import Dataset
from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import Manifest, check_outside, write_manifest
from boxpaint.launch import process_index
from boxpaint.sampling.record import read_record

ANNOTATIONS, PREVIEW = "annotations.json", "preview.png"
# A picture's number in its name, padded to six digits.
NUMBER = r"[0-9]{6}|[1-9][0-9]{6,}"
NAMES_SHOWN = 5


class Claim(NamedTuple):
    """What taking the folder for a job will do. It has passed every check."""

    manifest: Manifest
    # Whether another job's pictures go.
    replaces: bool
    to_delete: list[str]
    # Files of a version without checksums. They may hold a user's changes, so they are moved, not deleted.
    to_set_aside: list[str]


class OutputFolder(ABC):
    """Files are named by their paths below the folder, with forward slashes."""

    manifest_name: ClassVar[str]
    subfolders: ClassVar[tuple[str, ...]]
    # The manifest's keys that describe a job without deciding its pictures.
    descriptive: ClassVar[tuple[str, ...]]
    # Files that are outdated when a job grows, but do no harm if a user's version of them stays.
    extras: ClassVar[tuple[str, ...]]

    def __init__(self, path: Path) -> None:
        self.path = path
        self._set_aside: Path | None = None

    @abstractmethod
    def manifest(self) -> Manifest | None:
        """The manifest of the job that the folder holds, if any."""

    @abstractmethod
    def has(self, number: int) -> bool:
        """Whether the picture with this number is finished."""

    @abstractmethod
    def writes(self, manifest: Manifest, name: str) -> bool:
        """Whether that job writes this file."""

    @abstractmethod
    def is_picture(self, name: str) -> bool:
        """Whether a model drew this file of a job."""

    @abstractmethod
    def is_outdated(self, earlier: Manifest, manifest: Manifest, name: str) -> bool:
        """Whether this file would be wrong once the same job goes on with the new manifest."""

    def differences(self, earlier: Manifest, manifest: Manifest) -> list[str]:
        return [key for key in manifest if key not in self.descriptive and earlier.get(key) != manifest[key]]

    def is_trusted(self, name: str) -> bool:
        """Whether this file counts as unchanged in a folder from a version without checksums."""
        return name == PREVIEW

    @cached_property
    def checksums(self) -> FolderChecksums:
        return FolderChecksums(self.path)

    def check_outside(self, data: Dataset) -> None:
        names = "", ANNOTATIONS, *self.subfolders
        check_outside(data.places, *(self.path / name for name in names))

    def plan(self, manifest: Manifest, overwrite: bool, write_labels: Callable[[Manifest], object]) -> Claim:
        """Makes every check, and changes nothing. `write_labels` finishes the job of a given manifest."""
        earlier, names = self.manifest(), self._names()
        differences = self.differences(earlier, manifest) if earlier else []
        if differences and not overwrite:
            raise BoxpaintError(
                f"{self.path} holds another job, which differs in: {', '.join(differences)}."
                " Name another folder, or add --overwrite, which deletes that job's pictures."
            )
        old = {name for name in names if earlier and self.writes(earlier, name)}
        for name in names:
            taken = self.writes(manifest, name) or (name == self.manifest_name and not earlier)
            if taken and name not in old and not name.startswith("."):
                raise BoxpaintError(
                    f"{self.path / name} is not from a job in this folder, and stays as it is."
                    " Move it away, or name another folder."
                )
        if earlier is None:
            return Claim(manifest, False, [], [])

        for name in old if not self.checksums.were_stored else ():
            if self.is_trusted(name):
                self.checksums.trust(name)
        outdated = {name for name in old if differences or self.is_outdated(earlier, manifest, name)}
        is_untouched = partial(self._is_untouched, earlier)
        changed = sorted(filterfalse(is_untouched, outdated))
        if not differences and (changed or not self.checksums.were_stored):
            # A file may lack a checksum. It is unchanged if the earlier job would write the same again.
            with self.checksums.recording(is_untouched, dry_run=True), suppress(BoxpaintError, OSError):
                write_labels(earlier)
            changed = list(filterfalse(is_untouched, changed))
        unknown = bool(differences) and not self.checksums.were_stored
        if refused := [name for name in changed if not unknown or self.is_picture(name)]:
            raise BoxpaintError(
                f"This job would replace files in {self.path} that were changed after boxpaint wrote them:"
                f" {_listed(refused)}. Nothing was touched. Move them away, or name another folder."
            )
        if outdated:
            outdated |= {name for name in self.extras if name in names and self.checksums.is_untouched(name)}
        # The lists of pictures go before the pictures, so that no kill leaves labels without their pictures.
        to_delete = sorted(outdated - set(changed), key=lambda name: (self.is_picture(name), name))
        return Claim(manifest if differences else earlier | manifest, bool(differences), to_delete, changed)

    def take(self, claim: Claim) -> None:
        """Carries out a claim. The manifest changes last, so the same command resumes after a kill."""
        if claim.to_set_aside:
            self._set_aside = Path(tempfile.mkdtemp(prefix=".replaced-", dir=self.path))
            for name in claim.to_set_aside:
                (self._set_aside / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).rename(self._set_aside / name)
        for name in claim.to_delete:
            (self.path / name).unlink()
            self.checksums.files.pop(name, None)
        self.checksums.save()
        if claim.manifest != self.manifest():
            write_manifest(self.path / self.manifest_name, claim.manifest)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """No file that is written in the block replaces one that a user has changed."""
        try:
            with self.checksums.recording(partial(self._is_untouched, self.manifest() or {})):
                yield
        finally:
            # The other processes write only pictures, which are sealed.
            if process_index() == 0:
                self.checksums.save()

    def notes(self) -> list[str]:
        """What the user should know about the files that were there before."""
        notes = []
        if kept := self.checksums.kept:
            notes.append(f"These files in {self.path} were changed, and stay as they are: {_listed(kept)}.")
        if self._set_aside:
            notes.append(
                "The earlier job kept no checksums, so its labels may hold changes of yours."
                f" They are now in {self._set_aside}, which you may delete."
            )
        return notes

    def _names(self) -> list[str]:
        files = (file for folder in ("", *self.subfolders) for file in (self.path / folder).glob("*"))
        return sorted(file.relative_to(self.path).as_posix() for file in files if file.is_file())

    def _is_untouched(self, earlier: Manifest, name: str) -> bool:
        if self.is_picture(name) and not earlier.get("into_photos"):
            # `boxpaint edit` seals its result too, but that is the user's work and not the job's.
            record = read_record(self.path / name) or {}
            if "margin" in record.get("settings", ()):
                return False
        return self.checksums.is_untouched(name)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
