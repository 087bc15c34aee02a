"""A run from start to end: check the data, claim the folder, train, save and score."""

import contextlib
import dataclasses
import importlib.metadata
import logging
import platform
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import jax
import numpy as np

import rgbd_jax
from rgbd_jax.data.names import name_paths
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.data.sources import with_distinct_names
from rgbd_jax.data.surveys import Survey, check, fingerprint_all
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.evaluation.runs import score_runs
from rgbd_jax.images.depth import Near
from rgbd_jax.images.pixels import write_png
from rgbd_jax.report.grids import comparison_grid
from rgbd_jax.report.records import as_json
from rgbd_jax.report.tables import terminal_tables
from rgbd_jax.storage import replacing, write_json
from rgbd_jax.training.loop import Loop
from rgbd_jax.training.plan import Plan
from rgbd_jax.training.settings import Settings
from rgbd_jax.weights.files import read_weights, write_weights
from rgbd_jax.weights.runs import Run

if TYPE_CHECKING:  # Numba loads only for a run on Depth+.
    from rgbd_jax.transfer.database import Database

log = logging.getLogger(__name__)

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "numpy")
_LOCK = ".lock"


def train(
    settings: Settings,
    training: Sequence[Split],
    testing: Sequence[Split],
    out: Path,
    *,
    near: Near | None = None,
    checkpoint_every: int | None = None,
    exemplars: Callable[[], "Database"] | None = None,
) -> None:
    """Trains in `out`, or resumes there, and scores the last weights on each test split.

    `exemplars` opens the database for `settings.depth_plus`, if that is not the training data.
    """
    plan, run = Plan.of(settings), Run(out)
    if checkpoint_every is not None and checkpoint_every < 1:
        raise InputError(f"--checkpoint-every must be at least 1; got {checkpoint_every}.")
    record: dict[str, Any] = {
        "settings": dataclasses.asdict(plan.settings),
        "spec": dataclasses.asdict(plan.spec),
    }
    _check_same_run(run, record)
    device = jax.local_devices()[0]
    log.info(f"Device: {device.platform} ({device.device_kind}), {settings.precision}")
    log.info(f"Data: training on {', '.join(split.name for split in training)}")
    splits = with_distinct_names([*training, *testing])
    surveys = check(splits, near, roles=plan.roles, needs_polarity=plan.spec.needs_polarity)
    trained_on, tested_on = surveys[: len(training)], surveys[len(training) :]
    database = _database(trained_on, tested_on, exemplars) if settings.depth_plus else None
    record["spec"]["exemplars"] = database and database.fingerprint
    record |= {"data": _describe(trained_on, database), "versions": _versions(), "finished": False}

    with _claimed(out):
        stored, has_weights = _check_same_run(run, record), _has_weights(run)
        if stored and stored["finished"] and has_weights:
            log.info(f"{out} has already finished: nothing to do.")
            return
        if not has_weights:
            loop = Loop(plan, _samples(trained_on, database), run, checkpoint_every)
            done, state = loop.starting_point()
            if not stored:
                run.write(record)
            _store_origins(run, trained_on, database)
            stages = ", ".join(f"{s.stage.name} {s.stop - s.start}" for s in loop.spans)
            start = f"Resuming {out} from step {done}" if stored else f"Starting {out}"
            log.info(f"{start}: {settings.model}, recipe {plan.settings.recipe}; steps: {stages}")
            if settings.backbone == "random":
                log.warning("The encoders start from random weights, as --backbone random asks.")
            write_weights(run.weights, loop.train(done, state), record["spec"])
        log.info(f"Weights: {run.weights}")
        if tested_on:
            _score(run, tested_on)
        run.write({**(stored or record), "finished": True})


def _has_weights(run: Run) -> bool:
    """Tells whether the final weights are whole. If not, the last checkpoint makes them again."""
    try:
        return run.weights.exists() and bool(read_weights(run.weights))
    except InputError:
        log.warning(f"{run.weights} is damaged, and will be written again.")
        return False


def _database(
    trained_on: Sequence[Survey],
    tested_on: Sequence[Survey],
    exemplars: Callable[[], "Database"] | None,
) -> "Database":
    from rgbd_jax.data.exemplars import exemplars_of

    if exemplars is None:
        refuse(
            problem
            for found in trained_on
            for problem in found.lacks(("depth",), needs_polarity=True)
        )
        return exemplars_of(trained_on)
    database = exemplars()
    refuse(  # A few copies across splits are usual, and are reported with the scores.
        f"--database holds the test scenes of {found.split.name}, whose masks would leak. Give it "
        "training scenes alone."
        for found in tested_on
        if 2 * len(found.overlap(database.tables["signature"])) > len(found.facts)
    )
    return database


def _samples(surveys: Sequence[Survey], database: "Database | None") -> list[Sample]:
    samples = [sample for survey in surveys for sample in survey.split.samples]
    if database is None:
        return samples
    from rgbd_jax.data.exemplars import with_depth_plus

    return with_depth_plus(samples, database)


def _score(run: Run, surveys: Sequence[Survey]) -> None:
    comparisons = score_runs(name_paths([run.folder]), surveys)
    log.info(terminal_tables(comparisons))
    write_json(run.folder / "results.json", as_json(comparisons))
    write_png(run.folder / "predictions.png", comparison_grid(comparisons))
    log.info(
        f"Scores and a picture: {run.folder / 'results.json'}, {run.folder / 'predictions.png'}"
    )


def _describe(surveys: Sequence[Survey], database: "Database | None") -> dict[str, Any]:
    splits = [
        {
            "name": survey.split.name,
            "count": len(survey.split.samples),
            "variant": survey.split.variant().description,
            "near": {p.source: survey.split.samples[p.indices[0]].near for p in survey.polarities},
        }
        for survey in surveys
    ]
    return {
        "fingerprint": fingerprint_all(surveys),
        "splits": splits,
        "exemplars": database and database.key,
    }


def _versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), "rgbd-jax": rgbd_jax.__version__, **packages}


def _store_origins(run: Run, surveys: Sequence[Survey], database: "Database | None") -> None:
    """Keeps a signature of every photo whose mask the run sees, and its exemplars."""
    signatures = [facts.signature for survey in surveys for facts in survey.facts]
    if database is not None:
        signatures.extend(database.tables["signature"])
        database.copy_to(run.exemplars)
    with replacing(run.signatures) as partial, partial.open("wb") as file:
        np.save(file, np.array(signatures, np.float16))


def _check_same_run(run: Run, record: dict[str, Any]) -> dict[str, Any] | None:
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
        f"--{name.replace('_', '-')} was {before[name]} and is now {value}"
        for name, value in record["settings"].items()
        if value != before[name]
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
def _claimed(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{folder} is being trained by another process. Stop that one first."
        ) from None
    with held:
        yield
