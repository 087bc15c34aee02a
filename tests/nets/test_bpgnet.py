import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from flax import traverse_util

from rgbd_jax import InputError
from rgbd_jax.models.bpgnet import BPGNET
from rgbd_jax.nets import BPGNet, DGRNet, RGDNet, supervised_loss
from rgbd_jax.training.ablation import row_configs
from rgbd_jax.training.config import TrainingConfig
from rgbd_jax.training.plan import Plan

RNG = np.random.default_rng(0)
RGB, DEPTH = RNG.random((2, 32, 48, 3), np.float32), RNG.random((2, 32, 48, 1), np.float32)
NARROW = BPGNet(width=8)


@pytest.fixture(scope="module")
def variables():
    return BPGNET.initial_variables(Plan.of(TrainingConfig(fields={"width": 8})).spec, 0)


def variable_shapes(net):
    return jax.eval_shape(lambda: net.init(jax.random.key(0), RGB, DEPTH, train=False))


def parameters(net):
    return sum(leaf.size for leaf in jax.tree.leaves(variable_shapes(net)["params"]))


def test_it_has_the_papers_size():
    assert round(parameters(BPGNet()) / 1e6, 2) == 84.31


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_it_gives_23_maps_in_the_inputs_precision(dtype):
    rgb, depth = RGB.astype(jnp.dtype(dtype)), DEPTH.astype(jnp.dtype(dtype))
    out, _ = jax.eval_shape(
        lambda: BPGNet().init_with_output(jax.random.key(0), rgb, depth, train=False)
    )
    expected = {
        f"{half}/{kind}_{level + 1}": (2, 32 >> level, 48 >> level, 1)
        for half in ("rgd", "dgr")
        for kind in ("side", "refined")
        for level in range(5)
    } | {f"{half}/coarse": (2, 2, 3, 1) for half in ("rgd", "dgr")}
    assert {name: logits.shape for name, logits in out.sides.items()} == expected
    assert out.logits.shape == (2, 32, 48, 1)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(out)} == {dtype}


def test_other_sizes_are_refused():
    with pytest.raises(ValueError, match="multiples of 16"):
        jax.eval_shape(
            lambda: RGDNet().init(jax.random.key(0), RGB[:, :24], DEPTH[:, :24], train=False)
        )


def test_every_parameter_gets_a_gradient(variables):
    def loss(params):
        out, _ = NARROW.apply(
            {**variables, "params": params}, RGB, DEPTH, train=True, mutable=["batch_stats"]
        )
        return supervised_loss(out, np.float32(DEPTH > 0.5))

    gradients = traverse_util.flatten_dict(jax.jit(jax.grad(loss))(variables["params"]), sep="/")
    dead = [name for name, gradient in gradients.items() if not np.abs(gradient).max() > 0]
    assert [name for name in dead if not name.endswith("/conv/bias")] == []


@pytest.mark.parametrize(("half", "net", "follower"), [("rgd", RGDNet, 1), ("dgr", DGRNet, 0)])
def test_each_half_is_led_by_its_own_modality(variables, half, net, follower):
    own = {kind: tree[half] for kind, tree in variables.items()}
    pairs = [
        np.stack([x, 1 - x if index == follower else x]) for index, x in enumerate((RGB, DEPTH))
    ]
    out = jax.jit(jax.vmap(lambda rgb, depth: net(width=8).apply(own, rgb, depth, train=False)))(
        *pairs
    )
    np.testing.assert_allclose(*out.sides["coarse"], atol=1e-6)
    assert np.abs(out.logits[0] - out.logits[1]).max() > 1e-3


def test_each_row_of_table_ii_has_just_its_modules():
    rows = row_configs(TrainingConfig())
    assert len(rows) == 12
    for title, settings in rows.items():
        names = " ".join(
            traverse_util.flatten_dict(variable_shapes(Plan.of(settings).net)["params"], sep="/")
        )
        for module in ("GCA", "AFE", "CFE"):
            assert (module.lower() in names) == (module in title or title.startswith("Bi"))
        assert ("fpm/select" in names) == (title in ("Bi-W", "Bi-FPM"))


def test_a_local_backbone_fills_all_four_encoders(variables, tmp_path):
    positions, widths = (
        (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28),
        (3, 8, 8, 16, 16, 32, 32, 32, *[64] * 6),
    )
    tensors = {}
    for position, before, after in zip(positions, widths, widths[1:], strict=False):
        tensors[f"features.{position}.weight"] = RNG.random((after, before, 3, 3), np.float32)
        tensors[f"features.{position}.bias"] = RNG.random(after, np.float32)
    safetensors.numpy.save_file(tensors, path := tmp_path / "vgg.safetensors")
    params = BPGNET.load_backbone(variables, str(path))["params"]
    for encoder in (
        params[half][f"{role}_encoder"]
        for half in ("rgd", "dgr")
        for role in ("primary", "auxiliary")
    ):
        assert (
            encoder["conv_3_1"]["kernel"][0, 2, 5, 7] == tensors["features.10.weight"][7, 5, 0, 2]
        )
        np.testing.assert_array_equal(encoder["conv_5_3"]["bias"], tensors["features.28.bias"])
    with pytest.raises(InputError, match="does not fit"):
        BPGNET.load_backbone(variable_shapes(RGDNet()), str(path))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"vgg\.safetensors is damaged"):
        BPGNET.load_backbone(variables, str(path))
