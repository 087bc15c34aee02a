"""Measuring disk use, and finding and clearing the files that we wrote in the cache."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rgbd_jax._util.storage import cache_dir


class Part(NamedTuple):
    """A folder of the cache: what it holds, and patterns for the files that we write in it."""

    contents: str
    patterns: tuple[str, ...]


_HEX = "[0-9a-f]"
_PARTIAL, _DATABASE = f".{_HEX * 32}.partial", _HEX * 16
_ARRAYS = (f"[0-9]*-*/{_HEX * 64}.npz", f"[0-9]*-*/{_PARTIAL}")
_IN_DATABASE = ("database.json", ".lock", _PARTIAL, f"tables-{_HEX * 32}/*.npy", ".*.partial/*.npy")

# RGBD_JAX_CACHE may be a folder in which a user has files, even under these names.
PARTS = {
    "jax": Part("compiled programs", (f"*-{_HEX * 64}-cache", f"*-{_HEX * 64}-atime")),
    "exemplars": Part(
        "exemplar databases",
        (f"seen/{_HEX * 64}", f"seen/{_PARTIAL}", *(f"{_DATABASE}/{n}" for n in _IN_DATABASE)),
    ),
    "depth_plus": Part("Depth+ maps", _ARRAYS),
    "cues": Part("contrast cues", _ARRAYS),
    "features": Part("DINOv2 features", _ARRAYS),
}


def cached_files(part: str) -> list[Path]:
    """Returns our files in one of PARTS."""
    found = (path for each in PARTS[part].patterns for path in (cache_dir() / part).glob(each))
    return [path for path in found if path.is_file()]


def clear_cached(part: str) -> None:
    """Removes our files from one of PARTS, and the folders that this leaves empty."""
    files = cached_files(part)
    for path in files:
        path.unlink(missing_ok=True)
    folders = {folder for path in files for folder in path.relative_to(cache_dir()).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):  # It holds something else.
            (cache_dir() / folder).rmdir()


def size_of(paths: Iterable[Path]) -> int:
    """Returns the total size in bytes of those paths that are files."""
    total = 0
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # Another command has just moved it.
            total += path.stat().st_size if path.is_file() else 0
    return total


def in_words(size: float) -> str:
    """Returns a number of bytes as `0.4 MB` or `12.3 GB`."""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
