"""`rgbd-jax train`."""

from pathlib import Path

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax.cli.options import NO_FIELDS, NO_OPTIONS, ConfigOption, FieldOptions, TrainingOptions


def command(
    *,
    options: TrainingOptions = NO_OPTIONS,
    fields: FieldOptions = NO_FIELDS,
    out: Path | None = None,
    config: ConfigOption = None,
    seeds: list[int] | None = None,
    coordinator: str | None = None,
    hosts: int | None = None,
    host: int | None = None,
) -> None:
    """Train a model, or resume its run.

    Without --data, this runs the paper's protocol if NJU2K, NLPR and DUT-RGBD are built, and
    otherwise a short demo on generated scenes.

    Args:
        out: The run's folder. The default is runs/MODEL, or runs/MODEL-demo.
        seeds: Train once with each of these seeds, in OUT/seed-N.
        coordinator: To train on several hosts, the first one's ADDRESS:PORT.
        hosts: Their number. Slurm and Open MPI supply it.
        host: Which of them this is, from 0. Slurm and Open MPI supply it.
    """
    runtime.lay_out_heap()
    runtime.cache_compilation()
    rgbd_jax.train(
        out=out,
        config=config,
        seeds=seeds,
        coordinator=coordinator,
        hosts=hosts,
        host=host,
        **vars(options) | {"fields": fields.given()},
    )
