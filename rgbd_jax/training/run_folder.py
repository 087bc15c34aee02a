"""A run's claim on its folder, and its record of what it was trained on."""

import contextlib
import dataclasses
import importlib.metadata
import json
import platform
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import rgbd_jax
from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import locked, remove_partial_files, replacing
from rgbd_jax.data.audit.surveys import Survey, fingerprint_all
from rgbd_jax.errors import InputError
from rgbd_jax.models.spec import Spec
from rgbd_jax.training.config import Settings, option
from rgbd_jax.weights.origins import training_data_of

if TYPE_CHECKING:
    from rgbd_jax.transfer.database import Database

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "numpy")


def describe(spec: Spec, surveys: Sequence[Survey], database: "Database | None") -> dict[str, Any]:
    """Returns the rest of a new run's record, besides its settings."""
    splits = [
        {
            "name": survey.split.name,
            "count": len(survey.split.samples),
            "variant": survey.split.variant().description,
            "near": {p.source: survey.split.samples[p.indices[0]].near for p in survey.polarities},
        }
        for survey in surveys
    ]
    data = {
        "fingerprint": fingerprint_all(surveys),
        "splits": splits,
        "exemplars": database and database.key,
    }
    return {
        "spec": dataclasses.asdict(spec),
        "data": data,
        "versions": _versions(),
        "finished": False,
    }


def _versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), "rgbd-jax": rgbd_jax.__version__, **packages}


def store_origins(
    run: Run, surveys: Sequence[Survey], database: "Database | None", init: str | None
) -> None:
    """Keeps its exemplars, and what identifies each photo whose mask the run or its `init` saw."""
    signatures = [facts.signature for survey in surveys for facts in survey.facts]
    if database is not None:
        signatures.extend(database.tables["signature"])
        database.copy_to(run.exemplars)
    if run.signatures.exists():  # The run that it started from may be gone by now.
        return
    if init and (earlier := training_data_of(init)):
        _save(run.inherited_hashes, earlier.hashes)
    _save(run.signatures, np.array(signatures, np.float16))


def _save(path: Path, array: np.ndarray) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.save(file, array)


def check_same_run(run: Run, record: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the record in the run's folder, if any. Raises InputError if it is another run's."""
    if not run.record.exists():
        if run.folder.is_file() or any(not p.name.startswith(".") for p in run.folder.glob("*")):
            raise InputError(
                f"{run.folder} is in use and is not a run. Choose a new or empty --out."
            )
        return None
    stored = run.read()
    # A setting that the stored run's release did not have counts as its default.
    before = {**dataclasses.asdict(Settings()), **stored["settings"]}
    changes = [
        f"{option(name)} was {before[name]} and is now {value}"
        for name, value in record["settings"].items()
        if json.dumps(value) != json.dumps(before[name])
    ]
    if "data" in record and record["data"]["fingerprint"] != stored["data"]["fingerprint"]:
        was = ", ".join(
            f"{split['count']} of {split['name']}" for split in stored["data"]["splits"]
        )
        changes.append(f"the training scenes or their polarity differ from its {was}")
    if "data" in record and record["data"]["exemplars"] != stored["data"]["exemplars"]:
        changes.append("the exemplars of Depth+ differ")
    if changes:
        raise InputError(
            f"{run.folder} holds a run with other settings: {'; '.join(changes)}. Repeat its "
            "command to resume it, or choose another --out."
        )
    return stored


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other processes out of a run's folder."""
    with locked(folder, f"{folder} is being trained by another process. Stop that one first."):
        remove_partial_files(folder)
        yield
