"""A model's folder: its files, and a manifest with the format version and their digests."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mieds.core.errors import MiedsError
from mieds.core.reading import check_version, file_digest, read_json
from mieds.core.writing import atomic_folder, check_replaceable, to_json


@dataclass(frozen=True)
class FolderFormat:
    name: str
    version: int
    manifest: str  # the manifest's file name
    way_out: str  # what to tell a user who names another folder

    def check_output(self, folder: Path) -> list[str]:
        """Refuse a folder that `save` may not replace. Returns the files of the model that it holds."""
        check_replaceable(folder, self.manifest)
        return list(self._read(folder)["files"]) if (folder / self.manifest).exists() else []

    def save(self, folder: Path, fields: Mapping[str, object], write: Callable[[Path], None]) -> None:
        """Replace the folder with the files that `write` makes, and a manifest that holds `fields`."""
        stale = [name.split("/")[0] for name in self.check_output(folder)]
        with atomic_folder(folder, self.manifest, stale) as partial:
            write(partial)
            files = sorted(path for path in partial.rglob("*") if path.is_file())
            digests = {path.relative_to(partial).as_posix(): file_digest(path) for path in files}
            manifest = {"format": self.name, "version": self.version, "files": digests, **fields}
            (partial / self.manifest).write_bytes(to_json(manifest, indent=True))

    def open(self, folder: Path) -> dict[str, Any]:
        """The manifest, once every file is known to be whole."""
        manifest = self._read(folder)
        for name, digest in manifest["files"].items():
            if not (folder / name).is_file() or file_digest(folder / name) != digest:
                raise MiedsError(f"{folder / name}: missing or damaged. Copy the model again, or retrain it.")
        return manifest

    def _read(self, folder: Path) -> dict[str, Any]:
        path = folder / self.manifest
        manifest = read_json(path) if path.is_file() else None
        if not isinstance(manifest, dict) or manifest.get("format") != self.name:
            raise MiedsError(f"{folder}: not the folder of a {self.name}. {self.way_out}")
        check_version(manifest.get("version"), self.version, path)
        return manifest


@contextmanager
def checkpoint_folder(output: Path, job_digest: str) -> Iterator[Path]:
    """A folder beside `output` for this very job, which stays only if the block fails after writing in it.

    Making it now also shows a read-only place before training, not after.
    """
    parent = output.resolve().with_name(f"{output.resolve().name}.checkpoint")
    folder = parent / job_digest
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
        shutil.rmtree(folder)
    finally:
        for each in folder, parent:
            if each.is_dir() and not any(each.iterdir()):
                each.rmdir()
