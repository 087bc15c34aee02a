"""Batch norm followed by ReLU, as one layer, which takes a fast path on a CPU."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from rgbd_jax.nets import fast

EPSILON = 1e-5
MOMENTUM = 0.9  # PyTorch's; Flax's is 0.99.


class NormReLU(nn.Module):
    """`nn.relu(nn.BatchNorm(...)(x))`, with the same variables."""

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"], *, train: bool) -> Float[Array, "b h w c"]:
        mean = self.variable("batch_stats", "mean", jnp.zeros, x.shape[-1:], jnp.float32)
        variance = self.variable("batch_stats", "var", jnp.ones, x.shape[-1:], jnp.float32)
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        if not train:
            return _apply(x, scale, bias, mean.value, variance.value, EPSILON)
        quick = fast.enabled() and fast.fits(x, scale, bias)
        y, moments = _fast(x, scale, bias) if quick else _plain(x, scale, bias, epsilon=EPSILON)
        if not self.is_initializing():
            mean.value, variance.value = _blend(mean.value, variance.value, moments)
        return y


@jax.jit
def _blend(mean: Array, variance: Array, moments: Array) -> tuple[Array, ...]:
    return tuple(
        MOMENTUM * old + (1 - MOMENTUM) * moments[i] for i, old in enumerate((mean, variance))
    )


def _apply(x: Array, scale: Array, bias: Array, mean: Array, var: Array, epsilon: float) -> Array:
    return nn.relu(((x - mean) * (scale * jax.lax.rsqrt(var + epsilon)) + bias).astype(x.dtype))


def _plain(x: Array, scale: Array, bias: Array, *, epsilon: float) -> list[Array]:
    wide = x.astype(jnp.promote_types(x.dtype, jnp.float32))
    mean = wide.mean((0, 1, 2))
    variance = jnp.maximum(jnp.square(wide).mean((0, 1, 2)) - jnp.square(mean), 0)
    moments = jax.lax.stop_gradient(jnp.stack([mean, variance]))
    return [_apply(x, scale, bias, mean, variance, epsilon), moments]


def _plain_gradient(
    x: Array, scale: Array, bias: Array, _: Array, cotangent: Array, *, epsilon: float
) -> list[Array]:
    pull = jax.vjp(lambda *inputs: _plain(*inputs, epsilon=epsilon)[0], x, scale, bias)[1]
    of_x, of_scale, of_bias = pull(cotangent)
    return [of_x, jnp.stack([of_bias, of_scale])]


_normalise = fast.primitive("normalise", _plain, several=True)
_gradient = fast.primitive("norm_gradient", _plain_gradient, several=True)


@jax.custom_vjp
def _fast(x: Array, scale: Array, bias: Array) -> Any:
    return _normalise.bind(x, scale, bias, epsilon=EPSILON)


def _forward(x: Array, scale: Array, bias: Array) -> Any:
    results = _normalise.bind(x, scale, bias, epsilon=EPSILON)
    return results, (x, scale, bias, results[1])


def _backward(kept: Any, cotangents: Any) -> tuple[Array, Array, Array]:
    of_x, sums = _gradient.bind(*kept, cotangents[0], epsilon=EPSILON)
    of_bias, of_scale = jnp.unstack(sums)
    return of_x, of_scale, of_bias


_fast.defvjp(_forward, _backward)
