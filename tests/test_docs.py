"""The manual's code runs, and its commands run on tiny data or at least parse."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rgbd_jax
from rgbd_jax.cli.main import app
from rgbd_jax.models import MODELS
from rgbd_jax.weights import read_weights
from tests.support import ROOT, TINY, scene, write_set

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALL = {
    "bpgnet-lite": ["--size", "196", "--steps", "3", "--batch", "4"],
    "ablate": [
        "--width",
        "2",
        "--size",
        "16",
        "--backbone",
        "random",
        "--recipe",
        "fast",
        "--steps",
        "2",
    ],
    "--model=bpgnet": [*TINY, "--recipe", "fast", "--steps", "2"],
}


def blocks(page, language, section=""):
    text = (ROOT / page).read_text()
    text = text.split(f"## {section}\n")[1].split("\n## ")[0] if section else text
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page, section=""):
    for block in blocks(page, "sh", section):
        for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
            words = shlex.split(line.replace("python train.py", "rgbd-jax train"), comments=True)
            if words[:1] in (["rgbd-jax"], ["tfds"]):
                yield words


def run_commands(cli, page, section=""):
    for program, *words in commands(page, section):
        if program == "tfds" or words[-1].endswith(".onnx"):
            subprocess.run([Path(sys.executable).with_name(program), *words], check=True)
        else:
            outcome = cli(*words, *next((SMALL[word] for word in words if word in SMALL), []))
            assert outcome.status == 0, (words, outcome.err)


def run_code(page, section=""):
    rgb, depth, mask = scene(0)
    scenes = [scene(seed) for seed in range(1, 4)]
    names = {
        "rgb": rgb,
        "depth": depth,
        "mask": mask,
        "saliency": mask / 255,
        "pairs": [(mask, mask)],
        "names": list("abc"),
        "photos": [each[0] for each in scenes],
        "depths": [rgbd_jax.images.normalise_depth(each[1], "dark") for each in scenes],
        "masks": [each[2] > 0 for each in scenes],
        "__name__": __name__,
    }
    assert blocks(page, "python", section)
    for block in blocks(page, "python", section):
        exec(block, names)
    return names


def needs(package):
    absent = not os.environ.get("CI") and not importlib.util.find_spec(package)
    return pytest.mark.skipif(absent, reason="an extra is not installed")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, dataset, trained):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "built"))
    shutil.copytree(dataset, "DIR")
    shutil.copytree(trained, "runs/mine")
    write_set(tmp_path, ["one"], ("photo.jpg", "depth.png", None))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for program, *words in commands(page):
        if program == "rgbd-jax":
            app.parse_args(words, exit_on_error=False)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def overlap(saliency, mask):
    found, truth = np.asarray(saliency) > 0.5, mask > 0
    return (found & truth).sum() / (found | truth).sum()


def test_the_readmes_code_finds_and_scores_the_object():
    names = run_code("README.md")
    assert (
        overlap(names["saliency"], names["mask"]) > 0.7 and 0.8 < names["scores"]["s_measure"] < 1
    )


def test_the_code_on_bpgnet_gives_every_map_and_a_loss():
    names = run_code("docs/bpgnet.md")
    assert len(names["out"].sides) == 22 and 1 < names["loss"] < np.inf


def test_the_code_on_backbones_fills_both_encoders():
    params = run_code("docs/backbones.md")["variables"]["params"]
    np.testing.assert_equal(
        params["colour_encoder"], params["depth_encoder"]
    )  # Unlike random ones.


def test_the_code_on_depth_plus_lifts_the_object():
    names = run_code("docs/depth-plus.md")
    depth, mask = names["result"].depth_plus, names["mask"] > 0
    assert depth[mask].mean() > depth[~mask].mean() + 0.1


def test_the_code_on_evaluation_scores_a_perfect_map():
    names = run_code("docs/evaluation.md")
    assert names["scores"]["mae"] == names["summary"].scores["mae"] == 0


def test_prediction(cli):
    for _, *words in commands("docs/prediction.md"):
        assert words[-1].endswith(".onnx") or cli(*words).status == 0
    exported, trained = (Path(p) for p in ("mine.safetensors", "runs/mine/weights.safetensors"))
    np.testing.assert_equal(read_weights(exported), read_weights(trained))
    assert overlap(Image.open("maps/masks/photo.png"), scene(0)[2]) > 0.7
    assert overlap(run_code("docs/prediction.md")["found"].cutout[..., 3] / 255, scene(0)[2]) > 0.7


@needs("apache_beam")
def test_the_researchers_guide(cli):
    Path("datasets").symlink_to(ROOT / "datasets")
    run_commands(cli, "docs/guides.md", "From downloads to a paper's table")
    assert "\nbpgnet &" in Path("report/results.tex").read_text()


@needs("jax2onnx")
def test_the_engineers_guide(cli):
    write_set(Path("frames"), ["0001"], ("RGB/{}.jpg", "depth/{}.png", None), seed=50)
    write_set(Path("mine"), "abcd")
    write_set(Path("held-out"), "ef", seed=20)
    run_commands(cli, "docs/guides.md", "From a camera's frames")
    alpha = np.asarray(Image.open("results/cutouts/0001.png"))[..., 3] / 255
    assert overlap(alpha, scene(50)[2]) > 0.7
    tuned = np.asarray(Image.open("results-tuned/cutouts/0001.png"))[..., 3] > 127
    assert overlap(run_code("docs/guides.md", "From a camera's frames")["mask"], tuned) > 0.7


def test_the_modules_in_a_users_own_loops():
    assert run_code("docs/guides.md", "The modules in your own net")["loss"] < 0.5


def test_a_model_added_as_the_architecture_says(cli):
    try:
        run_code("docs/architecture.md")
        options = ["--size", 32, "--width", 12, "--steps", 200, "--data", "DIR", "--out", "small"]
        assert cli("train", "--model", "small", *options).status == 0
        assert json.loads(Path("small/results.json").read_text())["s_measure"] > 0.6
        assert rgbd_jax.load("small").variables["params"]["head"]["logits"]["kernel"].shape[2] == 12
    finally:
        MODELS.pop("small", None)


@needs("jax2onnx")
def test_a_users_model_goes_from_an_idea_to_its_table(cli, monkeypatch):
    import onnxruntime

    model, program = blocks("docs/own-model.md", "python")
    assert len(model.splitlines()) <= 25 and "rgbd_jax" not in model
    Path("net.py").write_text(model)
    run_commands(cli, "docs/own-model.md")
    results = json.loads(Path("report/results.json").read_text())["results"]
    assert [row["method"] for row in results] == ["wide", "seed-0", "seed-1"]
    scores = [row["s_measure"] for row in results]
    assert len(set(scores)) == 3 and min(scores) > 0.55
    assert rgbd_jax.evaluate(pred="maps", gt="DIR")["s_measure"] == pytest.approx(
        scores[0], abs=0.01
    )
    assert onnxruntime.InferenceSession("wide.onnx").get_inputs()[0].shape[1:] == [64, 64, 3]
    monkeypatch.syspath_prepend(Path.cwd())
    exec(program, names := dict(zip(("rgb", "depth"), scene(0), strict=False)))
    assert names["results"]["s_measure"] > 0.6 and names["logits"].shape == (8, 64, 64, 1)
    assert names["inside"].features["Conv_0"].shape == (32, 32, 40)
