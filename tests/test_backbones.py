"""The backbones' interface. These tests download the four default backbones (760 MB) once."""

import functools

import flax.linen as nn
import jax
import numpy as np
import pytest
import safetensors.numpy

from rgbd_jax import InputError, backbones, nets
from rgbd_jax.weights.backbones import locate

ROWS, COLUMNS = np.indices((48, 64))
WAVES = [np.sin(ROWS / (3 + k) + COLUMNS / (7 - k)) / 2 + 0.5 for k in range(3)]
RGB = np.dstack(WAVES)[None].astype("f")
# Each level's `summary`, from timm 1.1 and Transformers 5.27 on PyTorch 2.13. DINOv2's image was
# enlarged, and its normalised hidden states resized, by PyTorch's `interpolate` and `avg_pool2d`.
ORIGINALS = {
    "vgg16": [
        [0.9893, 2.5174, 1.3151, 0.8268],
        [2.8562, 7.3014, 4.7798, 3.0870],
        [7.9000, 6.3985, 12.3161, 1.6480],
        [5.5913, 3.1161, 6.4118, 1.1435],
        [1.4326, 1.2383, 1.6564, 0.2612],
    ],
    "resnet18": [
        [1.4629, 2.0703, 1.7367, 1.4477],
        [3.5713, 4.5025, 4.1250, 2.8145],
        [2.7655, 2.8740, 3.3738, 2.1389],
        [1.9472, 2.8695, 2.4165, 2.1771],
        [0.7689, 1.4859, 1.4859, 0.3259],
    ],
    "resnet50": [
        [5.2339, 5.1884, 5.3574, 5.3696],
        [1.3247, 1.4433, 1.5386, 0.7647],
        [3.1559, 3.0425, 4.6246, 1.9724],
        [2.1767, 2.8510, 2.8064, 1.0281],
        [0.4140, 0.8226, 0.8226, 0.1139],
    ],
    "dinov2": [
        [4.3640, 4.4037, 4.4432, -0.6718],
        [3.5307, 3.6644, 3.5808, 0.0199],
        [2.3376, 2.4636, 2.3824, -0.0048],
    ],
}


def summary(x):
    return [x[0, 0].std(), x[len(x) // 2, 1].std(), x[-1, -1].std(), x[..., ::7].mean()]


def shapes(module, *inputs, **options):
    return jax.eval_shape(functools.partial(module.init, **options), jax.random.key(0), *inputs)


def check_outputs(architecture, variables):
    backbone = backbones.create(architecture)
    with jax.default_matmul_precision("highest"):
        levels = jax.jit(functools.partial(backbone.apply, train=False))(variables, RGB)
    assert [level.shape[1:] for level in levels] == [
        (-(-48 // stride), 64 // stride, width)
        for stride, width in zip(backbone.strides, backbone.widths, strict=True)
    ]
    found = [summary(np.asarray(level[0])) for level in levels]
    np.testing.assert_allclose(found, ORIGINALS[architecture], atol=1e-3)


def pretrained(architecture):
    """The variables come from a grey image of another size, which must make no difference."""
    return backbones.load(shapes(backbones.create(architecture), RGB[:, :16, :16, :1], train=False))


@pytest.mark.parametrize("architecture", backbones.ARCHITECTURES)
def test_a_backbone_matches_the_original(architecture):
    check_outputs(architecture, pretrained(architecture))
    assert backbones.architecture_of(locate(backbones.repository(architecture))) == architecture


def test_a_folded_resnet_matches_the_original_on_the_plain_path():
    with nets.fast_paths(False):
        folded = nets.for_inference(pretrained("resnet18"))
        assert folded.keys() == {"params"}
        check_outputs("resnet18", folded)


class Mixed(nn.Module):
    @nn.compact
    def __call__(self, rgb):
        nn.Conv(1, (1, 1), name="head")(rgb)
        backbones.create("timm/resnet18.a1_in1k", name="colour")(rgb, train=False)
        backbones.create("resnet18", name="depth")(rgb[..., :1], train=False)
        nets.DINOv2(taps=(2,), name="tokens")(rgb[:, :28, :42])


def test_every_backbone_in_a_users_net_gets_its_own_copy(tmp_path):
    tensors = safetensors.numpy.load_file(locate("timm/resnet18.a1_in1k"))
    tensors["bn1.running_var"] = np.full(64, 7, "f")
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
    blank = shapes(Mixed(), RGB)
    expected = {("colour",): "resnet18", ("depth",): "resnet18", ("tokens",): "dinov2"}
    assert backbones.find(blank["params"]) == expected

    loaded = backbones.load(blank, tmp_path)
    assert jax.tree.map(np.shape, loaded) == jax.tree.map(np.shape, blank)
    first, second = (loaded["batch_stats"][k]["stem"]["norm"]["var"] for k in ("colour", "depth"))
    assert first[0] == second[0] == 7 and not np.shares_memory(first, second)
    assert isinstance(loaded["params"]["tokens"]["positions"], np.ndarray)
    assert loaded["params"]["head"] == blank["params"]["head"]


def test_further_channels_of_vgg_start_as_the_mean_of_the_colours():
    loaded = backbones.load(shapes(nets.VGG16(), np.zeros((1, 16, 16, 5), "f")))
    stem = loaded["params"]["conv_1_1"]["kernel"]
    for channel in (3, 4):
        np.testing.assert_allclose(3 * stem[:, :, channel], stem[:, :, :3].sum(2), atol=1e-6)


@pytest.mark.parametrize("architecture", ["vgg16", "resnet18"])
def test_the_next_level_reads_what_between_returns(architecture):
    backbone = backbones.create(architecture)
    variables = jax.tree.map(
        lambda x: np.full(x.shape, 1e-3, "f"), shapes(backbone, RGB, train=False)
    )

    def run(variables, gain):
        return backbone.apply(
            variables, RGB, train=False, between=lambda index, x: gain * x if index == 2 else x
        )

    with nets.fast_paths(False):
        plain, changed = (jax.jit(run)(variables, gain) for gain in (1.0, 1000.0))
    same = [np.array_equal(one, other) for one, other in zip(plain, changed, strict=True)]
    assert same == [True, True, False, False, False]


def test_mistakes_are_explained(tmp_path):
    resnet34 = safetensors.numpy.load_file(locate("timm/resnet18.a1_in1k"))
    resnet34["layer1.2.conv1.weight"] = np.zeros((64, 64, 3, 3), "f")
    safetensors.numpy.save_file(resnet34, path := tmp_path / "resnet34.safetensors")
    for source in (path, "resnet34"):
        with pytest.raises(InputError, match=r"resnet34.*vgg16.*resnet18.*resnet50.*dinov2"):
            backbones.architecture_of(source)
    with pytest.raises(InputError, match="not the name of an architecture"):
        backbones.create("resnet34")
    with pytest.raises(InputError, match="weights for resnet50, but the net has vgg16"):
        backbones.load(shapes(nets.VGG16(), RGB), "timm/resnet50.a1_in1k")
    with pytest.raises(InputError, match="does not fit"):
        backbones.load(shapes(nets.DINOv2(64, (1,)), RGB[:, :28, :28]))
    with pytest.raises(InputError, match="multiples of 16"):
        shapes(backbones.create("dinov2"), RGB[:, :28], train=False)
