"""Writing files so that none is ever seen half-written, and the versions of stored formats."""

import contextlib
import errno
import functools
import json
import os
import re
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from rgbd_jax.errors import InputError, NewerFormatError, RunError

_PARTIAL = ".{}.partial"
_STAGED = re.compile(r"[\w.]*\.staged\.partial[/\\]?")  # TFDS puts a prefix before the name.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_dir() -> Path:
    """Returns the folder of the cache, which the variable RGBD_JAX_CACHE overrides."""
    return Path(os.environ.get("RGBD_JAX_CACHE") or platformdirs.user_cache_dir("rgbd-jax"))


def is_stream(path: Path) -> bool:
    """Tells whether a path is a pipe or a device such as /dev/null, which is never replaced."""
    return path.is_char_device() or path.is_fifo()


def _naming(path: Path | str, error: OSError) -> OSError:
    """Returns a copy of an OSError that names `path` as its only file."""
    return OSError(error.errno, error.strerror or str(error), str(path))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which becomes `path` only if the block succeeds.

    A pipe or a device is written to directly.
    """
    partial = path.parent / _PARTIAL.format(uuid.uuid4().hex)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        if is_stream(path):
            yield path
        else:
            yield partial
            partial.replace(path)
    except OSError as error:
        raise _naming(path, error) from error
    finally:
        with contextlib.suppress(OSError):  # What kept it from being made would hide that error.
            partial.unlink()


@contextlib.contextmanager
def locked(folder: Path, busy: str | None = None) -> Iterator[None]:
    """Holds a lock on a folder, so that processes take turns in it.

    If `busy` is given and the lock is taken, raises InputError with that message and does not wait.
    """
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(blocking=busy is None)
    except filelock.Timeout:
        raise InputError(str(busy)) from None
    except OSError as error:
        raise _naming(folder, error) from error
    with held:
        yield


def remove_partial_files(folder: Path) -> None:
    """Removes the partial files of killed processes. No other process may be writing there."""
    for path in folder.glob(_PARTIAL.format("[0-9a-f]" * 32)):
        path.unlink()


@contextlib.contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yields an unused hidden path in a locked `folder`, and removes it afterwards."""
    partial = folder / _PARTIAL.format("staged")
    with locked(folder):
        shutil.rmtree(partial, ignore_errors=True)  # Left by a killed process.
        try:
            yield partial
        except OSError as error:
            if _STAGED.search(str(error.filename)):
                raise _naming(Path(_STAGED.sub("", str(error.filename))), error) from error
            if error.filename is None and error.errno in _NO_ROOM:
                raise _naming(folder, error) from error
            raise
        except RunError as error:
            raise RunError(_STAGED.sub("", str(error))) from error
        finally:
            shutil.rmtree(partial, ignore_errors=True)


@contextlib.contextmanager
def replacing_all(folder: Path) -> Iterator[Path]:
    """Yields a hidden folder, whose files move into `folder` only if the block succeeds.

    JSON files move first, because they are what identifies the other files as ours.
    """
    with staging(folder) as partial:
        yield partial
        paths = sorted(partial.iterdir(), key=lambda path: (path.suffix != ".json", path.name))
        for path in paths:
            if (target := folder / path.name).is_dir():
                raise InputError(f"{target} is a folder, where a file must go. Move it away.")
        for path in paths:
            path.replace(folder / path.name)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text. A failed write leaves no partial file."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    """Writes strict JSON. A failed write leaves no partial file."""
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def crc32(buffers: Iterable[Any]) -> int:
    """Returns the CRC-32 of some bytes or contiguous arrays, one after another."""
    return functools.reduce(lambda total, buffer: zlib.crc32(buffer, total), buffers, 0)


def check_version(stored: Mapping[str, Any], newest: int, origin: Path | str) -> None:
    """Raises InputError unless `stored["format_version"]` is one that this release reads."""
    version = stored.get("format_version") if isinstance(stored, Mapping) else None
    if not isinstance(version, int):
        raise InputError(f"{origin} was not written by rgbd-jax: it has no format version.")
    if version > newest:
        raise NewerFormatError(
            f"{origin} has format version {version}, and this release reads up to {newest}. "
            "Upgrade rgbd-jax."
        )


def read_json(path: Path, newest: int, *keys: str) -> dict[str, Any]:
    """Reads a JSON file of ours, and checks its format version and that it has these keys."""
    try:
        stored = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from error
    check_version(stored, newest, path)
    if missing := [key for key in keys if key not in stored]:
        raise InputError(f"{path} is damaged: it has no '{missing[0]}'. Restore it from a copy.")
    return stored


def is_our_json(path: Path, newest: int, *keys: str) -> bool:
    """Tells whether a file is JSON of ours with these keys. Raises InputError if it is newer."""
    try:
        stored = read_json(path, sys.maxsize, *keys)
    except InputError:
        return False
    check_version(stored, newest, path)
    return True
