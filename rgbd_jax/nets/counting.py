"""Counting the multiply-adds of a function without running it."""

import math
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params
from jax.interpreters.partial_eval import dce_jaxpr

from rgbd_jax.nets.fast import fast_paths


def multiply_adds(function: Callable[..., Any], *arguments: Any) -> int:
    """Counts the multiply-adds of a function's convolutions and matrix products.

    The function is traced without the fast paths, whose kernels hide their work. What its results
    do not depend on is left out. A `scan` counts once for each step, a `cond` as its largest
    branch, and a `while_loop`, whose length is not known, as one pass.

    Args:
        function: A function that JAX can trace.
        *arguments: Its arguments, as trees of arrays or of `jax.ShapeDtypeStruct`.

    Returns:
        The number of multiply-adds, each of which is two floating-point operations. As is usual,
        products with a convolution's padding count, and those with the zeros that a transposed
        convolution puts between its inputs do not.
    """
    with fast_paths(False):
        return _in_program(jax.make_jaxpr(function)(*arguments).jaxpr)


def _in_program(program: Jaxpr) -> int:
    live, _ = dce_jaxpr(program, [True] * len(program.outvars))
    return sum(map(_in_equation, live.eqns))


def _in_equation(equation: JaxprEqn) -> int:
    name, options = equation.primitive.name, equation.params
    if name not in ("dot_general", "conv_general_dilated"):
        inner = [_in_program(program) for program in jaxprs_in_params(options)]
        if name == "cond":
            return max(inner)
        return sum(inner) * (options["length"] if name == "scan" else 1)

    variables: list[Any] = [*equation.invars, *equation.outvars]
    left, right, result = (variable.aval.shape for variable in variables)
    if name == "dot_general":
        (contracted, _), _ = options["dimension_numbers"]
        return math.prod(result) * math.prod(left[axis] for axis in contracted)
    # The kernel's axis of input channels already has the size of one group.
    _, *summed = options["dimension_numbers"].rhs_spec
    products = math.prod(result) * math.prod(right[axis] for axis in summed)
    return products // math.prod(options["lhs_dilation"])
