import json
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import rgbd_jax
from tests.support import imported_by, invert, save, scene, write_set

RGB, DEPTH, MASK = scene(200)


@pytest.fixture(scope="module")
def predictor(trained):
    return rgbd_jax.load(trained)


def test_it_finds_the_object_at_the_photos_size(predictor):
    large = np.asarray(Image.fromarray(RGB).resize((640, 480)))
    saliency = predictor(large, DEPTH, near="dark")
    assert (saliency.shape, saliency.dtype) == ((480, 640), np.float32)
    assert saliency.min() >= 0 and saliency.max() <= 1
    assert ((saliency[5::10, 5::10] > 0.5) == (MASK > 0)).mean() > 0.93


def test_photos_of_other_sizes_compile_nothing(predictor, caplog):
    predictor(RGB, DEPTH, "dark")
    with jax.log_compiles():
        for height, width in ((20, 31), (47, 64), (300, 500)):
            predictor(np.resize(RGB, (height, width, 3)), DEPTH[: height // 2], "dark")
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(0)
    assert "Compiling" in caplog.text


def test_units_and_polarity_change_nothing_but_depth_does(predictor):
    expected = predictor(RGB, DEPTH, "dark")
    np.testing.assert_array_equal(predictor(RGB, invert(DEPTH), "bright"), expected)
    metres = np.where(DEPTH > 0, DEPTH / 1000, np.nan)[..., None]
    np.testing.assert_allclose(predictor(RGB, metres, "dark"), expected, atol=1e-4)
    assert np.abs(predictor(RGB, 0 * DEPTH, "dark") - expected).max() > 0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((RGB,), "need depth"),
        ((RGB, DEPTH.T), "turned by 90"),
        ((RGB.transpose(2, 0, 1), DEPTH), "channels last"),
        ((RGB * 1.0, DEPTH), r"floats in \[0, 1\]"),
        ((RGB, DEPTH, "close"), "'dark' or 'bright'"),
    ],
)
def test_wrong_arrays_are_refused(predictor, arguments, message):
    with pytest.raises(rgbd_jax.InputError, match=message):
        predictor(*arguments)


def test_the_command_writes_what_the_api_returns(predictor, trained, tmp_path):
    photo, depth = save(tmp_path / "my photo.png", RGB), save(tmp_path / "z.png", DEPTH)
    weights = shutil.copy(trained / "weights.safetensors", tmp_path / "moved.safetensors")
    loaded = imported_by(
        "predict",
        photo,
        "--depth",
        depth,
        "--near",
        "dark",
        "--weights",
        weights,
        "--out",
        tmp_path / "out",
    )
    assert not loaded & {"tensorflow", "tensorflow_datasets", "orbax", "grain"}
    written = Image.open(tmp_path / "out/my photo.png")
    assert written.mode == "L"
    np.testing.assert_array_equal(written, np.rint(255 * predictor(RGB, DEPTH, "dark")))


@pytest.mark.parametrize(
    ("names", "photos", "depth"),
    [
        (("RGB/{}.jpg", "depth/{}.png", None), "RGB", "depth"),
        (("RGB/{}.jpg", "depth/{}_Depth.png", "GT/{}.png"), "", None),
        (("{}.jpg", "{}_depth.png", None), "", None),
        (("{}.jpg", "{}_depth.png", None), "", ""),
        (("{}.jpg", "{}.png", None), "", ""),
    ],
)
def test_a_bad_file_is_named_and_the_rest_are_written(trained, tmp_path, cli, names, photos, depth):
    root = write_set(tmp_path / "in", ["a", "b", "c"], names)
    (root / names[0].format("b")).write_bytes(b"no")
    option = [] if depth is None else ["--depth", root / depth]
    outcome = cli(
        "predict", root / photos, *option, "--weights", trained, "--out", tmp_path / "out"
    )
    assert (outcome.status, "b.jpg" in outcome.err) == (2, True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.png", "c.png"]


@pytest.mark.parametrize("folder", ["RGB", "depth", "GT"])
def test_maps_never_replace_inputs(trained, tmp_path, cli, folder):
    write_set(tmp_path, ["a"])
    outcome = cli("predict", tmp_path, "--weights", trained, "--out", tmp_path / folder)
    assert (outcome.status, "holds input files" in outcome.err) == (2, True)


def test_weights_run_and_export_at_another_size(predictor, trained, tmp_path, cli):
    command = ["export", "--weights", trained, "--out", out := tmp_path / "w.safetensors", "--size"]
    assert "multiple of 16" in cli(*command, 50).err
    assert "factor of 2" in cli(*command, 96).err
    assert (cli(*command, 48).status, rgbd_jax.load(out).spec.size) == (0, 48)
    larger = rgbd_jax.load(trained, size=48)(RGB, DEPTH)
    assert 0 < np.abs(larger - predictor(RGB, DEPTH)).mean() < 0.1


def test_no_changed_bit_in_the_description_goes_unnoticed(trained, tmp_path):
    data, path = (trained / "weights.safetensors").read_bytes(), tmp_path / "w.safetensors"
    for at in range(data.index(b"__metadata__"), data.index(b'}"}')):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        with pytest.raises(rgbd_jax.InputError, match=r"w\.safetensors"):
            rgbd_jax.load(path)


def test_unusable_weights_are_named(trained, tmp_path):
    path = tmp_path / "w.safetensors"
    path.write_bytes((trained / "weights.safetensors").read_bytes()[:-100])
    with pytest.raises(rgbd_jax.InputError, match=r"w\.safetensors is damaged"):
        rgbd_jax.load(path)
    data = bytearray((trained / "weights.safetensors").read_bytes())
    data[-100] ^= 1
    path.write_bytes(data)
    with pytest.raises(rgbd_jax.InputError, match="checksum"):
        rgbd_jax.load(path)
    safetensors.numpy.save_file({}, path, {"rgbd_jax": json.dumps({"format_version": 99})})
    with pytest.raises(rgbd_jax.InputError, match="Upgrade"):
        rgbd_jax.load(path)
    with pytest.raises(rgbd_jax.InputError, match="is not a run"):
        rgbd_jax.load(tmp_path)


def test_maps_never_replace_another_sets_masks(trained, tmp_path, cli):
    flat = write_set(tmp_path / "flat", "a", ("{}.jpg", "{}.bmp", "{}.png"))
    before = (flat / "a.png").read_bytes()
    outcome = cli("predict", write_set(tmp_path / "new", "a"), "--weights", trained, "--out", flat)
    assert (outcome.status, (flat / "a.png").read_bytes()) == (2, before)


@pytest.mark.parametrize("pixels", [RGB, DEPTH, MASK, None], ids=["photo", "depth", "mask", "edit"])
def test_only_unedited_outputs_are_replaced(trained, tmp_path, cli, pixels):
    command = ["predict", write_set(tmp_path / "in", "a"), "--weights", trained, "--out", tmp_path]
    assert cli(*command).status == 0
    assert "Replacing 1 earlier" in cli(*command).out
    path = tmp_path / "a.png"
    before = save(path, Image.open(path).copy() if pixels is None else pixels).read_bytes()
    assert (cli(*command).status, path.read_bytes()) == (2, before)


def test_predicted_masks_are_not_taken_for_true_ones_in_silence(trained, tmp_path, cli):
    root = write_set(tmp_path / "in", "abc", ("RGB/{}.jpg", "depth/{}.png", None))
    assert (
        cli("predict", root, "--weights", trained, "--outputs", "mask", "--out", root).status == 0
    )
    assert "`predict` wrote it" in cli("audit", root, "--out", tmp_path / "audit").err


def test_a_backbone_that_the_weights_do_not_need_is_passed_over(predictor, trained):
    other = rgbd_jax.load(trained, backbone="dinov2.safetensors")
    assert other.spec == predictor.spec


def test_home_is_expanded_where_a_shell_leaves_it(trained, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_set(tmp_path / "my set", "a")
    assert cli("predict", "~/my set", "--weights", trained, "--out=~/maps").status == 0
    assert (tmp_path / "maps/a.png").exists()
