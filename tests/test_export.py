import importlib.util
import os
import sys

import numpy as np
import pytest

import rgbd_jax
from rgbd_jax.data.scenes import generate_scene
from rgbd_jax.images.depth import normalise_depth
from rgbd_jax.predict.export import normalise_in_graph
from tests.support import python, scene

needs_onnx = pytest.mark.skipif(
    not os.environ.get("CI") and not importlib.util.find_spec("jax2onnx"),
    reason="the extra `onnx` is not installed",
)


def test_safetensors_predict_as_their_run_does(trained, tmp_path, cli):
    assert cli("export", "--weights", trained, "--out", tmp_path / "w.safetensors").status == 0
    maps = (rgbd_jax.load(each)(*scene(0)[:2]) for each in (trained, tmp_path / "w.safetensors"))
    np.testing.assert_array_equal(*maps)
    assert cli("export", "--out", trained / "weights.safetensors").status == 2
    assert "must end in" in cli("export", "--out", tmp_path / "w.pt").err


def test_a_missing_extra_is_named(tmp_path, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax2onnx", None)
    assert "extra `onnx`" in cli("export", "--out", tmp_path / "w.onnx").err


@pytest.mark.parametrize("near", ["dark", "bright"])
def test_the_graph_normalises_depth_as_the_library_does(near):
    raw = np.float32(generate_scene(1).depth)
    raw[5, 5], raw[9, 9], raw[:, -12:] = 60000, np.nan, 0
    raw[:8, 20:], raw[-6:, :50], raw[20:30, :5] = 65535, -9999, 1e10
    raw[5, 5] = 9000
    batch = np.stack([raw, 0 * raw, np.full_like(raw, 3)])
    gap = np.abs(
        normalise_in_graph(batch, near)[..., 0]
        - np.array([normalise_depth(d, near) for d in batch])
    )
    read = (raw > 0) & (raw < 65535)
    assert gap[0][read].max() < 1e-5 and gap[0][~read].mean() < 0.05 and not gap[1:].any()


@needs_onnx
@pytest.mark.parametrize("shipped", [True, False])
def test_onnx_predicts_as_the_library_does(shipped, trained, tmp_path):
    import onnxruntime

    weights = [] if shipped else ["--weights", trained]
    # Apart, because the exporter patches JAX and Flax.
    done = python(
        "-m", "rgbd_jax", "export", *weights, "--near", "dark", "--out", tmp_path / "m.onnx"
    )
    assert (done.returncode, "agrees" in done.stdout) == (0, True), done.stderr
    predictor = rgbd_jax.load(*weights[1:])
    frames = [generate_scene(seed, size=predictor.spec.size) for seed in (50, 51)]
    feed = {
        "rgb": np.array([f.rgb for f in frames]),
        "depth": np.float32([f.depth for f in frames]),
    }
    outputs = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feed)
    expected = [predictor(frame.rgb, frame.depth, "dark") for frame in frames]
    assert (
        len(outputs) == 1 + shipped and np.abs(outputs[0] - expected).mean() < 6e-3
    )  # Holes differ.
