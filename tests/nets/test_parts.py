"""BPGNet on other backbones, and with a user's modules in place of the paper's."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import traverse_util

from rgbd_jax import InputError, backbones
from rgbd_jax.nets import BPGNet, DGRNet, RGDNet, fast_paths, for_inference
from rgbd_jax.nets.encoders import Adapter
from rgbd_jax.nets.layers import ConvBlock

RNG = np.random.default_rng(0)
RGB, DEPTH = RNG.random((1, 48, 32, 3), np.float32), RNG.random((1, 48, 32, 1), np.float32)


def trace(net, dtype=jnp.float32):
    inputs = RGB.astype(dtype), DEPTH.astype(dtype)
    return jax.eval_shape(lambda: net.init_with_output(jax.random.key(0), *inputs, train=False))


def unused_parameters(net):
    """Returns the parameters that no output depends on, without running the net."""
    variables = trace(net)[1]
    flat = traverse_util.flatten_dict(variables["params"], sep="/")

    def run(flat, stats):
        params = traverse_util.unflatten_dict(flat, sep="/")
        return net.apply({"params": params, "batch_stats": stats}, RGB, DEPTH, train=False)

    with fast_paths(False):  # The compiled function takes only the arguments that it needs.
        given = jax.jit(run).lower(flat, variables["batch_stats"]).as_text(debug_info=True)
    return [name for name in flat if f"'{name}'" not in given]


@pytest.mark.parametrize("backbone", ["resnet18", "resnet50", "dinov2"])
def test_bpgnet_gives_a_full_size_map_on_any_backbone(backbone):
    out, variables = trace(BPGNet(False, False, False, backbone=backbone), jnp.bfloat16)
    assert out.logits.shape == out.sides["rgd/side_1"].shape == DEPTH.shape
    assert {leaf.dtype.name for leaf in jax.tree.leaves(out)} == {"bfloat16"}
    assert backbones.find(variables["params"]) == {
        (half, f"{role}_encoder"): backbone
        for half in ("rgd", "dgr")
        for role in ("primary", "auxiliary")
    }


@pytest.mark.parametrize("backbone", ["resnet18", "dinov2"])
def test_no_layer_is_left_unconnected(backbone):
    assert unused_parameters(RGDNet(width=8, backbone=backbone)) == []


def test_a_guide_reaches_the_backbone_only_once_it_is_trained():
    adapter, x = Adapter(4), RNG.random((1, 2, 2, 6), np.float32)
    arguments = {"guide": lambda narrow: narrow + 1, "feeds_next": True, "train": False}
    (narrow, wide), variables = adapter.init_with_output(jax.random.key(0), x, **arguments)
    assert narrow.min() >= 1
    np.testing.assert_array_equal(wide, x)
    variables["params"]["widen"]["kernel"] += 0.5
    np.testing.assert_allclose(adapter.apply(variables, x, **arguments)[1], x + 2, rtol=1e-5)


class MyGCA(nn.Module):
    start: float = 1

    @nn.compact
    def __call__(self, x, *, train):
        return x * self.param("mine", lambda _: jnp.float32(self.start))


class MyAFE(nn.Module):
    @nn.compact
    def __call__(self, x, saliency, *, train):
        return x + saliency.mean() * self.param("mine", nn.initializers.ones, ())


class MyCFE(nn.Module):
    @nn.compact
    def __call__(self, primary, auxiliary, *, train):
        return primary + auxiliary * self.param("mine", nn.initializers.ones, ()), primary[..., :1]


class MyFusion(nn.Module):
    @nn.compact
    def __call__(self, colour, depth, *, train):
        return (colour - depth)[..., :1] * self.param("mine", nn.initializers.ones, ())


def test_each_of_the_papers_modules_can_be_replaced():
    net = BPGNet(functools.partial(MyGCA, start=2), MyAFE, MyCFE, width=4, fusion=MyFusion)
    params = traverse_util.flatten_dict(trace(net)[1]["params"], sep="/")
    places = ["gca", *(f"{kind}_{level}" for kind in ("afe", "cfe") for level in range(1, 6))]
    expected = {f"{half}/{place}/mine" for half in ("rgd", "dgr") for place in places}
    replaced = {name for name in params if any(k in name for k in ("gca", "afe", "cfe", "fpm"))}
    assert replaced == expected | {"fpm/mine"}
    assert unused_parameters(net) == []


def test_an_instance_in_place_of_a_class_is_explained():
    with pytest.raises(InputError, match="gca was given an instance of MyGCA"):
        trace(RGDNet(gca=MyGCA(), width=4))


def test_a_half_has_the_fields_of_the_whole():
    net = BPGNet(MyGCA, False, True, 8, "add", "resnet18")
    assert net.half("rgd") == RGDNet(MyGCA, False, True, 8, "resnet18")
    assert net.half("dgr") == DGRNet(MyGCA, False, True, 8, "resnet18")
    with pytest.raises(InputError, match="'rgd' or 'dgr'"):
        net.half("both")


class NormFirst(nn.Module):
    """Its variables are laid out like a `ConvBlock`'s."""

    @nn.compact
    def __call__(self, x):
        return nn.Conv(3, (1, 1), name="conv")(nn.BatchNorm(True, name="norm")(x))


class OwnNorms(nn.Module):
    lookalike: bool

    @nn.compact
    def __call__(self, x):
        x = nn.BatchNorm(True, name="own")(ConvBlock(3, name="ours")(x, train=False))
        x += self.variable("constants", "offset", jnp.ones, ()).value
        return NormFirst(name="lookalike")(x) if self.lookalike else x


@pytest.mark.parametrize("lookalike", [False, True])
def test_for_inference_keeps_what_it_does_not_fold(lookalike):
    net = OwnNorms(lookalike)
    blank = jax.eval_shape(net.init, jax.random.key(0), RGB)
    variables = jax.tree.map(lambda x: RNG.uniform(0.5, 1, x.shape).astype("f"), blank)
    with fast_paths(False), jax.default_matmul_precision("highest"):
        ready = for_inference(variables, (lambda v: net.apply(v, RGB)) if lookalike else None)
        np.testing.assert_allclose(net.apply(ready, RGB), net.apply(variables, RGB), rtol=1e-4)
    assert "ours" not in ready["batch_stats"]
