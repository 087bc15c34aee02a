"""Finding the backbones in a net's variables, and filling them with pretrained weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from flax import traverse_util

from rgbd_jax.backbones.registry import ARCHITECTURES, architecture_of, repository
from rgbd_jax.errors import InputError
from rgbd_jax.weights.backbones import fitting_copy
from rgbd_jax.weights.files import Variables


def find(params: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
    """Finds the backbones in any net, from the structure of its parameters alone.

    Args:
        params: The net's `params` collection, of arrays or of `jax.ShapeDtypeStruct`.

    Returns:
        The key in `ARCHITECTURES` of each backbone, by its path in `params`.
    """
    return {path: architecture for path, (architecture, _) in _subtrees(params).items()}


def _subtrees(params: Mapping[str, Any]) -> dict[tuple[str, ...], tuple[str, Mapping[str, Any]]]:
    for architecture, kind in ARCHITECTURES.items():
        if kind.matches_params(params):
            return {(): (architecture, params)}
    return {
        (name, *path): found
        for name, child in params.items()
        if isinstance(child, Mapping)
        for path, found in _subtrees(child).items()
    }


def load(variables: Mapping[str, Any], source: str | Path | None = None) -> Variables:
    """Gives every backbone in a net its own copy of pretrained weights.

    Args:
        variables: What the net's `init` returned. Its leaves may be `jax.ShapeDtypeStruct`.
        source: A Hugging Face name, or a safetensors file or its folder. It fills the backbones of
            its own architecture. Any others get their default weights, as all do with None.

    Returns:
        The variables with each backbone's `params` and `batch_stats` replaced.

    Raises:
        InputError: If the source cannot be read, or fits no backbone in the net.
    """
    if "params" not in variables:
        raise InputError("variables has no collection 'params'. Pass all that `init` returned.")
    backbones = _subtrees(variables["params"])
    sources = _sources({architecture for architecture, _ in backbones.values()}, source)
    flat = traverse_util.flatten_dict(dict(variables), keep_empty_nodes=True)
    read: dict[Any, Variables] = {}  # Backbones of the same shapes share one reading of the file.
    for path, (architecture, params) in backbones.items():
        origin = sources[architecture]
        shapes = (architecture, *(leaf.shape for leaf in jax.tree.leaves(params)))
        if shapes not in read:
            read[shapes] = ARCHITECTURES[architecture].read(origin, params)
        for (collection, *inner), value in traverse_util.flatten_dict(read[shapes]).items():
            key = (collection, *path, *inner)
            flat[key] = fitting_copy(value, flat.get(key, value).shape, "/".join(inner), origin)
    return traverse_util.unflatten_dict(flat)


def _sources(architectures: set[str], source: str | Path | None) -> dict[str, str]:
    """Returns where each of a net's architectures gets its weights."""
    defaults = {architecture: repository(architecture) for architecture in architectures}
    if source is None:
        return defaults
    if (given := architecture_of(source)) not in architectures:
        held = " and ".join(sorted(architectures)) or "no backbone"
        raise InputError(
            f"{source} holds weights for {given}, but the net has {held}. Build the net on "
            f"{given}, for example with backbones.create({given!r}), or load weights that fit it."
        )
    return defaults if source == given else defaults | {given: str(source)}
