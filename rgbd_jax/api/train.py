"""`rgbd_jax.train`."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn

from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import read_json
from rgbd_jax.api.arguments import PathLike, as_path
from rgbd_jax.errors import InputError
from rgbd_jax.models.fields import changed_fields
from rgbd_jax.models.importing import check_not_importing
from rgbd_jax.models.pretraining import RANDOM
from rgbd_jax.models.registry import ModelLike
from rgbd_jax.report.results import FORMAT_VERSION
from rgbd_jax.training.config import TrainingConfig, merge_options, read_config
from rgbd_jax.training.hosts import join
from rgbd_jax.training.jobs import open_job
from rgbd_jax.training.plan import config_of
from rgbd_jax.training.runner import run_job

log = logging.getLogger(__name__)


def train(
    model: ModelLike | None = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    seeds: Sequence[int] | None = None,
    coordinator: str | None = None,
    hosts: int | None = None,
    host: int | None = None,
    **options: Any,
) -> Path:
    """Trains a model, or resumes its run, and scores it on any test split.

    Args:
        model: A Linen module or its class, a `Model`, a name such as `bpgnet`, `FILE.py:NAME` or
            `package.module:NAME`. A module is called as `(rgb, depth, train=...)`, and returns
            logits of shape (batch, height, width, 1).
        out: The run's folder. The default is `runs/MODEL`, or `runs/MODEL-demo` without `data`.
        config: A TOML file of options, such as the `config.toml` of an earlier run. The other
            arguments win over it.
        seeds: Train once with each of these seeds, in `out/seed-N`.
        coordinator: To train on several hosts, the first one's `ADDRESS:PORT`.
        hosts: Their number. Slurm and Open MPI supply it.
        host: Which of them this is, from 0. Slurm and Open MPI supply it.
        **options: The attributes of `TrainingConfig`, such as `data`, `size` and `steps`. Any
            other name sets a field of the model.

    Returns:
        The run's folder, which `rgbd_jax.load` takes. With `seeds`, the folder that holds the runs.
    """
    check_not_importing()
    stored = read_config(as_path(config)) if config else {}
    stored_out, stored_seeds = stored.pop("out", None), stored.pop("seeds", None)
    out, seeds = out or stored_out, seeds or (stored_seeds if options.get("seed") is None else None)
    if coordinator is None and (hosts, host) != (None, None):
        raise InputError("--hosts and --host need --coordinator. Add it, or leave them out.")
    if seeds and (coordinator or options.get("seed") is not None):
        raise InputError("--seeds goes with neither --seed nor --coordinator. Leave one out.")
    if isinstance(seeds, int | str):
        raise InputError(f"--seeds takes a list, such as [0, 1, 2]; got {seeds!r}.")
    if isinstance(model, str):
        model, options = None, options | {"model": model}
    of_instance = changed_fields(model) if isinstance(model, nn.Module) else {}
    base = lay_over(stored, {"fields": of_instance}, options)
    configs = {seed: config_of(merge_options(vars(base), {"seed": seed})) for seed in seeds or ()}
    if coordinator:
        join(coordinator, hosts, host)
    for seed, each in (configs or {0: base}).items():
        job = open_job(each, model)
        folder = as_path(out or Path("runs", job.plan.spec.model + "-demo" * job.is_demo))
        if seeds and Run(folder).record.exists():
            raise InputError(f"{folder} is a single run. Choose another --out for --seeds.")
        run_job(job, folder / f"seed-{seed}" if seeds else folder)
    if len(configs) > 1:
        _summarise([Run(folder / f"seed-{seed}") for seed in configs])
    return folder


def lay_over(*layers: Mapping[str, Any]) -> TrainingConfig:
    """Returns the config of some options, of which the later win. The last are the user's own."""
    merged, options = merge_options(*layers), layers[-1]
    # A backbone is both weights and a field. A new one of either replaces the file's other.
    new_weights, new_field = options.get("backbone"), "backbone" in (options.get("fields") or {})
    if new_weights not in (None, RANDOM) and not new_field:
        merged["fields"].pop("backbone", None)
    if new_field and not new_weights and merged.get("backbone") != RANDOM:
        merged.pop("backbone", None)
    return config_of(merged)


def _summarise(runs: Sequence[Run]) -> None:
    by_set: dict[str, list[dict[str, Any]]] = {}
    for run in (run for run in runs if run.results.exists()):
        for result in read_json(run.results, FORMAT_VERSION, "results")["results"]:
            by_set.setdefault(result["set"], []).append(result)
    for name, results in by_set.items():
        if len(results) > 1:
            columns = {"S": "s_measure", "max F": "max_f", "MAE": "mae"}
            values = {title: [row[key] for row in results] for title, key in columns.items()}
            parts = (
                f"{title} {statistics.mean(each):.4f} ± {statistics.stdev(each):.4f}"
                for title, each in values.items()
            )
            log.info(f"{name}, mean and deviation over {len(results)} seeds: {', '.join(parts)}")
