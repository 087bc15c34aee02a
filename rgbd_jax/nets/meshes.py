"""What the nets need on a mesh with explicit axes, where an array's type says how it is split."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
from jax.sharding import AxisType

Function = TypeVar("Function", bound=Callable[..., Any])


def split_by_hand(*arrays: Any) -> bool:
    """Tells whether the caller decides how arrays are split: explicitly, or in `jax.shard_map`."""
    meshes = [jax.sharding.get_abstract_mesh(), *(jax.typeof(x).sharding.mesh for x in arrays)]
    return any(kind != AxisType.Auto for mesh in meshes for kind in mesh.axis_types)


def keeping_batch(function: Function) -> Function:
    """Lets a function reshape and index freely on an explicit mesh, where JAX refuses to guess.

    The first argument and all results start with the batch, and are split alike along it. XLA
    chooses how to split whatever lies between.
    """

    @functools.wraps(function)
    def wrapper(*arguments: Any) -> Any:
        sharding = jax.typeof(arguments[0]).sharding
        if AxisType.Explicit not in sharding.mesh.axis_types:
            return function(*arguments)

        def run(arrays: dict[int, Any]) -> Any:
            return function(*(arrays.get(place, each) for place, each in enumerate(arguments)))

        arrays = {place: each for place, each in enumerate(arguments) if hasattr(each, "shape")}
        with jax.sharding.use_abstract_mesh(sharding.mesh):
            return jax.sharding.auto_axes(run, out_sharding=jax.P(sharding.spec[0]))(arrays)

    return cast(Function, wrapper)
