"""Writing files so that none is ever seen half-written, and the versions of stored formats."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from rgbd_jax.errors import InputError


def cache_dir() -> Path:
    """Returns the folder for whatever can be recomputed; RGBD_JAX_CACHE moves it."""
    return Path(os.environ.get("RGBD_JAX_CACHE") or platformdirs.user_cache_dir("rgbd-jax"))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text, whole or not at all."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    """Writes strict JSON, whole or not at all."""
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def check_version(stored: Mapping[str, Any], newest: int, origin: Path | str) -> None:
    """Raises InputError unless `stored["format_version"]` is one that this release reads."""
    version = stored.get("format_version") if isinstance(stored, Mapping) else None
    if not isinstance(version, int):
        raise InputError(f"{origin} was not written by rgbd-jax: it has no format version.")
    if version > newest:
        raise InputError(
            f"{origin} has format version {version}, and this release reads up to {newest}. "
            "Upgrade rgbd-jax."
        )


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """Reads a JSON file of ours and checks its format version."""
    try:
        stored = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from error
    check_version(stored, newest, path)
    return stored
