"""Model files: the store that every process shares, and this host's copies of them."""

import errno
import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import fsspec
from filelock import FileLock
from fsspec.implementations.local import LocalFileSystem

from fairtail.errors import BadInput, DamagedModel, FairtailError
from fairtail.model import Model
from fairtail.model_file import load_model
from fairtail_service.errors import OutOfSpace, Unavailable
from fairtail_service.registry.versions import Version
from fairtail_service.settings import Settings


class Artifacts:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.artifact_url
        self._default_folder = settings.home.resolve() / "models"
        self._copies = settings.home.resolve() / "cache"

    def check_writable(self, name: str) -> None:
        """So that a wrong artifact_url shows before training, not after it."""
        self.write(name, b"")
        self.delete(name)

    def write(self, name: str, content: bytes) -> None:
        with self._store("the model file") as (files, root):
            if isinstance(files, LocalFileSystem):
                _write_durably(Path(root, name), content)
            else:
                files.pipe_file(f"{root}/{name}", content)

    def delete(self, name: str) -> None:
        with self._store("the model file") as (files, root), suppress(FileNotFoundError):
            files.rm_file(f"{root}/{name}")

    def verify(self, version: Version) -> None:
        """Check the stored file, which other hosts will need, whatever copy this one has."""
        with self._opened(version) as file:
            _require_checksum(file, version)

    def load(self, version: Version, keep: Collection[str]) -> Model:
        """Map this host's copy, so that nothing done to the store can reach a running model.

        Its processes all map the same file, and so share the memory.
        """
        self.drop_copies(keep={*keep, version.checksum})
        with suppress(DamagedModel, FileNotFoundError):  # The fault may lie in the copy alone.
            return self._load_copy(version)
        try:
            return self._load_copy(version)
        except FileNotFoundError:  # Another process found it damaged first.
            raise _damaged(version, "does not match its checksum") from None

    def drop_copies(self, keep: Collection[str]) -> None:
        """Delete this host's copies, but for the files with these checksums."""
        for copy in self._copies.glob("[0-9a-f]" * 64):
            if copy.name not in keep:
                copy.unlink(missing_ok=True)

    def _load_copy(self, version: Version) -> Model:
        copy = self._copies / version.checksum
        with FileLock(self._copies / "lock"):
            if not copy.exists():
                self._download(version, copy)
        try:
            with copy.open("rb") as file:
                _require_checksum(file, version)
        except DamagedModel:
            copy.unlink(missing_ok=True)
            raise
        return load_model(copy)

    def _download(self, version: Version, copy: Path) -> None:
        # Under the lock there is one download at a time, so killed ones leave one leftover.
        partial = self._copies / "partial"
        try:
            with self._opened(version) as source, partial.open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 22)
            partial.replace(copy)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def _opened(self, version: Version) -> Iterator[Any]:
        with self._store(f"a copy of model version {version.version}") as (files, root):
            try:
                with files.open(f"{root}/{version.artifact}", "rb") as file:
                    yield file
            except FileNotFoundError:
                raise _damaged(version, "is missing") from None

    @contextmanager
    def _store(self, subject: str) -> Iterator[tuple[Any, str]]:
        try:
            yield self._location
        except FairtailError:
            raise
        except Exception as error:  # Each fsspec backend has errors of its own.
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise OutOfSpace(subject) from None
            # Their messages can quote the URL, and with it a password.
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise Unavailable(
                f"The model store failed ({reason}). Check artifact_url and its credentials."
            ) from None

    @cached_property
    def _location(self) -> tuple[Any, str]:
        if self._url is None:
            return LocalFileSystem(), str(self._default_folder)
        try:
            files, root = fsspec.url_to_fs(self._url.get_secret_value(), use_listings_cache=False)
        except ImportError:
            raise BadInput(
                "artifact_url needs an fsspec package that is not installed. For s3://, that is "
                "s3fs."
            ) from None
        except ValueError:
            raise BadInput("artifact_url must be a folder, or a URL that fsspec knows.") from None
        return files, root.rstrip("/")


def _write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave a row that points at nothing.
    except OSError:
        path.unlink(missing_ok=True)  # It may have taken the space that the database needs.
        raise


def _require_checksum(file: Any, version: Version) -> None:
    if hashlib.file_digest(file, "sha256").hexdigest() != version.checksum:
        raise _damaged(version, "does not match its checksum")


def _damaged(version: Version, fault: str) -> DamagedModel:
    return DamagedModel(
        f"The file of model version {version.version} ({version.artifact}) {fault}. "
        "Restore it from a backup, promote another version, or train again."
    )
