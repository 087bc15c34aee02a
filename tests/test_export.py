import importlib.util
import os
import re
import shutil
import sys

import cv2
import numpy as np
import pytest
import safetensors.numpy
import scipy.special
from PIL import Image

import rgbd_jax
from rgbd_jax.data.synthetic.scenes import generate_scene
from tests.support import ROOT, python, save, scene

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
    assert (
        cli("export", "--weights", trained, "--out", earlier).status == 2
    )  # It may be the only copy.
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


@needs_onnx
@pytest.mark.parametrize("shipped", [True, False])
def test_the_guides_onnx_program_predicts_as_predict_does(
    shipped, trained, tmp_path, monkeypatch, cli
):
    import onnx

    weights = ["--near", "dark"] + ([] if shipped else ["--weights", trained])
    # Apart, because the exporter patches JAX and Flax.
    done = python("-m", "rgbd_jax", "export", *weights, "--out", tmp_path / "tuned.onnx")
    assert (done.returncode, "agrees" in done.stdout) == (0, True), done.stderr
    monkeypatch.chdir(tmp_path)
    model = onnx.load("tuned.onnx")
    onnx.checker.check_model(model)
    assert ([each.version for each in model.opset_import], model.ir_version) == ([13], 7)
    assert [each.name for each in model.graph.output] == ["saliency", "depth_rating"][: 1 + shipped]

    # Depth alone shows the object. It has a stereo shadow, a sky and a saturated margin.
    frame = generate_scene(51, "colour-fails", 640)
    rgb, depth, mask = (part[80:560].copy() for part in (frame.rgb, frame.depth, frame.mask))
    depth[np.roll(mask, -70, 1) & ~mask], depth[:, -40:], depth[:70, :300] = 0, 65535, 0
    if not shipped:  # A block for each of the net's 32x32 pixels, or resizing would hide errors.
        depth = depth[7::15, 10::20].repeat(15, 0).repeat(20, 1)
    save(tmp_path / "frames/RGB/0001.jpg", rgb)
    save(tmp_path / "frames/depth/0001.png", depth)
    assert cli("predict", "frames", *weights, "--out", "maps").status == 0
    expected = np.asarray(Image.open("maps/0001.png")) / 255

    guide, names = (ROOT / "docs/guides.md").read_text(), {}
    program = re.search(r"```python\n(import cv2.*?)```", guide, re.DOTALL)[1]
    exec(program if shipped else program.replace("saliency, rating =", "(saliency,) ="), names)
    logits = cv2.resize(scipy.special.logit(names["saliency"][0].clip(1e-6, 1 - 1e-6)), (640, 480))
    gap = np.abs(scipy.special.expit(logits) - expected).mean()
    assert gap < (0.0025 if shipped else 0.005) and expected.std() > 0.1
    assert (names["mask"] == (expected > 0.5)).mean() > 0.98
