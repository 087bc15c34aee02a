"""Gradients on a mesh with explicit axes, against those of the plain path on one device."""

import contextlib
import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rgbd_jax import backbones, nets
from rgbd_jax.nets import layers
from tests.support import python

RNG = np.random.default_rng(0)


def maps(side, channels):
    return RNG.random((2, side, side, channels), np.float32)


FEATURES, PAIR = maps(6, 32), (maps(32, 3), maps(32, 1))
CUES = maps(32, 9), RNG.integers(5, size=(2, 32, 32, 2)), np.full((2, 5, 5), 0.2, np.float32)
MODULES = {
    "gca": (nets.GCA(32, (2,)), [FEATURES]),
    "afe": (nets.AFE(), [FEATURES, maps(3, 1)]),
    "cfe": (nets.CFE(), [FEATURES, maps(6, 32)]),
    "fpm": (nets.FPM(), [FEATURES, maps(6, 32)]),
    "vgg": (nets.VGG16((32,) * 5), PAIR[:1]),
    "dinov2": (nets.DINOv2(64, (1,)), [maps(28, 3)]),
    "idsf": (nets.IDSF(32), CUES),
    "lite": (nets.BPGNetLite(32), [maps(56, 3), maps(56, 1), maps(4, 8)]),
    "rgdnet": (nets.RGDNet(width=32), PAIR),
    "on_resnet": (nets.RGDNet(False, True, False, 8, "resnet18"), PAIR),
    "dinov2_backbone": (backbones.create("dinov2", width=64), PAIR[:1]),
    "twophase": (nets.TwoPhase(width=4), [*PAIR, *CUES, np.array([[0, 3], [4, 1]])]),
}


def problem(name, train):
    """Returns a loss, and the variables and inputs that it takes."""
    module, inputs = MODULES[name]
    mode = {} if name in ("vgg", "dinov2") else {"train": train}

    def loss(variables, inputs):
        out, _ = module.apply(variables, *inputs, **mode, mutable=["batch_stats"])
        if name == "rgdnet":
            return nets.supervised_loss(out, inputs[1] > 0.5)
        return sum(jnp.sin(each).mean() for each in jax.tree.leaves(out))

    def fill(leaf):
        if leaf.ndim == 1:
            return RNG.uniform(0.5, 1, leaf.shape).astype("f")
        return (RNG.standard_normal(leaf.shape) / np.sqrt(leaf.size / leaf.shape[-1])).astype("f")

    shapes = jax.eval_shape(functools.partial(module.init, **mode), jax.random.key(0), *inputs)
    return loss, jax.tree.map(fill, shapes), inputs


@contextlib.contextmanager
def on_mesh(variables, inputs, *, current=True):
    """Splits the batch among all devices. A mesh that is not `current` shows only in the arrays."""
    mesh = jax.make_mesh((jax.device_count(),), ("data",), (jax.sharding.AxisType.Explicit,))
    whole, split = (jax.NamedSharding(mesh, spec) for spec in (jax.P(), jax.P("data")))
    with jax.set_mesh(mesh) if current else contextlib.nullcontext():
        yield jax.device_put(variables, whole), jax.device_put(inputs, split)


def check_gradients(name, train, current=True):
    loss, *arguments = problem(name, train)
    with nets.fast_paths(False):
        expected = jax.tree.leaves(jax.jit(jax.grad(loss))(*arguments))
    with on_mesh(*arguments, current=current) as placed:
        found = jax.tree.leaves(jax.jit(jax.grad(loss))(*placed))
    expected, found = (np.concatenate([np.ravel(x) for x in each]) for each in (expected, found))
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    assert error < 1e-3, (name, train, error)
    return error


@pytest.mark.parametrize("train", [True, False])
@pytest.mark.parametrize("name", ["gca", "afe", "cfe", "fpm"])
def test_a_modules_gradient_is_the_plain_paths(name, train, monkeypatch):
    monkeypatch.setattr(layers, "_LARGE", 0)  # So that the blocks are recomputed.
    check_gradients(name, train, current=train)


@pytest.mark.parametrize(
    "name", ["dinov2", "lite", "rgdnet", "twophase", "on_resnet", "dinov2_backbone"]
)
def test_a_whole_nets_gradient_can_be_traced(name):
    loss, *arguments = problem(name, train=True)
    with on_mesh(*arguments) as placed:
        jax.jit(jax.grad(loss)).trace(*placed)


def test_on_two_devices():
    code = """
from tests.nets.test_meshes import *
assert jax.device_count() == 2
for name in ("cfe", "vgg", "idsf"):
    check_gradients(name, train=True)
"""
    done = python("-c", code, env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"})
    assert done.returncode == 0, done.stderr


def test_a_module_has_gradients_within_shard_map():
    loss, *arguments = problem("cfe", train=False)
    with nets.fast_paths(False):
        expected = jax.jit(jax.grad(loss))(*arguments)

    @jax.shard_map(in_specs=(jax.P(), jax.P("data")), out_specs=jax.P())
    def averaged(variables, inputs):
        return jax.lax.pmean(loss(variables, inputs), "data")

    with on_mesh(*arguments) as placed:
        found = jax.jit(jax.grad(averaged))(*placed)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), found, expected)
