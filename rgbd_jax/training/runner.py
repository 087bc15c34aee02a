"""A run from start to end: check the data, claim the folder, train, save and score."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rgbd_jax._util.devices import warn_of_unused_gpu
from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import write_json, write_text
from rgbd_jax.data.audit.surveys import Survey
from rgbd_jax.data.discovery.names import name_paths
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import InputError, NewerFormatError
from rgbd_jax.images.pixels import write_png
from rgbd_jax.models.depth_sources import Exemplars
from rgbd_jax.models.pretraining import RANDOM
from rgbd_jax.predict.predictor import Predictor
from rgbd_jax.predict.trained import Trained
from rgbd_jax.training import hosts
from rgbd_jax.training.jobs import Job, Surveys, survey_job
from rgbd_jax.training.loop import Loop
from rgbd_jax.training.plan import Plan
from rgbd_jax.training.run_folder import check_same_run, claimed, describe, store_origins
from rgbd_jax.training.space import announce_space
from rgbd_jax.training.validation import Validation
from rgbd_jax.weights.files import Variables, read_weights, write_weights
from rgbd_jax.weights.origins import training_data_of_run

log = logging.getLogger(__name__)


def run_job(job: Job, out: Path, scored_later: Sequence[Survey] = ()) -> None:
    """Trains in `out`, or resumes there, and scores the final weights on each test split.

    `scored_later` are test splits that the caller scores, and that must not leak into the run.
    """
    run, plan, config = Run(out), job.plan, job.plan.config
    with hosts.together():
        if hosts.leads():
            check_same_run(run, plan)
        devices = hosts.Devices.for_batch(plan.batch)
        log.info(f"Device: {devices}, {plan.precision}")
        warn_of_unused_gpu()
        surveys = survey_job(job, scored_later)
        held_out = [*surveys.validation, *surveys.testing, *scored_later]
        exemplars = plan.model.depth.gather(
            surveys.training, held_out, config.database or (), config.near, config.untagged
        )
        plan = plan.with_origins(exemplars.fingerprint if exemplars else None)
        record = describe(plan, surveys, exemplars)
    agreed = [record["settings"], record["data"]["fingerprint"], plan.spec.exemplars]
    versions = [record["versions"][name] for name in ("jax", "rgbd-jax")]
    hosts.check_agreed([*agreed, plan.precision, *versions])

    with contextlib.ExitStack() as held:
        with hosts.together():
            if hosts.leads():
                held.enter_context(claimed(out))
            stored = check_same_run(run, plan, record) if hosts.leads() else None
        if hosts.on_any(hosts.leads() and _has_weights(run)):
            hosts.leave()
        else:
            loop = _loop(plan, surveys, exemplars, run, devices)
            _train(loop, stored or record, surveys, exemplars, resumed=stored is not None)
        if not hosts.leads():
            return
        if (record := run.read())["finished"]:
            log.info(f"{out} has already finished: nothing to do. `eval` scores it on other sets.")
            return
        log.info(f"Weights: {run.weights}")
        if surveys.testing:
            _score(run, plan, surveys.testing)
        run.write(record | {"finished": True})


def _loop(
    plan: Plan, surveys: Surveys, exemplars: Exemplars | None, run: Run, devices: hosts.Devices
) -> Loop:
    with hosts.together():
        samples = _samples(surveys.training)
        if exemplars is None:  # A made-up scene could retrieve the one that it is made from.
            samples = plan.recipe.extend(samples)
        prepare = plan.model.preparer(plan.spec, exemplars, training=True)
        held_out = _samples(surveys.validation)
        validation = Validation(plan, held_out, prepare, run) if held_out else None
        return Loop(plan, samples, prepare, run, devices, validation)


def _samples(surveys: Sequence[Survey]) -> Sequence[Sample]:
    return [sample for found in surveys for sample in found.split.samples]


def _train(
    loop: Loop,
    record: dict[str, Any],
    surveys: Surveys,
    exemplars: Exemplars | None,
    *,
    resumed: bool,
) -> None:
    """Runs the remaining steps, and writes the final weights."""
    run, config = loop.run, loop.plan.config
    with hosts.together():
        done, state = loop.starting_point() if hosts.leads() else (0, {})
        if hosts.leads():
            run.write(record | {"finished": False, "last_stage_after": loop.spans[-1].start})
            write_text(run.config, config.as_toml())
            announce_space(loop, done, state["variables"], exemplars)
            store_origins(run, surveys, exemplars, config)
            _announce(loop, done if resumed else None)
    variables: Variables = loop.train(done, state)
    hosts.leave()
    if not hosts.leads():
        return
    description = record["spec"]
    if config.keep_best:
        variables, description = read_weights(run.best)
        best = description["validation"]
        log.info(f"Keeping step {best['step']}, whose validation S is {best['s_measure']:.4f}.")
    write_weights(run.weights, variables, description, training_data_of_run(run))


def _announce(loop: Loop, resumed_at: int | None) -> None:
    config, out = loop.plan.config, loop.run.folder
    stages = ", ".join(f"{span.stage.name} {span.stop - span.start}" for span in loop.spans)
    start = f"Starting {out}" if resumed_at is None else f"Resuming {out} from step {resumed_at}"
    log.info(f"{start}: {loop.plan.spec.model}, recipe {config.recipe}; steps: {stages}")
    if config.backbone == RANDOM and not config.init:
        log.warning("The backbones start from random weights, as you asked.")


def _has_weights(run: Run) -> bool:
    """Tells whether the final weights are whole. If not, the last checkpoint makes them again."""
    try:
        return run.weights.exists() and bool(read_weights(run.weights))
    except NewerFormatError:
        raise
    except InputError:
        log.warning(f"{run.weights} is damaged, and will be written again.")
        return False


def _score(run: Run, plan: Plan, surveys: Sequence[Survey]) -> None:
    from rgbd_jax.evaluation.predicted import score_predictors
    from rgbd_jax.report.grids import comparison_grid
    from rgbd_jax.report.results import as_json
    from rgbd_jax.report.tables import terminal_tables

    (name,) = name_paths([run.folder])
    predictor = Predictor(
        Trained(plan.spec, read_weights(run.weights)[0], run.weights, plan.model, plan.net)
    )
    comparisons = score_predictors({name: predictor}, surveys)
    log.info(terminal_tables(comparisons))
    write_json(run.results, as_json(comparisons))
    write_png(run.folder / "predictions.png", comparison_grid(comparisons))
    log.info(f"Scores and a picture: {run.results}, {run.folder / 'predictions.png'}")
