"""The convolutions of all our layers, which take fast paths on a CPU."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad
from jaxtyping import Array, Float

from rgbd_jax.nets import fast
from rgbd_jax.nets.meshes import keeping_batch


def convolve(
    x: Float[Array, "b h w c"],
    kernel: Float[Array, "k k c f"],
    bias: Float[Array, " f"],
    *,
    dilation: int = 1,
    relu: bool = False,
) -> Float[Array, "b h w f"]:
    """Convolves at stride 1, keeping the height, the width and the precision of `x`."""
    usual = (*kernel.shape[:3], *bias.shape, dilation) == (3, 3, x.shape[-1], kernel.shape[3], 1)
    if usual and fast.enabled() and fast.fits(x, kernel, bias):
        return _convolve.bind(x, kernel, bias, relu=relu)
    return _plain(x, kernel, bias, dilation=dilation, relu=relu)


def convolve_gathered(
    x: Float[Array, "b h w c"],
    kernel: Float[Array, "k k c f"],
    bias: Float[Array, " f"],
    *,
    stride: int,
    dilation: int,
    relu: bool,
) -> Float[Array, "b h/stride w/stride f"]:
    """Convolves at any stride. Both ends are padded alike, as in PyTorch and unlike XLA's `SAME`.

    On a CPU it gathers each small window into a row and multiplies once. With the gradient, that
    is up to four times as fast as XLA at a stride, and as `convolve` on wide maps of a few cells.
    """
    if fast.enabled() and len(kernel) <= 3:
        windows = _windows(x, len(kernel), stride, dilation)
        return _plain(windows, kernel.reshape(1, 1, -1, kernel.shape[3]), bias, relu=relu)
    y = jax.lax.conv_general_dilated(
        x,
        kernel.astype(x.dtype),
        window_strides=(stride, stride),
        padding=[(len(kernel) // 2 * dilation,) * 2] * 2,
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    ) + bias.astype(x.dtype)
    return jax.nn.relu(y) if relu else y


@keeping_batch
def _windows(
    x: Float[Array, "b h w c"], size: int, stride: int, dilation: int
) -> Float[Array, "b h/stride w/stride size*size*c"]:
    margin, (height, width) = (size // 2 * dilation,) * 2, x.shape[1:3]
    padded = jnp.pad(x, ((0, 0), margin, margin, (0, 0)))
    offsets = range(0, size * dilation, dilation)
    rows = [jax.lax.slice_in_dim(padded, at, at + height, stride, 1) for at in offsets]
    return jnp.concatenate(
        [jax.lax.slice_in_dim(row, at, at + width, stride, 2) for row in rows for at in offsets], -1
    )


def _plain(x: Array, kernel: Array, bias: Array, *, dilation: int = 1, relu: bool = False) -> Array:
    y = _product(x, kernel, dilation) + bias.astype(x.dtype)
    return jax.nn.relu(y) if relu else y


def _product(x: Array, kernel: Array, dilation: int) -> Array:
    if kernel.shape[:2] == (
        1,
        1,
    ):  # On a CPU, this has a far quicker gradient than the convolution.
        rows = jax.lax.collapse(x, 0, 3) @ kernel[0, 0].astype(x.dtype)
        return rows.reshape(*x.shape[:3], kernel.shape[3])
    return jax.lax.conv_general_dilated(
        x,
        kernel.astype(x.dtype),
        window_strides=(1, 1),
        padding="SAME",
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def _plain_gradient(x: Array, cotangent: Array) -> Array:
    kernel = jax.ShapeDtypeStruct((3, 3, x.shape[3], cotangent.shape[3]), jnp.float32)
    return jax.linear_transpose(lambda k: _product(x, k, 1), kernel)(cotangent)[0]


_convolve = fast.primitive("convolve", _plain)
_kernel_gradient = fast.primitive("kernel_gradient", _plain_gradient)


def _linear(x: Array, kernel: Array) -> Array:
    return _convolve.bind(x, kernel, jnp.zeros(kernel.shape[3], jnp.float32), relu=False)


def _backward(cotangent: Array, kernel: Array) -> Array:
    return _linear(cotangent, jnp.flip(kernel, (0, 1)).swapaxes(2, 3))


def _convolve_jvp(primals: Any, tangents: Any, *, relu: bool) -> tuple[Array, Array]:
    (x, kernel, _), y = primals, _convolve.bind(*primals, relu=relu)
    effects = (
        lambda change: _linear(change, kernel),
        lambda change: _linear(x, change),
        lambda change: jnp.broadcast_to(change, y.shape).astype(y.dtype),
    )
    first, *rest = (
        effect(change)
        for effect, change in zip(effects, tangents, strict=True)
        if not isinstance(change, ad.Zero)
    )
    return y, jnp.where(y > 0, sum(rest, first), 0) if relu else sum(rest, first)


def _convolve_transpose(cotangent: Any, x: Any, kernel: Any, _: Any, *, relu: bool) -> list[Any]:
    cotangent = ad.instantiate_zeros(cotangent)
    if ad.is_undefined_primal(x):
        return [_backward(cotangent, kernel), None, None]
    return [None, _kernel_gradient.bind(x, cotangent), None]


ad.primitive_jvps[_convolve] = _convolve_jvp
ad.primitive_transposes[_convolve] = _convolve_transpose
