"""`rgbd_jax.ablate`."""

import logging
from collections.abc import Sequence
from typing import Any

from rgbd_jax._util.runs import runs_in
from rgbd_jax.api.arguments import PathLike, as_path
from rgbd_jax.api.train import lay_over
from rgbd_jax.data.audit.surveys import check
from rgbd_jax.data.discovery.names import with_distinct_names
from rgbd_jax.errors import InputError
from rgbd_jax.evaluation.predicted import score_predictors
from rgbd_jax.predict.predictor import load
from rgbd_jax.report.bundle import write_report
from rgbd_jax.report.results import Extras, as_json
from rgbd_jax.report.tables import terminal_tables
from rgbd_jax.report.targets import check_report_folder
from rgbd_jax.training.ablation import folder_name, row_configs
from rgbd_jax.training.config import read_config
from rgbd_jax.training.jobs import open_job
from rgbd_jax.training.plan import Plan
from rgbd_jax.training.runner import run_job

log = logging.getLogger(__name__)


def ablate(
    *,
    out: PathLike = "runs/ablation",
    rows: Sequence[str] | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Trains the rows of a paper's ablation one after another, and tabulates them.

    The same call resumes, and skips the rows that have finished.

    Args:
        out: The folder for a run per row, and for the report.
        rows: Some rows only, such as `b-r` and `bi-fpm`.
        config: A TOML file of options.
        **options: As for `train`. The rows are those of BPGNet's Table II, or with
            `model="twophase"` those of the 2020 paper's Fig. 10 and Tables I and II.

    Returns:
        The results, as `evaluate` returns them.
    """
    folder = as_path(out)
    configs = row_configs(lay_over(read_config(as_path(config)) if config else {}, options), rows)
    job = open_job(first := next(iter(configs.values())))
    plans = {row: Plan.of(each, demo=job.is_demo) for row, each in configs.items()}
    if not job.testing:
        raise InputError("There is no test split to compare the rows on. Give one with --test.")
    check_report_folder(folder / "report")
    surveys = check(  # The rows all need the same of their data.
        with_distinct_names(list(job.testing)),
        first.near,
        roles=job.plan.roles,
        needs_polarity=job.plan.spec.needs_polarity,
    )
    runs = {row: folder / folder_name(row) for row in plans}
    for row, plan in plans.items():
        log.info(f"\nRow {row}")
        run_job(job._replace(plan=plan, testing=[]), runs[row], scored_later=surveys)
    comparisons = score_predictors({row: load(run) for row, run in runs.items()}, surveys)
    extras = Extras(columns=("max_f", "max_e", "s_measure", "mae"))
    log.info(terminal_tables(comparisons, extras))
    write_report(comparisons, extras, folder / "report")
    if others := [path.name for path in runs_in(folder) if path not in runs.values()]:
        log.warning(
            f"The report leaves out {', '.join(others)}. Add them to the rows to have them."
        )
    return as_json(comparisons, extras)
