"""The CPU's kernels against XLA's convolution and Flax's batch norm."""

import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rgbd_jax._util.parallel import thread_map
from rgbd_jax.nets import CFE, fast_paths, for_inference, layers
from rgbd_jax.nets.convolution import convolve
from rgbd_jax.nets.normalisation import NormReLU
from tests.support import python

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="these are the CPU's paths")
RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def assert_close(found, expected, tolerance=1e-4):
    for a, b in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        a, b = np.float32(a), np.float32(b)
        assert a.shape == b.shape
        assert np.abs(a - b).max() <= tolerance * np.abs(b).max() + 1e-6


def reference(x, kernel, bias):
    numbers = ("NHWC", "HWIO", "NHWC")
    return bias + jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=numbers)


def with_gradients(function, cotangent, *inputs):
    value, pull = jax.vjp(function, *inputs)
    return value, pull(cotangent.astype(value.dtype))


@pytest.mark.parametrize(
    "shape",
    [
        (1, 1, 1, 32, 32),
        (2, 13, 9, 32, 64),
        (3, 61, 47, 64, 32),  # Many tiles: the kernel is shared, and its gradient has shares.
        (2, 27, 23, 160, 192),  # Few tiles: they are shared, in several blocks.
        (1, 50, 83, 96, 128),
    ],
)
def test_convolution_and_its_gradients_match_xlas(shape):
    inputs = normal(*shape[:4]), normal(3, 3, *shape[3:]), normal(shape[4])
    cotangent = normal(*shape[:3], shape[4])
    compiled = jax.jit(lambda *a: with_gradients(convolve, *a)).lower(cotangent, *inputs)
    assert "convolution" not in compiled.as_text()
    assert_close(
        compiled.compile()(cotangent, *inputs), with_gradients(reference, cotangent, *inputs)
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 1e-2)])
def test_the_fused_relu_in_both_precisions(dtype, tolerance):
    x, kernel, bias = jnp.array(normal(2, 7, 10, 32), dtype), normal(3, 3, 32, 32), normal(32)
    wide = x.astype("f"), kernel, bias
    cotangent = normal(2, 7, 10, 32) * (np.abs(reference(*wide)) > 0.01)
    assert_close(
        with_gradients(lambda *a: convolve(*a, relu=True), cotangent, x, kernel, bias),
        with_gradients(lambda *a: nn.relu(reference(*a)), cotangent, *wide),
        tolerance,
    )
    assert np.isnan(convolve(x.at[0, 0, 0, 0].set(np.nan), kernel, bias, relu=True)[0, 0, 0]).all()


def test_calls_from_several_threads_share_the_helpers():
    inputs = [(normal(1, 48, 64, 64), normal(3, 3, 64, 64), normal(64)) for _ in range(4)]
    found = thread_map(lambda each: np.asarray(convolve(*each)), inputs * 25, workers=4)
    assert_close(list(found), [reference(*each) for each in inputs] * 25)


def test_jaxs_other_transforms_still_apply():
    x, kernel, bias = normal(2, 1, 5, 6, 32), normal(3, 3, 32, 32) / 20, normal(32)

    def transformed(f):
        def loss(x, kernel):
            return jnp.sin(f(x, kernel, bias)).sum()

        def penalty(x, kernel):
            return jnp.square(jax.grad(loss, 1)(x, kernel)).sum()

        return (
            jax.vmap(jax.grad(loss, 1), (0, None))(x, kernel),
            jax.jvp(loss, (x[0], kernel), (x[1], kernel)),
            jax.grad(penalty, (0, 1))(x[0], kernel),
        )

    assert_close(*(jax.jit(transformed, static_argnums=0)(f) for f in (convolve, reference)), 1e-3)


@pytest.mark.parametrize("shape", [(1, 1, 3, 32), (3, 37, 41, 64), (2, 5, 5, 7)])
def test_batch_norm_and_its_gradients_match_flaxs(shape):
    x, cotangent = 3 * normal(*shape) + 2, normal(*shape)
    params = {"scale": normal(shape[3]), "bias": normal(shape[3])}
    stats = {"mean": normal(shape[3]), "var": np.abs(normal(shape[3]))}

    def run(module, **mode):
        def apply(x, params):
            variables = {"params": params, "batch_stats": stats}
            y, updated = module.apply(variables, x, mutable=["batch_stats"], **mode)
            return nn.relu(y), updated

        y, pull, updated = jax.vjp(apply, x, params, has_aux=True)
        return y, pull(cotangent), updated

    for train in (True, False):
        expected = run(nn.BatchNorm(momentum=0.9), use_running_average=not train)
        assert_close(run(NormReLU(), train=train), expected, 1e-3)


def test_recomputing_and_folding_change_no_result(monkeypatch):
    monkeypatch.setattr(layers, "_LARGE", 0)
    net, x = CFE(), (normal(2, 9, 11, 32), normal(2, 9, 11, 32))
    variables = jax.jit(lambda: net.init(jax.random.key(0), *x, train=False))()

    def loss(params):
        (y, _), updated = net.apply(
            variables | {"params": params}, *x, train=True, mutable=["batch_stats"]
        )
        return jnp.square(y).mean(), updated

    step = jax.jit(jax.value_and_grad(loss, has_aux=True))
    assert "optimization_barrier" in step.lower(variables["params"]).as_text()
    found = step(variables["params"])
    with fast_paths(False):
        assert "custom_call" not in step.lower(variables["params"]).as_text()
        assert_close(found, step(variables["params"]), 1e-3)
        trained = jax.tree.map(lambda v: v + np.abs(normal(*v.shape)) / 20, variables | found[0][1])
        expected = net.apply(trained, *x, train=False)
    assert "norm" not in str(jax.tree.structure(for_inference(trained)))
    assert_close(net.apply(for_inference(trained), *x, train=False), expected)


def test_doubling_matches_jaxs_resize():
    x = normal(2, 3, 5, 4)
    expected = jax.image.resize(x, (2, 6, 10, 4), "bilinear")
    assert_close(layers.resize_like(x, expected), expected)


def test_the_narrow_vectors_of_other_processors(tmp_path):
    code = """
from tests.nets.test_fast_paths import *
from rgbd_jax.kernels.machine import LANES
assert LANES == 8
test_convolution_and_its_gradients_match_xlas((2, 35, 30, 32, 96))
test_convolution_and_its_gradients_match_xlas((1, 9, 9, 96, 64))
test_batch_norm_and_its_gradients_match_flaxs((3, 37, 41, 64))
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = python("-c", code, env=os.environ | generic)
    assert done.returncode == 0, done.stderr
