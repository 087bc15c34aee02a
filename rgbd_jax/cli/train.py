"""`rgbd-jax train`."""

import functools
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


def command(
    *,
    data: list[str] | None = None,
    test: list[str] | None = None,
    out: Path | None = None,
    settings: SettingsOptions = DEFAULT_SETTINGS,
    checkpoint_every: int | None = None,
    database: list[str] | None = None,
    near: NearOption = None,
    untagged: UntaggedOption = None,
    coordinator: str | None = None,
    hosts: int | None = None,
    host: int | None = None,
) -> None:
    """Train a model, or resume its run.

    Without --data, this runs the paper's protocol if NJU2K, NLPR and DUT-RGBD are built, and
    otherwise a short demo on generated scenes.

    Args:
        data: Folders, zip archives or built datasets. Of one with splits, the training split is
            used and the test split is scored at the end.
        test: More sets to score at the end.
        out: The run's folder. Default: runs/MODEL, or runs/MODEL-demo.
        checkpoint_every: Steps between checkpoints. Default: every 3 minutes.
        database: The exemplars for Depth+, given as for --data. Default: the training data.
        coordinator: To train on several hosts: the first one's ADDRESS:PORT.
        hosts: Their number. Slurm and Open MPI supply it.
        host: Which of them this is, from 0. Slurm and Open MPI supply it.
    """
    if coordinator is None and (hosts, host) != (None, None):
        raise InputError("--hosts and --host need --coordinator. Add it, or leave them out.")
    runtime.lay_out_heap()

    training, testing, demo = open_data(data, test, untagged, settings)
    runtime.cache_compilation()
    from rgbd_jax.training.hosts import join
    from rgbd_jax.training.plan import with_defaults
    from rgbd_jax.training.runner import train

    if coordinator:
        join(coordinator, hosts, host)
    out = out or Path("runs", settings.model + "-demo" * demo)
    settings = with_defaults(settings, demo=demo)
    exemplars = None
    if database:
        from rgbd_jax.data.exemplars import find_exemplars

        exemplars = functools.partial(find_exemplars, database, near, untagged)
    train(
        settings,
        training,
        testing,
        out,
        near=near,
        checkpoint_every=checkpoint_every,
        exemplars=exemplars,
    )
