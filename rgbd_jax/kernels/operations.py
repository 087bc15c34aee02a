"""The kernels as JAX functions, each of which plans its work and its scratch memory.

A plan depends on the shapes alone, so results do not depend on the number of cores.
"""

import functools
import math
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rgbd_jax._util.parallel import cores
from rgbd_jax.kernels import calls, convolving, normalising
from rgbd_jax.kernels.calls import result, setting
from rgbd_jax.kernels.convolving import SPARE
from rgbd_jax.kernels.machine import LANES
from rgbd_jax.kernels.winograd import ROWS, plane

_TARGET = "rgbd_jax_kernels"
_BY_TILES, _BY_FEATURES, _KERNEL_GRADIENT, _NORMALISE, _NORM_GRADIENT = range(5)
_REGISTERING = threading.Lock()
_WORK_PER_THREAD = 50e6  # Multiply-adds, below which starting a thread costs more than it saves.

Maps = Float[Array, "b h w c"]
Row = Float[Array, " c"]


def convolve(x: Maps, kernel: Float[Array, "3 3 c f"], bias: Row, *, relu: bool) -> Maps:
    """Returns the convolution plus the bias."""
    channels, features = kernel.shape[2:]
    total = _count_tiles(x)
    if total > features // 2:
        block = _block(total, 16 if channels * features <= 64 * 64 else 64)
        shared = 36 * plane(channels, LANES) * (features // LANES)
        private = SPARE + 36 * (plane(block, LANES) + plane(block, channels))
        settings = [shared, private, _BY_TILES, block, relu]
    else:
        block, depth = _block(total, 64), math.gcd(channels, 64)
        blocks = math.ceil(total / block)
        shared = 36 * plane(block, depth) * blocks * (channels // depth)
        private = SPARE + 36 * (plane(depth, LANES) + blocks * plane(block, LANES))
        settings = [shared, private, _BY_FEATURES, block, relu, depth]
    y = jax.ShapeDtypeStruct((*x.shape[:3], features), x.dtype)
    return _call(settings, [x, kernel, bias], [y], x.size * 9 * features)[0]


def kernel_gradient(x: Maps, cotangent: Maps) -> Float[Array, "3 3 c f"]:
    """Returns the gradient of a convolution's kernel."""
    channels, features = x.shape[3], cotangent.shape[3]
    rows, columns = math.gcd(channels, 128), math.gcd(features, 128)
    total = _count_tiles(x)
    block = _block(total, 32 if rows * columns <= 64 * 64 else 64)
    pieces = channels // rows * (features // columns)
    shares = max(min(16 // pieces, total // (6 * block)), 1)
    private = SPARE + 36 * (plane(block, rows) + plane(block, columns))
    private += 36 * plane(rows, LANES) * (columns // LANES)
    parts = jax.ShapeDtypeStruct((shares, 9, channels, features), jnp.float32)
    settings = [0, private, _KERNEL_GRADIENT, block, rows, columns]
    (summed,) = _call(settings, [x, cotangent], [parts], x.size * 9 * features)
    return summed.sum(0).reshape(3, 3, channels, features)


def normalise(x: Maps, scale: Row, bias: Row, *, epsilon: float) -> Sequence[Array]:
    """Returns ReLU of batch norm, and the batch's mean stacked on its variance."""
    return _two_passes(_NORMALISE, [x, scale, bias, np.float32(epsilon)])


def norm_gradient(
    x: Maps, scale: Row, bias: Row, moments: Float[Array, "2 c"], cotangent: Maps, *, epsilon: float
) -> Sequence[Array]:
    """Returns the gradient of `x`, and that of the bias stacked on that of the scale."""
    return _two_passes(_NORM_GRADIENT, [x, scale, bias, np.float32(epsilon), moments, cotangent])


def _two_passes(kind: int, operands: list[Any]) -> Sequence[Array]:
    x = operands[0]
    channels, pixels = x.shape[3], max(2**15 // x.shape[3], 1)  # A chunk stays in the cache.
    chunks = math.ceil(x.size / channels / pixels)
    outputs = [jax.ShapeDtypeStruct(x.shape, x.dtype), jax.ShapeDtypeStruct((2, channels), "f")]
    settings = [8 * channels * chunks, 8 * channels, kind, chunks, pixels]
    return _call(settings, operands, outputs, 100 * x.size)


def _count_tiles(x: Maps) -> int:
    return len(x) * math.ceil(x.shape[1] / 4) * math.ceil(x.shape[2] / 4)


def _block(total: int, most: int) -> int:
    """Returns the tiles per block that waste the fewest rows."""
    return ROWS * math.ceil(total / math.ceil(total / most) / ROWS)


def _call(settings: list[int], operands: list[Any], outputs: list[Any], work: int) -> list[Array]:
    """`settings` starts with the bytes that workers share, the bytes of each, and the kind."""
    with _REGISTERING:
        _register()
    workers = max(min(cores(), int(work / _WORK_PER_THREAD)), 1)
    scratch = jax.ShapeDtypeStruct(((settings[0] + workers * settings[1]) // 4,), jnp.float32)
    call = jax.ffi.ffi_call(_TARGET, [scratch, *outputs])
    return list(call(np.array([workers, *settings], np.int32), *operands)[1:])


@functools.cache
def _register() -> Any:
    """Compiles the kernels, or loads them from Numba's cache, and tells XLA of them."""
    # Numba keys its cache on a function's own file and its closure, not on what it calls.
    sources = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))

    def work(job: int) -> int:
        shared, kind = result(job, 0).address, setting(job, 3)
        private = shared + setting(job, 1) + setting(job, 2) * calls.worker_number(job)
        if kind == _BY_TILES:
            convolving.by_tiles(job, shared, private)
        elif kind == _BY_FEATURES:
            convolving.by_features(job, shared, private)
        elif kind == _KERNEL_GRADIENT:
            convolving.gradient(job, private)
        elif kind == _NORMALISE:
            normalising.forward(job, shared, private)
        else:
            normalising.backward(job, shared, private)
        return sources

    return calls.register(_TARGET, work)
