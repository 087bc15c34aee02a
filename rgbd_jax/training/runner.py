"""A run from start to end: check the data, claim the folder, train, save and score."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rgbd_jax._util.devices import warn_of_unused_gpu
from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import write_json
from rgbd_jax.data.audit.surveys import Survey, check
from rgbd_jax.data.discovery.names import name_paths, with_distinct_names
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError, NewerFormatError, refuse
from rgbd_jax.images.depth import Near
from rgbd_jax.images.pixels import write_png
from rgbd_jax.training import hosts
from rgbd_jax.training.config import Settings
from rgbd_jax.training.loop import Loop
from rgbd_jax.training.plan import Plan
from rgbd_jax.training.run_folder import check_same_run, claimed, describe, store_origins
from rgbd_jax.training.space import announce_space
from rgbd_jax.weights.files import read_weights, write_weights
from rgbd_jax.weights.origins import training_data_of_run

if TYPE_CHECKING:  # Numba loads only for a run on Depth+.
    from rgbd_jax.transfer.database import Database

log = logging.getLogger(__name__)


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

    `exemplars` opens the database for Depth+, if that is not the training data.
    """
    run = Run(out)
    with hosts.together():
        plan = Plan.of(settings)
        if checkpoint_every is not None and checkpoint_every < 1:
            raise InputError(f"--checkpoint-every must be at least 1; got {checkpoint_every}.")
        if exemplars and not plan.transfers:
            raise InputError("--database is for --depth-plus. Add that, or leave it out.")
        record: dict[str, Any] = {"settings": dataclasses.asdict(plan.settings)}
        if hosts.leads():
            check_same_run(run, record)
        devices = hosts.Devices.for_batch(plan.batch)
        log.info(f"Device: {devices}, {plan.precision}")
        warn_of_unused_gpu()
        trained_on, tested_on = _survey(plan, training, testing, near)
        database = _database(settings, trained_on, tested_on, exemplars) if plan.transfers else None
        plan = plan.with_origins(database.fingerprint if database else None)
        record |= describe(plan.spec, trained_on, database)
    job = [record["settings"], record["data"]["fingerprint"], plan.spec.exemplars, plan.precision]
    hosts.check_agreed([*job, record["versions"]["jax"], record["versions"]["rgbd-jax"]])

    with contextlib.ExitStack() as held:
        with hosts.together():
            if hosts.leads():
                held.enter_context(claimed(out))
            stored = check_same_run(run, record) if hosts.leads() else None
        if hosts.on_any(hosts.leads() and _has_weights(run)):
            hosts.leave()
        else:
            with hosts.together():
                samples: Sequence[Sample] = [s for each in trained_on for s in each.split.samples]
                if not plan.transfers:  # A made-up scene could retrieve the one it is made from.
                    samples = plan.recipe.extend(samples)
                prepare = plan.model.preparer(plan.spec, database, training=True)
                loop = Loop(plan, samples, prepare, run, devices, checkpoint_every)
                done, state = loop.starting_point() if hosts.leads() else (0, {})
                if hosts.leads():
                    progress = {"finished": False, "last_stage_after": loop.spans[-1].start}
                    run.write((stored or record) | progress)
                    announce_space(loop, done, state["variables"], database)
                    store_origins(run, trained_on, database, plan.settings.init)
                    _announce(loop, done if stored else None)
            stored, variables = run.read() if hosts.leads() else None, loop.train(done, state)
            hosts.leave()
            if hosts.leads():
                write_weights(run.weights, variables, record["spec"], training_data_of_run(run))
            state.clear()
            del variables
        if not hosts.leads():
            return
        if stored and stored["finished"]:
            log.info(f"{out} has already finished: nothing to do. `eval` scores it on other sets.")
            return
        log.info(f"Weights: {run.weights}")
        if tested_on:
            _score(run, tested_on)
        run.write({**(stored or record), "finished": True})


def _survey(
    plan: Plan, training: Sequence[Split], testing: Sequence[Split], near: Near | None
) -> tuple[list[Survey], list[Survey]]:
    log.info(f"Data: training on {', '.join(split.name for split in training)}")
    splits = with_distinct_names([*training, *testing])
    surveys = check(splits, near, roles=plan.roles, needs_polarity=plan.spec.needs_polarity)
    for split in splits:
        if "depth" in plan.spec.sources and "depth" not in split.roles:
            log.warning(f"{split.name} has no depth files, so Depth+ takes their place.")
    return surveys[: len(training)], surveys[len(training) :]


def _announce(loop: Loop, resumed_at: int | None) -> None:
    settings, out = loop.plan.settings, loop.run.folder
    stages = ", ".join(f"{span.stage.name} {span.stop - span.start}" for span in loop.spans)
    start = f"Starting {out}" if resumed_at is None else f"Resuming {out} from step {resumed_at}"
    log.info(f"{start}: {settings.model}, recipe {settings.recipe}; steps: {stages}")
    if settings.backbone == "random" and not settings.init:
        log.warning("The encoders start from random weights, as --backbone random asks.")


def _has_weights(run: Run) -> bool:
    """Tells whether the final weights are whole. If not, the last checkpoint makes them again."""
    try:
        return run.weights.exists() and bool(read_weights(run.weights))
    except NewerFormatError:
        raise
    except InputError:
        log.warning(f"{run.weights} is damaged, and will be written again.")
        return False


def _database(
    settings: Settings,
    trained_on: Sequence[Survey],
    tested_on: Sequence[Survey],
    exemplars: Callable[[], "Database"] | None,
) -> "Database":
    from rgbd_jax.data.exemplars import exemplars_of
    from rgbd_jax.transfer.settings import Settings as TransferSettings

    if exemplars is None:
        refuse(
            problem
            for found in trained_on
            for problem in found.lacks(("depth",), needs_polarity=True)
        )
        return exemplars_of(trained_on, TransferSettings(retrieval=settings.retrieval))
    database = exemplars()
    if database.settings.retrieval != settings.retrieval:
        raise InputError(
            f"--database retrieves by {database.settings.retrieval}, and --retrieval says "
            f"{settings.retrieval}. Leave one of them out."
        )
    refuse(  # A few copies across splits are usual, and are reported with the scores.
        f"--database holds the test scenes of {found.split.name}, whose masks would leak. Give it "
        "training scenes alone."
        for found in tested_on
        if 5 * len(found.overlap(database.tables["signature"])) > len(found.facts)
    )
    return database


def _score(run: Run, surveys: Sequence[Survey]) -> None:
    from rgbd_jax.evaluation.predicted import score_runs
    from rgbd_jax.report.grids import comparison_grid
    from rgbd_jax.report.results import as_json
    from rgbd_jax.report.tables import terminal_tables

    comparisons = score_runs(name_paths([run.folder]), surveys)
    log.info(terminal_tables(comparisons))
    write_json(run.results, as_json(comparisons))
    write_png(run.folder / "predictions.png", comparison_grid(comparisons))
    log.info(f"Scores and a picture: {run.results}, {run.folder / 'predictions.png'}")
