"""Each module against its equations, worked in NumPy from the same parameters."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.ndimage
import scipy.special
from scipy.special import expit as sigmoid

from rgbd_jax.nets import AFE, CFE, FPM, GCA, VGG16, Prediction, bce_iou_loss, supervised_loss

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 2, 8, 8, 4)).astype(np.float32)
SALIENCY = RNG.random((2, 4, 4, 1), np.float32)


def randomised(module, *arguments, **options):
    """Returns variables with no zero or one among them, and the module's output."""
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), *arguments, **options))
    rng = np.random.default_rng(1)
    variables = jax.tree.map(lambda leaf: rng.normal(0, 0.4, leaf.shape).astype(np.float32), shapes)
    if "batch_stats" in variables:
        variables["batch_stats"] = jax.tree.map(np.exp, variables["batch_stats"])
    mutable = {"mutable": ["batch_stats"]} if options.get("train") else {}
    out = jax.jit(lambda v: module.apply(v, *arguments, **options, **mutable))(variables)
    return variables, out[0] if mutable else out


def conv(x, p, dilation=1):
    size, (_, height, width, _) = len(p["kernel"]), x.shape
    pad = dilation * (size // 2)
    x = np.pad(x, ((0, 0), (pad, pad), (pad, pad), (0, 0)))
    return p["bias"] + sum(
        x[:, i * dilation :, j * dilation :][:, :height, :width] @ p["kernel"][i, j]
        for i, j in np.ndindex(size, size)
    )


def block(x, p, dilation=1):
    x = conv(x, p["conv"], dilation)
    x = (x - x.mean((0, 1, 2))) / np.sqrt(x.var((0, 1, 2)) + 1e-5)
    return np.maximum(x * p["norm"]["scale"] + p["norm"]["bias"], 0)


def excite(x, p):
    hidden = np.maximum(x.mean((1, 2)) @ p["squeeze"]["kernel"] + p["squeeze"]["bias"], 0)
    return x * sigmoid(hidden @ p["excite"]["kernel"] + p["excite"]["bias"])[:, None, None]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


def test_gca():
    variables, out = randomised(GCA(width=3), X, train=True)
    p = variables["params"]
    one = block(X, p["reduce"])
    two = block(one, p["up_2"], 3)
    three = block(one + two, p["up_3"], 5)
    four = block(one + three, p["up_4"], 7)
    three = block(three + four, p["down_3"])
    two = block(two + three, p["down_2"])
    one = block(one + two, p["down_1"])
    assert_close(out, X + block(np.concatenate([one, two, three, four], -1), p["merge"]))


def test_afe_is_equation_5():
    variables, out = randomised(AFE(), X, SALIENCY, train=True)
    p = variables["params"]
    up = scipy.ndimage.zoom(SALIENCY, (1, 2, 2, 1), order=1, mode="nearest", grid_mode=True)
    assert_close(out, X + excite(block(up * X + X, p["block"]), p["attention"]))


def test_cfe_is_equations_6_to_9():
    variables, (out, refined) = randomised(CFE(), X, Y, train=True)
    p = variables["params"]
    logits = conv(block(Y, p["refined"]["block"]), p["refined"]["logits"])
    initial = sigmoid(logits) * X + X
    assert_close(refined, logits)
    assert_close(out, excite(block(initial + Y, p["block"]), p["attention"]) + initial)


@pytest.mark.parametrize("fusion", ["add", "multiply", "weight", "fpm"])
def test_fpm_is_equations_11_to_14(fusion):
    variables, out = randomised(FPM(fusion), X, Y, train=True)
    p = variables["params"]
    fused = {"add": X + Y, "multiply": X * Y, "weight": 0, "fpm": X * Y}[fusion]
    if fusion in ("weight", "fpm"):
        weights = sigmoid(conv(block(np.concatenate([X, Y], -1), p["compress"]), p["weights"]))
        first, second = np.split(weights.mean((1, 2), keepdims=True), 2, -1)
        fused = fused + block(np.concatenate([first * X, second * Y], -1), p["select"])
    assert_close(out, conv(fused, p["logits"]))


def test_vgg_standardises_copies_depth_and_pools():
    image = RNG.random((1, 16, 32, 1), np.float32)
    variables, out = randomised(VGG16((2, 2, 3, 3, 3)), image)
    x = (image - np.array([0.485, 0.456, 0.406])) / np.array([0.229, 0.224, 0.225])
    for level, count in enumerate((2, 2, 3, 3, 3), 1):
        for index in range(1, count + 1):
            x = np.maximum(conv(x, variables["params"][f"conv_{level}_{index}"]), 0)
        assert_close(out[level - 1], x)
        if level < 5:
            x = np.max([x[:, i::2, j::2] for i, j in np.ndindex(2, 2)], 0)


@pytest.mark.parametrize(
    ("module", "arguments", "options"),
    [
        (VGG16((2,) * 5), [RNG.random((2, 16, 16, 3), np.float32)], {}),
        *(
            (m, a, {"train": False})
            for m, a in [(GCA(4), [X]), (AFE(), [X, SALIENCY]), (CFE(), [X, Y]), (FPM(), [X, Y])]
        ),
    ],
)
def test_modules_work_under_jit_grad_and_vmap(module, arguments, options):
    variables, whole = randomised(module, *arguments, **options)

    def first_output(*inputs):
        return jax.tree.leaves(module.apply(variables, *inputs, **options))[0]

    singles = [argument[:, None] for argument in arguments]
    assert_close(jax.jit(jax.vmap(first_output))(*singles)[:, 0], jax.tree.leaves(whole)[0])
    gradients = jax.jit(jax.vmap(jax.grad(lambda *inputs: first_output(*inputs).sum())))(*singles)
    assert np.isfinite(gradients).all() and np.abs(gradients).max() > 0


def test_equation_15_by_hand():
    # Every saliency is 3/4. IoU = (overlap + 1) / (union + 1), for a half-full and an empty mask.
    logits, mask = (
        jnp.full((2, 1, 1, 1), np.log(3)),
        jnp.array([[1.0, 0], [0, 0]]).reshape(2, 1, 2, 1),
    )
    entropy = -(np.log(3 / 4) + 3 * np.log(1 / 4)) / 4
    assert_close(bce_iou_loss(logits, mask), entropy + 1 - (1.75 / 2.75 + 1 / 2.5) / 2)
    assert np.isfinite(jax.grad(bce_iou_loss)(logits * 1e4, mask)).all()


@pytest.mark.parametrize(
    ("name", "weight"), [("rgd/side_3", 1), ("coarse", 0.5), ("dgr/refined_5", 0.2)]
)
def test_equations_16_to_18_weigh_each_side(name, weight):
    mask, perfect = jnp.ones((1, 1, 1, 1)), jnp.full((1, 1, 1, 1), 40.0)
    loss = supervised_loss(Prediction(perfect, {name: 0 * perfect}), mask)
    assert_close(loss, weight * (np.log(2) + 1 - 1.5 / 2))


MAPS = np.ones((2, 4, 4, 1), np.float32)


@pytest.mark.parametrize(
    ("module", "inputs", "message"),
    [
        (GCA(2), [np.uint8(MAPS)], "floating-point"),
        (GCA(2), [MAPS[0]], "batch axis"),
        (AFE(), [MAPS, MAPS[:1]], "one batch size"),
        (AFE(), [MAPS, MAPS[..., 0]], "batch, height"),
        (CFE(), [np.uint8(MAPS), MAPS], "floating-point"),
        (FPM(), [MAPS[0], MAPS[0]], "batch axis"),
    ],
)
def test_wrong_maps_are_refused(module, inputs, message):
    with pytest.raises(ValueError, match=message):
        module.init(jax.random.key(0), *inputs, train=False)


def test_the_loss_takes_a_boolean_mask_and_refuses_8_bits():
    assert bce_iou_loss(0 * MAPS, MAPS > 0) == pytest.approx(np.log(2) + 1 - 9 / 17)
    with pytest.raises(ValueError, match=r"in \[0, 1\]"):
        bce_iou_loss(MAPS, np.uint8(255 * MAPS))
