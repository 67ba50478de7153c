"""The one cache on disk. An entry is a set of files, named by what they were made from."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

from workbench.engine.pool import scratch_dir

_FOLDER_BYTES = 256 * 2**20
_LEAST_BYTES = 2**17
"""Every entry counts as at least this large, which bounds how many files a folder holds."""


def _cache_dir() -> Path:
    """The on-disk cache: ``$TIR_WORKBENCH_CACHE``, or else the user's cache folder."""
    folder = Path(
        os.environ.get("TIR_WORKBENCH_CACHE") or platformdirs.user_cache_dir("tir-workbench")
    )
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    # With a read-only home, caching lasts only as long as the engine's scratch folder.
    return (scratch_dir() or Path(tempfile.gettempdir())) / "cache"


class CacheEntry:
    """The files made from some sources. A damaged entry or a full disk acts as a cache miss."""

    def __init__(self, kind: str, sources: object) -> None:
        digest = hashlib.blake2b(ascii(sources).encode(), digest_size=16).hexdigest()
        self._path = _cache_dir() / kind / f"{digest}.zip"

    def load(self) -> dict[str, bytes] | None:
        damage = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile)
        with contextlib.suppress(*damage), zipfile.ZipFile(self._path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
            with contextlib.suppress(OSError):
                os.utime(self._path)
            return files
        return None

    def save(self, files: dict[str, bytes]) -> None:
        partial = self._path.with_suffix(f".{os.getpid()}")
        with contextlib.suppress(OSError):
            partial.parent.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(partial, "w") as archive:
                for name, content in files.items():
                    archive.writestr(name, content)
            partial.replace(self._path)
            _trim(partial.parent)
        with contextlib.suppress(OSError):
            partial.unlink()


def cached(kind: str, sources: object, make: Callable[[], dict[str, bytes]]) -> dict[str, bytes]:
    """The files that ``make`` gives, or gave before for equal sources."""
    entry = CacheEntry(kind, sources)
    if (files := entry.load()) is None:
        entry.save(files := make())
    return files


def _trim(folder: Path) -> None:
    """Remove the entries that have gone unused the longest."""
    entries = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True)
    total = 0
    for path in entries:
        total += max(path.stat().st_size, _LEAST_BYTES)
        if total > _FOLDER_BYTES:
            path.unlink()
