"""A run's claim on its folder, and its record of what it was trained on."""

import contextlib
import dataclasses
import importlib.metadata
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import rgbd_jax
from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import locked, remove_partial_files, replacing
from rgbd_jax.data.audit.surveys import fingerprint_all, signatures_of
from rgbd_jax.errors import InputError
from rgbd_jax.images.hashes import hash_photos
from rgbd_jax.models.depth_sources import Exemplars
from rgbd_jax.models.fields import as_stored, defaults_of
from rgbd_jax.training.config import TrainingConfig, option
from rgbd_jax.training.jobs import Surveys
from rgbd_jax.training.plan import Plan
from rgbd_jax.weights.origins import training_data_of

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "numpy")


def describe(plan: Plan, scenes: Surveys, exemplars: Exemplars | None) -> dict[str, Any]:
    """Returns a new run's record."""
    surveys = scenes.training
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
        "exemplars": exemplars and exemplars.key,
        "validation": fingerprint_all(scenes.validation) if scenes.validation else None,
    }
    return {
        "settings": _settings(plan),
        "spec": dataclasses.asdict(plan.spec),
        "data": data,
        "versions": _versions(),
        "finished": False,
    }


def _settings(plan: Plan) -> dict[str, Any]:
    """The model goes by its name, so that a run resumes after its file has moved."""
    return plan.config.settings() | {"model": plan.spec.model}


def _versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), "rgbd-jax": rgbd_jax.__version__, **packages}


def store_origins(
    run: Run, scenes: Surveys, exemplars: Exemplars | None, config: TrainingConfig
) -> None:
    """Keeps its exemplars, and what identifies each photo whose mask shaped its weights."""
    signatures = [facts.signature for survey in scenes.training for facts in survey.facts]
    if exemplars is not None:
        signatures.extend(exemplars.tables["signature"])
        exemplars.copy_to(run.exemplars)
    if run.signatures.exists():  # The run that it started from may be gone by now.
        return
    others = [hash_photos(signatures_of(scenes.validation))] if config.keep_best else []
    if config.init and (earlier := training_data_of(config.init)):
        others.append(earlier.hashes)
    if others:
        _save(run.inherited_hashes, np.concatenate(others))
    _save(run.signatures, np.array(signatures, np.float16))


def _save(path: Path, array: np.ndarray) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.save(file, array)


def check_same_run(
    run: Run, plan: Plan, record: dict[str, Any] | None = None
) -> dict[str, Any] | None:
    """Returns the record in the run's folder, if any. Raises InputError if it is another run's.

    The data is compared too, once the new `record` is known.
    """
    if not run.record.exists():
        if run.folder.is_file() or any(not p.name.startswith(".") for p in run.folder.glob("*")):
            raise InputError(
                f"{run.folder} is in use and is not a run. Choose a new or empty --out."
            )
        return None
    stored = run.read()
    changes = list(_changed_settings(stored, plan))
    if record and record["data"]["fingerprint"] != stored["data"]["fingerprint"]:
        was = ", ".join(
            f"{split['count']} of {split['name']}" for split in stored["data"]["splits"]
        )
        changes.append(f"the training scenes or their polarity differ from its {was}")
    if record and record["data"]["exemplars"] != stored["data"]["exemplars"]:
        changes.append("the exemplars differ")
    chooses = record and plan.config.keep_best
    if record and chooses and record["data"]["validation"] != stored["data"].get("validation"):
        changes.append("the scenes of --val differ")
    if changes:
        raise InputError(
            f"{run.folder} holds a run with other settings: {'; '.join(changes)}. Repeat its "
            "command to resume it, or choose another --out."
        )
    return stored


def _changed_settings(stored: dict[str, Any], plan: Plan) -> Iterator[str]:
    """A setting that the stored run did not have yet counts as its default."""
    before, now = dict(stored["settings"]), _settings(plan)
    old_fields = defaults_of(type(plan.model.depth)) | defaults_of(plan.model.net)
    old_fields |= before.pop("fields")
    old_code = stored["spec"].get("code_fields", {})
    for name, value in (dict.fromkeys(old_code, "its default") | now.pop("fields")).items():
        if as_stored(old_fields.get(name)) != as_stored(value):
            yield f"the field '{name}' was {old_fields.get(name)} and is now {value}"
    for name, value in now.items():
        if (before.get(name) or None) != (value or None):  # False is a switch's default.
            yield f"{option(name)} was {before.get(name)} and is now {value}"


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other processes out of a run's folder."""
    with locked(folder, f"{folder} is being trained by another process. Stop that one first."):
        remove_partial_files(folder)
        yield
