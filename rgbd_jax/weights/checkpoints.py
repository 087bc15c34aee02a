"""Training checkpoints, kept by Orbax. A save that is killed leaves the earlier ones whole."""

import errno
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from rgbd_jax.errors import InputError, RunError
from rgbd_jax.weights.checksums import checksum
from rgbd_jax.weights.files import State

log = logging.getLogger(__name__)

KEPT = 2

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
        try:
            _checkpointer().save(self.folder / str(step), {**state, "crc32": sums}, force=True)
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
            self.discard(step)
        for path in self.folder.glob("*-tmp*"):
            shutil.rmtree(path, ignore_errors=True)

    def discard(self, step: int) -> None:
        """Takes a checkpoint out of `steps` in one move; `prune` frees its space."""
        target = self.folder / f"{step}.discarded-tmp"
        shutil.rmtree(target, ignore_errors=True)
        (self.folder / str(step)).rename(target)

    def restore(self, template: Callable[[int], State]) -> tuple[int, State] | None:
        """Returns the newest checkpoint that can be read, with its step, or None if there is none.

        `template` gives the shapes to read at a step. They come as NumPy arrays, whatever
        devices wrote them.
        """
        steps = self.steps()
        for step in reversed(steps):
            shapes = template(step)
            try:
                return step, _read(self.folder / str(step), shapes)
            except (MemoryError, PermissionError):
                raise
            except Exception as error:  # Each damaged part has its own error.
                log.warning(f"{self.folder / str(step)} is damaged ({str(error)[:200]}).")
        if steps:
            raise InputError(
                f"No checkpoint in {self.folder} can be read. Restore one from a copy, or delete "
                "that folder to train from the start."
            )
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
