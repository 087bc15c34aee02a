"""`rgbd-jax ablate`."""

import logging
from pathlib import Path

from rgbd_jax import runtime
from rgbd_jax.cli.options import (
    DEFAULT_SETTINGS,
    NearOption,
    SettingsOptions,
    UntaggedOption,
    open_data,
)
from rgbd_jax.errors import InputError
from rgbd_jax.training.ablation import folder_name, row_settings

log = logging.getLogger(__name__)


def command(
    *,
    data: list[str] | None = None,
    test: list[str] | None = None,
    out: Path = Path("runs/ablation"),
    rows: list[str] | None = None,
    settings: SettingsOptions = DEFAULT_SETTINGS,
    near: NearOption = None,
    untagged: UntaggedOption = None,
) -> None:
    """Train the rows of a paper's ablation one after another, and tabulate them.

    They are BPGNet's Table II, or with --model twophase the 2020 paper's Fig. 10 and Tables I and
    II. The same command resumes, and skips the rows that have finished.

    Args:
        data: As for `train`.
        test: More sets to score.
        out: The folder for a run per row, and for the report.
        rows: Some rows only, such as b-r b-gca-r b-gca-afe-cfe-d bi-a bi-fpm.
    """
    runtime.lay_out_heap()
    from rgbd_jax.data.audit.surveys import check
    from rgbd_jax.data.discovery.names import with_distinct_names

    training, testing, demo = open_data(data, test, untagged, settings)
    planned = row_settings(settings, rows)
    if not testing:
        raise InputError("There is no test split to compare the rows on. Give one with --test.")
    runtime.cache_compilation()
    from rgbd_jax._util.runs import runs_in
    from rgbd_jax.evaluation.predicted import score_runs
    from rgbd_jax.report.bundle import write_report
    from rgbd_jax.report.results import Extras
    from rgbd_jax.report.tables import terminal_tables
    from rgbd_jax.report.targets import check_report_folder
    from rgbd_jax.training.plan import Plan, with_defaults
    from rgbd_jax.training.runner import train

    check_report_folder(out / "report")
    plan = Plan.of(next(iter(planned.values())))  # The rows all need the same of their data.
    surveys = check(
        with_distinct_names(testing),
        near,
        roles=plan.roles,
        needs_polarity=plan.spec.needs_polarity,
    )
    runs = {row: out / folder_name(row) for row in planned}
    for row, folder in runs.items():
        log.info(f"\nRow {row}")
        train(with_defaults(planned[row], demo=demo), training, [], folder, near=near)
    comparisons = score_runs(runs, surveys)
    extras = Extras(columns=("max_f", "max_e", "s_measure", "mae"))
    log.info(terminal_tables(comparisons, extras))
    write_report(comparisons, extras, out / "report")
    if others := [path.name for path in runs_in(out) if path not in runs.values()]:
        log.warning(f"The report leaves out {', '.join(others)}. Add them to --rows to have them.")
