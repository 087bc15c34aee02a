import json
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy

import rgbd_jax
from rgbd_jax.cli.main import main
from rgbd_jax.data import generate_scene
from rgbd_jax.models import Spec
from rgbd_jax.models.twophase import TWOPHASE
from rgbd_jax.training.ablation import row_configs
from rgbd_jax.training.config import TrainingConfig
from rgbd_jax.training.plan import Plan
from rgbd_jax.weights import read_weights, vgg16_dense_params
from tests.support import invert, scene

NARROW = "--model twophase --width 4 --size 64 --backbone random --recipe fast".split()  # noqa: SIM905
OPTIONS = [*NARROW, "--steps", "240", "--learning-rate", "0.01"]
RGB, DEPTH, MASK = scene(200)


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "twophase"
    assert main(["train", *OPTIONS, "--data", str(dataset), "--out", str(folder)]) == 0
    return folder


def test_it_learns_in_two_stages_and_leaves_the_dense_layers_of_vgg_alone(run):
    assert json.loads((run / "results.json").read_text())["s_measure"] > 0.7
    stages = [
        json.loads(line)["stage"] for line in (run / "metrics.jsonl").read_text().splitlines()
    ]
    assert stages == ["idsf"] * 80 + ["mnssf"] * 160
    variables, spec = read_weights(run / "weights.safetensors")
    start = TWOPHASE.initial_variables(Spec(**spec), 0)["params"]["mnssf"]
    same = jax.tree.map(np.array_equal, start, variables["params"]["mnssf"])
    assert [name for name, part in same.items() if any(jax.tree.leaves(part))] == ["fc6", "fc7"]


def test_idsf_finds_an_object_that_only_depth_shows_and_mnssf_reads_its_map(run):
    predictor, hidden = (
        rgbd_jax.load(run),
        [generate_scene(n, "colour-fails", 64) for n in range(4)],
    )

    def contrast(frame, depth):
        inside = predictor.inspect(frame.rgb, depth, features=["idsf", "mnssf"])
        first = jax.nn.sigmoid(inside.features["idsf"].logits[..., 0])
        return first[frame.mask].mean() - first[~frame.mask].mean(), inside.features["mnssf"]

    own, own_logits = zip(*(contrast(frame, frame.depth) for frame in hidden), strict=True)
    flat, flat_logits = zip(*(contrast(frame, 0 * frame.depth) for frame in hidden), strict=True)
    assert np.mean(own) > np.mean(flat) + 0.1
    assert np.abs(np.subtract(own_logits, flat_logits)).max() > 0.01


def test_a_moved_run_predicts_with_or_without_depth(run, dataset, tmp_path, cli, monkeypatch):
    moved = shutil.copytree(run, tmp_path / "moved")
    monkeypatch.setenv("RGBD_JAX_CACHE", str(tmp_path / "empty"))
    predictor = rgbd_jax.load(moved)
    with_depth, without = predictor(RGB, DEPTH), predictor(RGB)
    found = with_depth > 0.5
    assert (found & (MASK > 0)).sum() / (found | (MASK > 0)).sum() > 0.5  # An empty map scores 0.
    assert np.abs(with_depth - without).max() > 1e-3
    np.testing.assert_allclose(predictor(RGB, invert(DEPTH)), with_depth, atol=5e-4)
    predictor(np.random.default_rng(0).integers(256, size=(9, 300, 3), dtype=np.uint8))
    assert predictor._run._cache_size() == 1
    outcome = cli("predict", dataset / "test/RGB", "--weights", moved, "--out", tmp_path / "maps")
    assert (outcome.status, outcome.err.count("Depth+ alone")) == (0, 1)
    assert "ONNX" in cli("export", "--weights", moved, "--out", tmp_path / "x.onnx").err


def test_an_ablation_row_runs_on_cached_cues(run, dataset, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("rgbd_jax.models.cues.describe_scene", None)
    options = [
        *NARROW[2:6],
        "--model",
        "idsf",
        "--sources",
        "depth-minus",
        "--steps",
        2,
    ]
    assert cli("train", *options, "--data", dataset / "train", "--out", tmp_path).status == 0
    assert not rgbd_jax.load(tmp_path).reads_depth


def test_each_ablation_row_has_its_channels():
    stems = []
    for settings in row_configs(TrainingConfig(model="twophase", fields={"width": 4})).values():
        plan = Plan.of(settings)
        if mnssf := plan.variable_shapes["params"].get("mnssf"):
            stems.append(mnssf["encoder"]["conv_1_1"]["kernel"].shape[2])
    assert stems == [4, 5, 6, 6, 6]


def test_drawn_superpixels_favour_the_object_without_biasing_the_loss():
    labels = np.arange(64).reshape(8, 8, 1).repeat(8, 0).repeat(8, 1)
    example = {"labels": labels, "mask": np.uint8(255) * np.isin(labels, (27, 28, 35, 36))}
    augment, rng = TWOPHASE.recipes["fast"].augment, np.random.default_rng(0)
    draws = [augment(example, rng, None) for _ in range(200)]
    inside = np.isin([draw["chosen"] for draw in draws], (27, 28, 35, 36))
    assert inside.mean() > 0.3
    weighted = (inside * [draw["importance"] for draw in draws]).mean()
    assert weighted == pytest.approx(4 / 64, rel=0.1)


def test_the_recipe_paper():
    spans = Plan.of(TrainingConfig(model="twophase")).spans(1500)
    assert spans[-1].stop == 50_000 and not spans[-1].stage.frozen(("mnssf", "fc6", "kernel"))
    optimizer, weight = spans[-1].optimizer, np.float32(2)
    first, state = optimizer.update(np.float32(1), optimizer.init(weight), weight)
    second, _ = optimizer.update(np.float32(1), state, weight)
    np.testing.assert_allclose([first, second], -1e-3 * 1.01 * np.array([1, 1.9]), rtol=1e-6)


def test_dense_layers_load_as_the_convolutions_that_timm_stores(tmp_path):
    rng = np.random.default_rng(0)
    shapes = {
        "fc1.weight": (5, 4, 7, 7),
        "fc1.bias": (5,),
        "fc2.weight": (5, 5, 1, 1),
        "fc2.bias": (5,),
    }
    tensors = {
        f"pre_logits.{name}": rng.random(shape, np.float32) for name, shape in shapes.items()
    }
    safetensors.numpy.save_file(tensors, path := tmp_path / "vgg.safetensors")
    x = rng.random((7, 7, 4), np.float32)
    np.testing.assert_allclose(
        x.ravel() @ vgg16_dense_params(str(path))["fc6"]["kernel"],
        np.einsum("ochw,hwc->o", tensors["pre_logits.fc1.weight"], x),
        rtol=1e-5,
    )
