"""The files of a training run."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32, UInt8

from rgbd_jax._util.storage import read_json, write_json
from rgbd_jax.errors import InputError

FORMAT_VERSION = 2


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
    def config(self) -> Path:
        """The options that repeat the run."""
        return self.folder / "config.toml"

    @property
    def best(self) -> Path:
        """The weights with the best validation score so far, if those are kept."""
        return self.folder / "best.safetensors"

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
        """A signature of each training photo, which is a grey thumbnail of it."""
        return self.folder / "training_signatures.npy"

    @property
    def inherited_hashes(self) -> Path:
        """A hash of each other photo that shaped the weights: by `--init`, or by `--keep-best`."""
        return self.folder / "inherited_hashes.npy"

    @property
    def exemplars(self) -> Path:
        """The exemplar database of a run on Depth+, which its weights need in order to predict."""
        return self.folder / "exemplars"

    def read(self) -> dict[str, Any]:
        """Returns the record, in the newest version's form."""
        record = read_json(self.record, FORMAT_VERSION, "settings", "spec", "data", "finished")
        return _from_version_1(record) if record["format_version"] == 1 else record

    def read_signatures(self) -> Float32[np.ndarray, "n 1024"] | None:
        """Returns the signatures, or None if there are none."""
        return _read_rows(self.signatures, np.float32, 1024)

    def read_inherited_hashes(self) -> UInt8[np.ndarray, "n 32"] | None:
        """Returns the inherited hashes, or None if there are none."""
        return _read_rows(self.inherited_hashes, np.uint8, 32)

    def write(self, record: dict[str, Any]) -> None:
        """Replaces the record."""
        write_json(self.record, {**record, "format_version": FORMAT_VERSION})


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had every model's fields among the loop's settings. They now have their own key."""
    settings = dict(record["settings"])
    names = ("gca", "afe", "cfe", "fusion", "width", "coarse_saliency", "windows")
    for name in names:
        settings.pop(name, None)
    of_depth = {name: settings.pop(name) for name in ("sources", "retrieval") if name in settings}
    if settings.get("model") == "idsf":  # It has no backbone, and any was accepted.
        settings["backbone"] = None
    return record | {"settings": settings | {"fields": of_depth | record["spec"]["options"]}}


def _read_rows(path: Path, dtype: type, length: int) -> np.ndarray | None:
    if not path.exists():
        return None
    try:
        return np.load(path, allow_pickle=False).astype(dtype).reshape(-1, length)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or delete it.") from error


def belongs_to_run(path: Path) -> bool:
    """Tells whether a run keeps a file at this path, or will when it finishes."""
    run = Run(path.parent)
    own = (
        run.record,
        run.weights,
        run.best,
        run.config,
        run.results,
        run.signatures,
        run.inherited_hashes,
    )
    return run.record.exists() and path.name.lower() in (file.name for file in own)


def runs_in(folder: Path) -> list[Path]:
    """Returns the runs directly in a folder, such as an ablation's."""
    return sorted(path for path in folder.glob("*/") if Run(path).record.exists())
