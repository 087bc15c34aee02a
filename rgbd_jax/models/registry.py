"""Finding a model: by name, in a user's file, or for some weights."""

import dataclasses
import importlib.metadata
import inspect
import logging
from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from rgbd_jax.errors import InputError
from rgbd_jax.models import bpgnet, lite, twophase
from rgbd_jax.models.base import Model
from rgbd_jax.models.depth_plus import DepthPlus
from rgbd_jax.models.fields import as_stored, build, changed_fields, split_fields, values_of
from rgbd_jax.models.importing import describe_failure, import_named, with_absolute_path
from rgbd_jax.models.plain import plain_model
from rgbd_jax.models.spec import Spec

log = logging.getLogger(__name__)

ENTRY_POINTS = "rgbd_jax.models"
_BUILT_IN = {
    "bpgnet": bpgnet.BPGNET,
    "rgdnet": bpgnet.RGDNET,
    "dgrnet": bpgnet.DGRNET,
    "bpgnet-lite": lite.LITE,
    "idsf": twophase.FIRST_PHASE,
    "twophase": twophase.TWOPHASE,
}
MODELS = dict(_BUILT_IN)

ModelLike = str | Model | nn.Module | type[nn.Module]


@dataclasses.dataclass(frozen=True)
class Choice:
    """A model as it was asked for.

    Attributes:
        name: Its name in runs and weights files.
        fields: The values of the module's fields, if an instance of it was given.
        external: Whether its name alone does not find it again.
        address: What finds it again as `--model`, as far as that is known.
    """

    name: str
    model: Model
    fields: Mapping[str, Any]
    external: bool
    address: str


def choose(given: ModelLike) -> Choice:
    """Returns the model that a name, `FILE.py:NAME`, an import path or an object stands for."""
    if not isinstance(given, str):
        return _choice_of(given)
    if ":" in given:
        choice = _choice_of(import_named(given), given)
        return dataclasses.replace(choice, address=with_absolute_path(given))
    if given.endswith(".py"):
        raise InputError(f"--model {given} lacks the module's name. Write {given}:NAME.")
    return _registered(given)


def get_model(name: str) -> Model:
    """Returns a model that is built in or installed, or raises InputError with the choices."""
    return _registered(name).model


def _registered(name: str) -> Choice:
    if name in MODELS:
        found = MODELS[name]
    elif name in (installed := importlib.metadata.entry_points(group=ENTRY_POINTS)).names:
        try:
            found = installed[name].load()
        except Exception as error:  # Another package's code can raise anything.
            raise InputError(f"{name} cannot be imported: {describe_failure(error)}") from error
    else:
        raise InputError(
            f"There is no model '{name}'. Choose from {', '.join([*MODELS, *installed.names])}, or "
            "give --model as FILE.py:NAME or package.module:NAME."
        )
    return dataclasses.replace(_choice_of(found, name), name=name, external=False, address=name)


def _choice_of(found: Any, origin: str = "--model") -> Choice:
    """A net that is one of ours, or derives from one, keeps that one's recipes."""
    if isinstance(found, Model):
        name = next((name for name, model in MODELS.items() if model is found), None)
        return Choice(name or found.net.__name__, found, {}, not name, name or found.net.__name__)
    kind = found if isinstance(found, type) else type(found)
    if not issubclass(kind, nn.Module):
        raise InputError(
            f"{origin} is a {type(found).__name__}. Give a flax.linen.Module, its class, or a "
            "rgbd_jax.models.base.Model."
        )
    fields = {} if found is kind else values_of(found)
    has_code = found is not kind and bool(split_fields(found)[1])
    name, model = next(
        ((name, model) for name, model in _BUILT_IN.items() if issubclass(kind, model.net)),
        ("", plain_model(kind)),
    )
    if name and kind is model.net and not has_code:
        return Choice(name, model, fields, False, name)
    model = dataclasses.replace(model, net=kind, simplify=dict)  # It folds our layers alone.
    return Choice(kind.__name__, model, fields, True, kind.__name__ if has_code else _address(kind))


def _address(kind: type) -> str:
    module = inspect.getmodule(kind)
    file = getattr(module, "__file__", None)
    if not file or getattr(module, kind.__name__, None) is not kind:
        return kind.__name__
    return f"{kind.__module__ if '.' in kind.__module__ else file}:{kind.__name__}"


def with_depth_plus(model: Model) -> Model:
    """Returns a model whose depth is Depth+."""
    if isinstance(model.depth, DepthPlus):
        raise InputError("--depth-plus does not apply to a model that is built on Depth+.")
    return dataclasses.replace(model, depth=DepthPlus())


def restore(spec: Spec, given: ModelLike | None, origin: object) -> tuple[Model, nn.Module]:
    """Returns the model and the net of some weights. Their own description imports nothing.

    Args:
        spec: The description of the weights.
        given: The model, named again. Weights of an external model need it.
        origin: Names the weights in messages.
    """
    installed = spec.model in MODELS or importlib.metadata.entry_points(
        group=ENTRY_POINTS, name=spec.model
    )
    if given is None and (spec.external or not installed):
        raise InputError(
            f"{origin} holds weights of {spec.model}, which is neither built in nor installed, and "
            f"a weights file never imports code. Name the model again with --model, for instance "
            f"as FILE.py:{spec.model}."
        )
    choice = _registered(spec.model) if given is None else choose(given)
    if choice.name != spec.model and (spec.external or not choice.external):
        raise InputError(f"{origin} holds weights of {spec.model}, not of {choice.name}.")
    stored = as_stored(spec.options)
    try:
        net = build(choice.model.net, {**choice.fields, **stored})
    except TypeError as error:
        raise InputError(
            f"{origin} holds weights of {spec.model} with the fields {stored}, which {choice.name} "
            f"does not take ({error}). Give --model as it was trained."
        ) from error
    if (code := split_fields(net)[1]) != spec.code_fields:
        raise InputError(
            f"{origin} was trained with code in the fields {spec.code_fields}, and this "
            f"{choice.name} has {code}. Give --model the instance that was trained."
        )
    asked = changed_fields(build(choice.model.net, choice.fields)) if choice.fields else {}
    if differing := {k: stored[k] for k, value in asked.items() if stored.get(k, value) != value}:
        log.warning(f"{origin} restores the fields that it was trained with: {differing}.")
    return (with_depth_plus(choice.model) if spec.depth_plus else choice.model), net
