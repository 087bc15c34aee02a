"""`rgbd_jax.info`."""

import dataclasses
import functools
import logging
import statistics
import time
from pathlib import Path
from typing import Any

import jax

from rgbd_jax._util.devices import activation_precision
from rgbd_jax._util.guards import check_output
from rgbd_jax._util.storage import is_our_json, write_json
from rgbd_jax.api.arguments import PathLike, as_path
from rgbd_jax.errors import InputError
from rgbd_jax.models.pretraining import RANDOM
from rgbd_jax.models.registry import ModelLike
from rgbd_jax.nets.counting import multiply_adds
from rgbd_jax.predict.predictor import Predictor
from rgbd_jax.predict.trained import Trained, read_trained
from rgbd_jax.training.config import merge_options
from rgbd_jax.training.plan import Plan, config_of

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_REPEATS = 5


def info(
    model: ModelLike | None = None,
    *,
    weights: PathLike | None = None,
    size: int | None = None,
    backbone: PathLike | None = None,
    json: PathLike | None = None,
    fields: dict[str, Any] | None = None,
    **more_fields: Any,
) -> dict[str, Any]:
    """Counts a net's parameters and multiply-adds, and times it on one scene.

    Args:
        model: A model, as for `train`. The default is `bpgnet`, or that of the weights.
        weights: A run's folder, a weights file or `shipped`. Without them the net's are random.
        size: The side of its inputs.
        backbone: Chooses the backbone, as for `train`. With `weights`, a local copy of theirs.
        json: A file for the result. It replaces only an earlier one.
        fields: Values for the fields of the model.
        **more_fields: The same, given by name.

    Returns:
        `parameters`, with any frozen backbone; `multiply_adds` of the convolutions and matrix
        products that a prediction needs; and `seconds`, the median of five runs of the compiled
        net, without reading or resizing. `model`, `fields`, `size` and `device` say what was run.
    """
    fields = (fields or {}) | more_fields
    if weights and fields:
        raise InputError("--weights fix their model's fields. Leave out --set, or the weights.")
    target = check_output(as_path(json), "--json", "a result of info", _is_info) if json else None
    trained = _with_weights(weights, model, size, backbone) if weights else None
    trained = trained or _untrained(model, {"size": size, "backbone": backbone, "fields": fields})
    whole = trained.model.pretraining.complete(trained.spec, trained.variables)
    predictor, example = Predictor(trained), trained.model.blank_for_prediction(trained.spec)
    forward = functools.partial(predictor.forward, precision=activation_precision())
    batch = {name: part[None] for name, part in example.items()}
    result = {
        "format_version": FORMAT_VERSION,
        "model": trained.spec.model,
        "fields": trained.spec.options,
        "size": trained.spec.size,
        "device": jax.local_devices()[0].device_kind,
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(whole["params"])),
        "multiply_adds": multiply_adds(forward, predictor.variables, batch),
        "seconds": statistics.median(
            [_seconds(predictor, example) for _ in range(_REPEATS + 1)][1:]
        ),
    }
    log.info(
        "{model} at {size} px\n  parameters     {parameters:,}\n  multiply-adds  {giga:.4g} G\n"
        "  time           {seconds:.3g} s on {device}".format(
            **result, giga=result["multiply_adds"] / 1e9
        )
    )
    if target:
        write_json(target, result)
    return result


def _with_weights(
    weights: PathLike, model: ModelLike | None, size: int | None, backbone: PathLike | None
) -> Trained:
    trained = read_trained(as_path(weights), model, size)
    copy = as_path(backbone) if backbone else None
    return dataclasses.replace(trained, spec=trained.model.pretraining.relocate(trained.spec, copy))


def _untrained(model: ModelLike | None, options: dict[str, Any]) -> Trained:
    """Returns random weights, for which nothing is downloaded."""
    plan = Plan.of(config_of(merge_options(options)), model)
    spec = plan.model.pretraining.describe(plan.spec, RANDOM)
    return Trained(
        spec, plan.model.initial_variables(spec, 0, plan.net), Path(), plan.model, plan.net
    )


def _seconds(predictor: Predictor, example: Any) -> float:
    start = time.perf_counter()
    predictor.run([example])
    return time.perf_counter() - start


def _is_info(path: Path) -> bool:
    return is_our_json(path, FORMAT_VERSION, "multiply_adds")
