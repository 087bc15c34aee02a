"""Training checkpoints, kept by Orbax. A save that is killed leaves the earlier ones whole."""

import errno
import functools
import itertools
import json
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from rgbd_jax._util.storage import crc32, write_json
from rgbd_jax.errors import InputError, RunError
from rgbd_jax.weights.checksums import checksum
from rgbd_jax.weights.files import State

log = logging.getLogger(__name__)

KEPT = 2
_LISTING = "files.json"  # The CRC-32 of each file that Orbax wrote.

# Orbax's threads log the traceback of an error that its caller then gets anyway.
logging.getLogger("absl").addFilter(
    lambda record: not (record.exc_info and "orbax" in record.pathname)
)


class Checkpoints:
    """A folder with one checkpoint per saved step."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def steps(self) -> list[int]:
        """Returns the steps whose checkpoints were finished, in order."""
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdecimal())

    def save(self, step: int, state: State) -> None:
        """Writes a checkpoint of NumPy arrays, and only then removes the oldest."""
        sums = {name: np.array(checksum(part), np.uint32) for name, part in state.items()}
        unfinished = self.folder / f"{step}.unfinished-tmp"
        try:
            _checkpointer().save(unfinished, {**state, "crc32": sums}, force=True)
            files = (path for path in sorted(unfinished.rglob("*")) if path.is_file())
            listing = {path.relative_to(unfinished).as_posix(): _file_crc32(path) for path in files}
            write_json(unfinished / _LISTING, listing)
            unfinished.rename(self.folder / str(step))
        except Exception as error:  # TensorStore reports a full disk as a ValueError.
            self.prune(KEPT)
            named = (text for text in map(os.strerror, errno.errorcode) if text in str(error))
            cause = max(named, key=len, default=str(error)[:200])
            raise RunError(
                f"Could not save step {step} in {self.folder}: {cause}.\nEarlier "
                "checkpoints are whole. Free some space or fix the permissions, and run the same "
                "command again."
            ) from error
        self.prune(KEPT)

    def prune(self, keep: int) -> None:
        """Removes all but the newest `keep` checkpoints, and what killed saves left behind."""
        for step in self.steps()[:-keep]:
            self._move(step, "discarded-tmp")
        for path in self.folder.glob("*-tmp*"):
            shutil.rmtree(path, ignore_errors=True)

    def set_aside(self, step: int) -> None:
        """Makes way for a new checkpoint of a damaged one's step. Parts of it may still be good."""
        log.warning(f"Kept it as {self._move(step, 'damaged')}, which you can delete.")

    def _move(self, step: int, label: str) -> Path:
        """Takes a checkpoint out of `steps` in one move, and returns where it now is."""
        names = (self.folder / f"{step}.{label}-{number}" for number in itertools.count(1))
        return (self.folder / str(step)).rename(next(n for n in names if not n.exists()))

    def restore(self, template: Callable[[int], State]) -> tuple[int, State] | None:
        """Returns the newest undamaged checkpoint with its step, or None if there is none.

        `template` gives the shapes to read at a step. They come as NumPy arrays, whatever
        devices wrote them. One that fails without proof of damage raises RunError.
        """
        steps = self.steps()
        for step in reversed(steps):
            folder, shapes = self.folder / str(step), template(step)
            try:
                return step, _read(folder, shapes)
            except (MemoryError, PermissionError):
                raise
            except Exception as error:  # Its type tells neither damage nor a library's change.
                if not (damage := _proof_of_damage(folder)):
                    raise RunError(
                        f"Could not restore {folder} ({type(error).__name__}: {str(error)[:200]})."
                        "\nIts files show no damage, and nothing was removed. Try again, with the "
                        "library versions in the run's run.json if yours differ. To do without "
                        "this checkpoint, move it out of its folder."
                    ) from error
                log.warning(f"{folder} is damaged: {damage}.")
        if steps:
            raise InputError(
                f"Every checkpoint in {self.folder} is damaged. Restore one from a copy, or "
                "delete that folder to train from the start."
            )
        return None


def _file_crc32(path: Path) -> int:
    with path.open("rb") as file:
        return crc32(iter(functools.partial(file.read, 2**20), b""))


def _proof_of_damage(folder: Path) -> str | None:
    """Says which file is not as it was written, without asking Orbax.

    Release 0.1.0 wrote no listing. Of its checkpoints, only the index can be shown to be broken.
    """
    name = _LISTING if (folder / _LISTING).exists() else "_METADATA"
    try:
        listing = json.loads((folder / name).read_bytes())
    except (FileNotFoundError, ValueError):
        return f"{name} is missing or is not JSON"
    for file, expected in listing.items() if name == _LISTING else ():
        if not (folder / file).is_file() or _file_crc32(folder / file) != expected:
            return f"{file} is missing or has changed"
    return None


def _checkpointer() -> ocp.Checkpointer:
    """Returns one that waits for no other host."""
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone, use_compression=False)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _read(folder: Path, shapes: State) -> State:
    target = {**shapes, "crc32": dict.fromkeys(shapes, np.zeros((), np.uint32))}
    as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), target)
    args = ocp.args.PyTreeRestore(target, restore_args=as_numpy, partial_restore=True)
    state = _checkpointer().restore(folder, args=args)
    for name, expected in state.pop("crc32").items():
        if checksum(state[name]) != int(expected):
            raise ValueError(f"the checksum of its {name} is wrong")
    return state
