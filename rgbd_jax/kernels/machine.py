"""What Numba lacks for the kernels: SIMD vectors, loads from raw addresses, and atomic counters."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# Eight vectors of this width fit in the registers, with room for their operands.
LANES = 32 if "+avx512f" in _FEATURES else 8
VECTOR = 4 * LANES  # Bytes.

_OPTIONS: Any = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
compiled: Any = numba.njit(**_OPTIONS)
inlined: Any = numba.njit(**_OPTIONS, forceinline=True)

Vector: TypeAlias = Any  # LANES float32 values, with +, - and *. It exists in compiled code alone.

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS, _HALVES = (ir.VectorType(ir.IntType(bits), LANES) for bits in (32, 16))


class Maps(NamedTuple):
    """An array of shape (batch, height, width, channels), in float32 or bfloat16."""

    address: int
    batch: int
    height: int
    width: int
    channels: int
    itemsize: int


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _instruction(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turns a function of an LLVM builder and values into one that compiled code can call."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *values) or context.get_dummy_value()

        typers = {
            1: lambda context, a: (result(*arguments), generate),
            2: lambda context, a, b: (result(*arguments), generate),
            3: lambda context, a, b, c: (result(*arguments), generate),
        }
        typer = typers[len(arguments)]
        typer.__name__ = typer.__qualname__ = emit.__name__
        return intrinsic(typer)

    return decorate


def _words(value: int) -> Any:
    return ir.Constant(_WORDS, [value] * LANES)


@_instruction(_VECTOR, types.float32)
def splat(builder: Any, value: Any) -> Any:
    """Returns a number in every lane."""
    first = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _words(0))


@_instruction(_VECTOR, types.intp)
def load(builder: Any, address: Any) -> Any:
    """Reads float32 values."""
    return builder.load(builder.inttoptr(address, _FLOATS.as_pointer()), align=4)


@_instruction(types.void, types.intp, _VECTOR)
def store(builder: Any, address: Any, values: Any) -> None:
    """Writes float32 values."""
    builder.store(values, builder.inttoptr(address, _FLOATS.as_pointer()), align=4)


@_instruction(_VECTOR, types.intp)
def _load_bfloat16(builder: Any, address: Any) -> Any:
    """Reads bfloat16 values."""
    halves = builder.load(builder.inttoptr(address, _HALVES.as_pointer()), align=2)
    return builder.bitcast(builder.shl(builder.zext(halves, _WORDS), _words(16)), _FLOATS)


@_instruction(types.void, types.intp, _VECTOR)
def _store_bfloat16(builder: Any, address: Any, values: Any) -> None:
    """Writes the nearest bfloat16 values."""
    rounded = builder.add(builder.bitcast(values, _WORDS), _words(0x8000))
    halves = builder.trunc(builder.lshr(rounded, _words(16)), _HALVES)
    builder.store(halves, builder.inttoptr(address, _HALVES.as_pointer()), align=2)


@inlined
def load_as(address: int, itemsize: int) -> Vector:
    """Reads float32 or bfloat16 values."""
    return load(address) if itemsize == 4 else _load_bfloat16(address)


@inlined
def store_as(address: int, itemsize: int, values: Vector) -> None:
    """Writes float32 or bfloat16 values."""
    if itemsize == 4:
        store(address, values)
    else:
        _store_bfloat16(address, values)


@_instruction(_VECTOR, _VECTOR, _VECTOR)
def where_positive(builder: Any, tested: Any, values: Any) -> Any:
    """Returns the values where `tested` is above 0, and 0 elsewhere."""
    zeros = _FLOATS([0] * LANES)
    return builder.select(builder.fcmp_ordered(">", tested, zeros), values, zeros)


@_instruction(_VECTOR, _VECTOR)
def inverse_root(builder: Any, values: Any) -> Any:
    """Returns 1 / sqrt(values)."""
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
    return builder.fdiv(_FLOATS([1] * LANES), builder.call(root, [values]))


@_instruction(_VECTOR, _VECTOR)
def rectify(builder: Any, values: Any) -> Any:
    """ReLU. NaN stays NaN."""
    zeros = _FLOATS([0] * LANES)
    return builder.select(builder.fcmp_ordered("<", values, zeros), zeros, values)


@_instruction(types.float32, types.intp)
def read_float(builder: Any, address: Any) -> Any:
    """Reads one float32."""
    return builder.load(builder.inttoptr(address, ir.FloatType().as_pointer()))


@_instruction(types.int64, types.intp)
def read_word(builder: Any, address: Any) -> Any:
    """Reads one int64, or an address."""
    return builder.load(builder.inttoptr(address, ir.IntType(64).as_pointer()))


@_instruction(types.int32, types.intp)
def read_int(builder: Any, address: Any) -> Any:
    """Reads one int32."""
    return builder.load(builder.inttoptr(address, ir.IntType(32).as_pointer()))


@_instruction(types.void, types.intp, types.int32)
def write_int(builder: Any, address: Any, value: Any) -> None:
    """Writes one int32."""
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()))


@_instruction(types.int64, types.intp, types.int64)
def fetch_add(builder: Any, address: Any, value: Any) -> Any:
    """Adds to a counter that threads share, and returns what it held before."""
    return builder.atomic_rmw(
        "add", builder.inttoptr(address, value.type.as_pointer()), value, "seq_cst"
    )


@_instruction(types.boolean, types.intp, types.int64, types.int64)
def swap_if(builder: Any, address: Any, expected: Any, value: Any) -> Any:
    """Replaces a word that threads share if it is as expected, and tells whether it was."""
    pointer = builder.inttoptr(address, value.type.as_pointer())
    return builder.extract_value(builder.cmpxchg(pointer, expected, value, "seq_cst"), 1)


@_instruction(types.void, types.intp)
def prefetch(builder: Any, address: Any) -> None:
    """Starts to bring a cache line in. Any address is safe."""
    arguments = [builder.inttoptr(address, cgutils.voidptr_t), *map(ir.IntType(32), (0, 3, 1))]
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments
    )


def _arithmetic(function: Any, name: str) -> None:
    @_instruction(_VECTOR, _VECTOR, _VECTOR)
    def apply(builder: Any, first: Any, second: Any) -> Any:
        return getattr(builder, name)(first, second, flags=("contract",))

    @overload(function)
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba compares it with the lambdas.
        if b != _VECTOR:
            return None
        return (lambda a, b: apply(a, b)) if a == _VECTOR else (lambda a, b: apply(splat(a), b))


for _function, _name in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _arithmetic(_function, _name)
