"""The manual's code runs, and its commands run on tiny data or at least parse."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rgbd_jax.cli.main import app
from rgbd_jax.models import MODELS
from tests.support import ROOT, TINY, scene, write_set

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALL = {
    "bpgnet-lite": ["--size", "56", "--steps", "3", "--batch", "4"],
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
        "depths": [each[1] / 5000 for each in scenes],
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


@pytest.mark.parametrize(
    "page", ["README.md", "docs/bpgnet.md", "docs/depth-plus.md", "docs/evaluation.md"]
)
def test_a_pages_code(page):
    run_code(page)


def test_prediction(cli):
    shutil.copy("runs/mine/weights.safetensors", "expected")
    for _, *words in commands("docs/prediction.md"):
        assert words[-1].endswith(".onnx") or cli(*words).status == 0
    assert Path("mine.safetensors").read_bytes() == Path("expected").read_bytes()
    assert run_code("docs/prediction.md")["found"].cutout.shape == (48, 64, 4)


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
    assert Path("results-tuned/cutouts/0001.png").exists()
    assert run_code("docs/guides.md", "From a camera's frames")["mask"].shape == (48, 64)


def test_the_modules_in_a_users_own_loops():
    assert run_code("docs/guides.md", "The modules in your own net")["loss"] < 0.5


def test_a_model_added_as_the_architecture_says(cli):
    try:
        run_code("docs/architecture.md")
        outcome = cli("train", "--model", "small", "--size", 32, "--data", "DIR", "--out", "small")
        assert (outcome.status, Path("small/results.json").exists()) == (0, True)
    finally:
        MODELS.pop("small", None)
