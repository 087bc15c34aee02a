"""The files of a training run."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from rgbd_jax.errors import InputError
from rgbd_jax.storage import read_json, write_json

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Run:
    """A run's folder. Its version, in `run.json`, covers the checkpoints too."""

    folder: Path

    @property
    def record(self) -> Path:
        """The settings, the data's fingerprint, the versions and whether it has finished."""
        return self.folder / "run.json"

    @property
    def weights(self) -> Path:
        """The final weights."""
        return self.folder / "weights.safetensors"

    @property
    def results(self) -> Path:
        """The final weights' scores on the test splits."""
        return self.folder / "results.json"

    @property
    def checkpoints(self) -> Path:
        """The folder of checkpoints."""
        return self.folder / "checkpoints"

    @property
    def signatures(self) -> Path:
        """A signature of each training photo, by which a test set's overlap is found."""
        return self.folder / "training_signatures.npy"

    @property
    def exemplars(self) -> Path:
        """The exemplar database of a run on Depth+, which its weights need in order to predict."""
        return self.folder / "exemplars"

    def read(self) -> dict[str, Any]:
        """Returns the record."""
        return read_json(self.record, FORMAT_VERSION, "settings", "spec", "data", "finished")

    def read_signatures(self) -> Float32[np.ndarray, "n 1024"] | None:
        """Returns the signatures, or None for weights that are kept without their run."""
        if not self.signatures.exists():
            return None
        try:
            return np.load(self.signatures, allow_pickle=False).astype(np.float32)
        except (ValueError, EOFError) as error:
            raise InputError(
                f"{self.signatures} is damaged ({error}). Restore it, or delete it."
            ) from error

    def write(self, record: dict[str, Any]) -> None:
        """Replaces the record."""
        write_json(self.record, {**record, "format_version": FORMAT_VERSION})


def runs_in(folder: Path) -> list[Path]:
    """Returns the runs directly in a folder, such as an ablation's."""
    return sorted(path for path in folder.glob("*/") if Run(path).record.exists())
