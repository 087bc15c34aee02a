import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest

from rgbd_jax.nets import BPGNet
from rgbd_jax.nets.convolution import convolve
from rgbd_jax.nets.counting import multiply_adds


def shaped(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.Dense(5), 2 * 8 * 8 * 6 * 5),
        (nn.Conv(4, (3, 3)), 2 * 8 * 8 * 4 * 9 * 6),
        (nn.Conv(4, (3, 3), padding="VALID", kernel_dilation=2), 2 * 4 * 4 * 4 * 9 * 6),
        (nn.Conv(4, (3, 3), strides=2), 2 * 4 * 4 * 4 * 9 * 6),
        (nn.Conv(9, (3, 3), feature_group_count=3), 2 * 8 * 8 * 9 * 9 * 2),
        (nn.ConvTranspose(5, (4, 4), strides=(2, 2)), 2 * 8 * 8 * 6 * 16 * 5),  # By input pixel.
        (nn.LayerNorm(), 0),
    ],
)
def test_a_layer_counts_as_by_hand(layer, expected):
    x = shaped(2, 8, 8, 6)
    assert (
        multiply_adds(layer.apply, jax.eval_shape(layer.init, jax.random.key(0), x), x) == expected
    )


def square(x):
    return x @ x


with_jvp, with_vjp = jax.custom_jvp(square), jax.custom_vjp(square)
with_jvp.defjvp(lambda xs, ts: (square(*xs), ts[0] @ xs[0] + xs[0] @ ts[0]))
with_vjp.defvjp(lambda x: (square(x), x), lambda x, g: (g @ x.T + x.T @ g,))


def both(x):
    return square(x), square(x + 1)


@pytest.mark.parametrize(
    ("function", "products"),
    [
        (jax.jit(lambda x: jax.jit(square)(square(x))), 2),
        (jax.checkpoint(square), 1),
        (with_jvp, 1),
        (with_vjp, 1),
        (lambda x: jax.vmap(square)(jnp.stack([x, x, x])), 3),
        (lambda x: jax.lax.scan(lambda c, _: (square(c), None), x, length=7)[0], 7),
        (lambda x: jax.lax.switch(x.argmax(), [square, lambda y: y @ y @ y, jnp.sin], x), 2),
        (both, 2),
        (lambda x: both(x)[0], 1),
        (lambda x: jax.jit(both)(x)[0], 1),
        (lambda x: jax.checkpoint(both)(x)[0], 1),
    ],
)
def test_inner_programs_count_as_often_as_they_are_needed(function, products):
    assert multiply_adds(function, jnp.ones((5, 5))) == products * 5**3


def test_a_fast_kernel_counts_even_if_it_was_traced_before():
    arguments, function = (shaped(1, 8, 8, 32), shaped(3, 3, 32, 64), shaped(64)), jax.jit(convolve)
    function.trace(*arguments)
    assert multiply_adds(function, *arguments) == 8 * 8 * 64 * 9 * 32


def test_bpgnet_takes_138_billion():
    net, inputs = BPGNet(), (shaped(1, 224, 224, 3), shaped(1, 224, 224, 1))
    variables = jax.eval_shape(lambda *x: net.init(jax.random.key(0), *x, train=False), *inputs)
    count = multiply_adds(lambda *x: net.apply(*x, train=False).logits, variables, *inputs)
    assert count == pytest.approx(138e9, rel=0.01)
