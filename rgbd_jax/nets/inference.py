"""Turning trained variables into ones that predict the same with less work."""

from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from rgbd_jax._util.devices import prefers_bfloat16
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.nets.layers import ConvBlock
from rgbd_jax.nets.normalisation import EPSILON

_LARGE = 2**17  # Values in a dense layer's kernel.
_Path = tuple[str, ...]


def for_inference(
    variables: Mapping[str, Any], forward: Callable[[Any], Any] | None = None
) -> dict[str, Any]:
    """Folds each `ConvBlock`'s batch norm into its convolution, and narrows large dense layers.

    Side outputs need no step of their own: `jax.jit` drops those that a function does not return.

    Args:
        variables: A net's trained variables.
        forward: A function that applies the net to such variables. It is only traced, to see which
            modules are `ConvBlock`. Without it, a module is taken for one if it holds nothing but a
            convolution with a bias named `conv` and a batch norm named `norm`.

    Returns:
        Variables for `train=False` alone. Other norms and other collections are kept as they are.
    """
    flat = traverse_util.flatten_dict(dict(variables), keep_empty_nodes=True)
    blocks = _lookalikes(variables["params"], variables.get("batch_stats", {}))
    if forward is not None:
        blocks &= _traced_blocks(forward, variables)
    for path in blocks:
        _fold(flat, path)
    folded = traverse_util.unflatten_dict(flat)
    return folded | {"params": narrow_dense(folded["params"])}


def narrow_dense(params: dict[str, Any]) -> dict[str, Any]:
    """Casts the kernels of large `layers.Dense` to bfloat16, on a device where that is faster."""

    def narrow(value: Any) -> Any:
        return value.astype(jnp.bfloat16) if value.ndim == 2 and value.size >= _LARGE else value

    return jax.tree.map(narrow, params) if fast_paths.value and prefers_bfloat16() else params


def _lookalikes(params: Mapping[str, Any], stats: Mapping[str, Any]) -> set[_Path]:
    """Returns the paths of the modules whose variables are laid out like a `ConvBlock`'s."""
    layout = {name: set(child) for name, child in params.items() if isinstance(child, Mapping)}
    if layout == {"conv": {"kernel", "bias"}, "norm": {"scale", "bias"}}:
        return {()} if len(params) == 2 and "norm" in stats else set()
    return {
        (name, *path)
        for name in layout.keys() & stats.keys()
        for path in _lookalikes(params[name], stats[name])
    }


def _traced_blocks(forward: Callable[[Any], Any], variables: Mapping[str, Any]) -> set[_Path]:
    paths = set()

    def note(call: Callable[..., Any], arguments: Any, options: Any, context: Any) -> Any:
        if isinstance(context.module, ConvBlock):
            paths.add(context.module.path)
        return call(*arguments, **options)

    with nn.intercept_methods(note):
        jax.eval_shape(lambda given: forward(given), variables)  # A new function is never cached.
    return paths


def _fold(flat: dict[_Path, Any], path: _Path) -> None:
    """Moves one block's norm into its convolution, within flattened variables."""

    def take(collection: str, layer: str, *names: str) -> list[np.ndarray]:
        return [np.asarray(flat.pop((collection, *path, layer, name))) for name in names]

    kernel, bias = take("params", "conv", "kernel", "bias")
    scale, shift = take("params", "norm", "scale", "bias")
    mean, variance = take("batch_stats", "norm", "mean", "var")
    scale = scale / np.sqrt(variance + EPSILON)
    flat["params", *path, "conv", "kernel"] = kernel * scale
    flat["params", *path, "conv", "bias"] = (bias - mean) * scale + shift
