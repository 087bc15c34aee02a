"""Turning trained variables into ones that predict the same with less work."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rgbd_jax._util.devices import prefers_bfloat16
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.nets.normalisation import EPSILON

_LARGE = 2**17  # Values in a dense layer's kernel.


def for_inference(variables: dict[str, Any]) -> dict[str, Any]:
    """Folds each batch norm into its convolution, and narrows the large dense layers.

    The result is for `train=False` alone. Side outputs need no step of their own: `jax.jit` drops
    those that a function does not return.
    """
    return {"params": narrow_dense(_fold(variables["params"], variables.get("batch_stats", {})))}


def narrow_dense(params: dict[str, Any]) -> dict[str, Any]:
    """Casts the kernels of large `layers.Dense` to bfloat16, on a device where that is faster."""

    def narrow(value: Any) -> Any:
        return value.astype(jnp.bfloat16) if value.ndim == 2 and value.size >= _LARGE else value

    return jax.tree.map(narrow, params) if fast_paths.value and prefers_bfloat16() else params


def _fold(params: dict[str, Any], stats: dict[str, Any]) -> dict[str, Any]:
    if params.keys() != {"conv", "norm"}:
        return {k: _fold(v, stats[k]) if k in stats else v for k, v in params.items()}
    conv, norm, stats = (
        {name: np.asarray(value) for name, value in part.items()}
        for part in (params["conv"], params["norm"], stats["norm"])
    )
    scale = norm["scale"] / np.sqrt(stats["var"] + EPSILON)
    bias = (conv["bias"] - stats["mean"]) * scale + norm["bias"]
    return {"conv": {"kernel": conv["kernel"] * scale, "bias": bias}}
