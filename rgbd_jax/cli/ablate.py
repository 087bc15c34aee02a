"""`rgbd-jax ablate`."""

from pathlib import Path

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax.cli.options import NO_FIELDS, NO_OPTIONS, ConfigOption, FieldOptions, TrainingOptions


def command(
    *,
    out: Path = Path("runs/ablation"),
    rows: list[str] | None = None,
    config: ConfigOption = None,
    options: TrainingOptions = NO_OPTIONS,
    fields: FieldOptions = NO_FIELDS,
) -> None:
    """Train the rows of a paper's ablation one after another, and tabulate them.

    They are BPGNet's Table II, or with --model twophase the 2020 paper's Fig. 10 and Tables I and
    II. The same command resumes, and skips the rows that have finished.

    Args:
        out: The folder for a run per row, and for the report.
        rows: Some rows only, such as b-r b-gca-r b-gca-afe-cfe-d bi-a bi-fpm.
    """
    runtime.lay_out_heap()
    runtime.cache_compilation()
    rgbd_jax.ablate(out=out, rows=rows, config=config, **vars(options) | {"fields": fields.given()})
