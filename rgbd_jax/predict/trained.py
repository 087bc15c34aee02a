"""Reading a run or a weights file, and finding the model that it is of."""

import dataclasses
import logging
from pathlib import Path

import flax.linen as nn
import jax

from rgbd_jax._util.runs import Run, runs_in
from rgbd_jax.errors import InputError
from rgbd_jax.models.base import Model
from rgbd_jax.models.importing import describe_failure
from rgbd_jax.models.registry import ModelLike, restore
from rgbd_jax.models.spec import Spec
from rgbd_jax.weights.files import Variables, read_description, read_weights, weights_path

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Trained:
    """Weights together with their model.

    Attributes:
        path: The weights file, even if a run has not written it yet. Its exemplars lie beside it.
        named: The model as the user named it, if they did.
    """

    spec: Spec
    variables: Variables
    path: Path
    model: Model
    net: nn.Module
    named: ModelLike | None = None


def stored_spec(weights: str | Path | None) -> Spec:
    """Returns the description of a run's weights or of a file's, without reading any of them."""
    path = weights_path(weights)
    if weights is None or path.exists() or not Path(weights).expanduser().is_dir():
        return Spec.from_stored(read_description(path), path)
    run = Run(path.parent)
    if not run.record.exists():
        inner = " or ".join(map(str, runs_in(run.folder)))
        raise InputError(
            f"{run.folder} is not a run. Give {inner or 'the folder that training had as --out'}."
        )
    return Spec.from_stored(run.read()["spec"], run.record)


def read_trained(
    weights: str | Path | None, model: ModelLike | None = None, size: int | None = None
) -> Trained:
    """Reads weights as `load` does, for inputs of another `size` if one is given."""
    spec, path = stored_spec(weights), weights_path(weights).absolute()
    found, net = restore(spec, model, weights or "The shipped file")
    variables = (
        read_weights(path)[0] if path.exists() else _newest(Run(path.parent), spec, found, net)
    )
    if size is not None:
        found.check_size(size)
        if not spec.suits(size):
            raise InputError(
                f"These weights are for {spec.size} px and would fail at {size}. Keep --size "
                "within a factor of 2, or train at that size."
            )
        spec = dataclasses.replace(spec, size=size)
    trained = Trained(spec, variables, path, found, net, model)
    if model is not None or size is not None or found.simplify is dict:
        _check_fit(trained)
    return trained


def _check_fit(trained: Trained) -> None:
    """Raises InputError unless the net has exactly the stored variables."""
    spec = trained.spec
    remedy = "Give --model and --size as it was trained."
    subject = f"{trained.path} does not fit {type(trained.net).__name__} at {spec.size} px"
    try:
        wanted = _shapes_by_name(trained.model.shapes(spec, trained.net)[1])
    except Exception as error:  # A user's net can raise anything.
        raise InputError(f"{subject}: {describe_failure(error)}. {remedy}") from error
    stored = _shapes_by_name(trained.variables)
    for name in sorted(wanted.keys() | stored.keys()):
        if wanted.get(name) != stored.get(name):
            raise InputError(
                f"{subject}: {name} is {stored.get(name, 'missing')} in the file and "
                f"{wanted.get(name, 'missing')} in the net. {remedy}"
            )


def _shapes_by_name(variables: Variables) -> dict[str, tuple[int, ...]]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): leaf.shape
        for path, leaf in jax.tree.leaves_with_path(variables)
    }


def _newest(run: Run, spec: Spec, model: Model, net: nn.Module) -> Variables:
    """Returns the variables of an unfinished run's newest checkpoint."""
    from rgbd_jax.weights.checkpoints import Checkpoints

    shapes, last_stage = model.shapes(spec, net)[1], run.read()["last_stage_after"]
    if not (found := Checkpoints(run.checkpoints).restore(lambda _: {"variables": shapes})):
        raise InputError(f"{run.folder} has no checkpoint yet. Let its training run for longer.")
    if found[0] <= last_stage:
        raise InputError(
            f"{run.folder} is at step {found[0]}, and part of its net stays untrained until step "
            f"{last_stage}. Let its training run for longer."
        )
    log.warning(f"{run.folder} has not finished: using its checkpoint of step {found[0]}.")
    return found[1]["variables"]
