import importlib.util
import os
import shutil
import sys

import numpy as np
import pytest
import safetensors.numpy

import rgbd_jax
from rgbd_jax.data.synthetic.scenes import generate_scene
from rgbd_jax.images.depth import normalise_depth
from rgbd_jax.predict.export import normalise_in_graph
from tests.support import ROOT, python, scene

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


def test_only_an_earlier_export_is_replaced(trained, tmp_path, cli, monkeypatch):
    old = shutil.copytree(ROOT / "tests/formats/v1/run", tmp_path / "old")
    shipped = shutil.copy(old / "weights.safetensors", tmp_path / "shipped.safetensors")
    monkeypatch.setattr("rgbd_jax.predict.export.SHIPPED", shipped)
    safetensors.numpy.save_file({"a": np.ones(1)}, tmp_path / "foreign.safetensors")
    shutil.copy(trained / "weights.safetensors", tmp_path / "best.safetensors")
    (tmp_path / "link.safetensors").symlink_to(old / "weights.safetensors")
    (tmp_path / "folder.safetensors").mkdir()
    for name in ("shipped", "foreign", "best", "link", "folder", "old/exemplars/../weights"):
        outcome = cli("export", "--weights", "absent", "--out", tmp_path / f"{name}.safetensors")
        assert (outcome.status, f"{name}.safetensors is" in outcome.err) == (2, True)

    earlier = shutil.copy(old / "weights.safetensors", tmp_path / "earlier.safetensors")
    assert "holds their training photos" in cli("export", "--weights", old, "--out", earlier).err
    assert cli("export", "--weights", trained, "--out", earlier).status == 0
    assert rgbd_jax.load(earlier).spec.model == "rgdnet"


@needs_onnx
def test_only_an_onnx_file_of_ours_is_replaced(tmp_path, cli):
    import onnx

    model, out = onnx.ModelProto(ir_version=10), tmp_path / "m.onnx"
    foreign = model.SerializeToString()
    onnx.helper.set_model_props(model, {"rgbd_jax": '{"format_version": 1}'})
    for data, said in (
        (b"notes", "not an earlier export"),
        (foreign, "not an earlier export"),
        (model.SerializeToString(), "absent is not a file"),
    ):
        out.write_bytes(data)
        assert said in cli("export", "--weights", "absent", "--out", out).err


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
    import onnx
    import onnxruntime

    weights = [] if shipped else ["--weights", trained]
    # Apart, because the exporter patches JAX and Flax.
    done = python(
        "-m", "rgbd_jax", "export", *weights, "--near", "dark", "--out", tmp_path / "m.onnx"
    )
    assert (done.returncode, "agrees" in done.stdout) == (0, True), done.stderr
    model = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(model)
    assert ([each.version for each in model.opset_import], model.ir_version) == ([13], 7)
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
