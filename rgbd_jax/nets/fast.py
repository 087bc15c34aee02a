"""Operations that run as `rgbd_jax.kernels` on one CPU device, and as plain JAX anywhere else."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from rgbd_jax.kernels.support import available
from rgbd_jax.nets.meshes import split_by_hand

# `with fast_paths(False):` gives programs of standard operations alone, as exporters need.
fast_paths = jax.make_user_context(default_value=os.environ.get("RGBD_JAX_PLAIN") != "1")

_CHANNEL_STEP = 32  # A multiple of the kernels' vector width on every processor.


def enabled() -> bool:
    """Tells whether the CPU's fast paths are to be taken."""
    return bool(fast_paths.value) and jax.default_backend() == "cpu"


def fits(x: Array, *parameters: Array) -> bool:
    """Tells whether the kernels take these maps with these parameters."""
    return (
        x.ndim == 4
        and x.size > 0
        and x.dtype in (jnp.float32, jnp.bfloat16)
        and all(parameter.dtype == jnp.float32 for parameter in parameters)
        and not any(array.shape[-1] % _CHANNEL_STEP for array in (x, *parameters))
        and not split_by_hand(x, *parameters)
    )


def primitive(name: str, plain: Callable[..., Any], *, several: bool = False) -> Primitive:
    """Returns a primitive that means `plain`, which has `several` results or one.

    It compiles to `rgbd_jax.kernels.operations.<name>` where it can. Its shapes, its `vmap` and,
    until the caller gives it others, its derivatives are those of `plain`.
    """
    made = Primitive(f"rgbd_jax_{name}")
    made.multiple_results = several

    def lower_for_cpu(context: Any, *operands: Any, **options: Any) -> Any:
        function = plain
        # XLA cannot split a foreign call among devices.
        devices = getattr(context.module_context.axis_context, "num_devices", None)
        if devices == 1 and available():
            from rgbd_jax.kernels import operations

            function = getattr(operations, name)
        return mlir.lower_fun(function, several)(context, *operands, **options)

    @functools.lru_cache(1024)
    def shapes(*operands: Any, **options: Any) -> Any:
        traced = jax.make_jaxpr(functools.partial(plain, **options))(*operands)
        return traced.out_avals if several else traced.out_avals[0]

    def batch(operands: Any, axes: Any, **options: Any) -> Any:
        results = jax.vmap(functools.partial(plain, **options), tuple(axes))(*operands)
        return results, jax.tree.map(lambda _: 0, results)

    def jvp(primals: Any, tangents: Any, **options: Any) -> Any:
        changes = tuple(map(ad.instantiate_zeros, tangents))
        return jax.jvp(functools.partial(plain, **options), tuple(primals), changes)

    @jax.disable_jit(False)
    @functools.partial(jax.jit, static_argnames=("relu", "epsilon"))
    def run(*operands: Any, **options: Any) -> Any:
        return made.bind(*operands, **options)

    made.def_impl(run)
    made.def_abstract_eval(shapes)
    mlir.register_lowering(made, mlir.lower_fun(plain, several))
    mlir.register_lowering(made, lower_for_cpu, platform="cpu")
    batching.primitive_batchers[made], ad.primitive_jvps[made] = batch, jvp
    return made
