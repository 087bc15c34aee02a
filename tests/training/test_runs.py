import json
import shutil
import signal
import subprocess
import sys
import time

import filelock
import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
from PIL import Image

import rgbd_jax
from rgbd_jax.cli.main import main
from rgbd_jax.training import loop
from rgbd_jax.training.config import TrainingConfig
from rgbd_jax.training.jobs import open_job
from rgbd_jax.weights import read_weights, write_weights
from rgbd_jax.weights.checkpoints import Checkpoints
from tests.support import ROOT, TINY, imported_by, save, scene, write_set

# 7 steps of RGDNet, 7 of DGRNet and 2 of both.
PAPER = [*TINY, "--fusion", "add", "--steps", "16", "--checkpoint-every", "3"]
FAST = [*TINY, "--model", "rgdnet", "--recipe", "fast", "--steps", "150", "--learning-rate", "0.02"]


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def reference(dataset, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "paper"
    assert main(["train", *PAPER, "--data", str(dataset / "train"), "--out", str(run)]) == 0
    return run


def test_a_run_learns_and_leaves_its_record(trained):
    results, record = (
        json.loads((trained / name).read_text()) for name in ("results.json", "run.json")
    )
    assert (results["count"], results["training_overlap"]) == (6, [])
    assert results["s_measure"] > 0.8 and results["mae"] < 0.08
    assert [line["step"] for line in metrics(trained)] == list(range(1, 151))
    assert (record["settings"]["steps"], record["finished"], "jax" in record["versions"]) == (
        150,
        True,
        True,
    )
    assert [list(split["near"].values()) for split in record["data"]["splits"]] == [["dark"]]
    assert [path.name for path in (trained / "checkpoints").iterdir()] == ["150"]
    assert b"joint/loss" in next((trained / "tensorboard").iterdir()).read_bytes()
    for picture in ("predictions.png", "samples/step_0000150.png"):
        assert np.asarray(Image.open(trained / picture)).std() > 30


def test_the_papers_stages_run_in_order(reference):
    lines = metrics(reference)
    assert [line["stage"] for line in lines] == ["rgdnet"] * 7 + ["dgrnet"] * 7 + ["joint"] * 2
    rates = ([5e-4] * 4 + [5e-5] * 3) * 2 + [5e-4] * 2
    np.testing.assert_allclose([line["learning_rate"] for line in lines], rates, rtol=1e-6)


def test_a_killed_run_resumes_to_the_same_bits(reference, dataset, tmp_path, cli):
    arguments = [*PAPER, "--data", dataset / "train", "--out", run := tmp_path / "run"]
    for stop, marker, status in (
        (signal.SIGKILL, "checkpoints/3", -signal.SIGKILL),  # Within a stage.
        (signal.SIGTERM, "checkpoints/7", 130),  # At the start of the next.
        (signal.SIGKILL, "checkpoints/14", -signal.SIGKILL),  # Between the two phases.
    ):
        with subprocess.Popen([sys.executable, ROOT / "train.py", *arguments]) as process:
            while not (run / marker).exists() and process.poll() is None:
                time.sleep(0.005)
            process.send_signal(stop)
        assert process.returncode == status
    (run / "checkpoints/14/_METADATA").write_text("{")  # Damaged: the one before must serve.
    with pytest.raises(rgbd_jax.InputError, match=r"at step 12, .* untrained until step 14"):
        rgbd_jax.load(run)
    outcome = cli("train", *arguments)
    assert (outcome.status, "from step 12" in outcome.out, "damaged" in outcome.err) == (
        0,
        True,
        True,
    )
    assert (run / "weights.safetensors").read_bytes() == (
        reference / "weights.safetensors"
    ).read_bytes()
    assert metrics(run) == metrics(reference)


def test_the_other_polarity_trains_to_the_same_bits(reference, tmp_path):
    data = write_set(tmp_path / "bright", [f"a{index:02}" for index in range(24)], near="bright")
    loaded = imported_by("train", *PAPER, "--data", data, "--out", tmp_path / "run")
    assert not loaded & {"tensorflow", "tensorflow_datasets"}
    np.testing.assert_equal(
        *(read_weights(run / "weights.safetensors") for run in (tmp_path / "run", reference))
    )


def test_a_finished_run_is_left_alone(trained, dataset, tmp_path, cli):
    before = contents(trained)
    outcome = cli("train", *FAST, "--data", dataset, "--out", trained)
    assert (outcome.status, "already finished" in outcome.out) == (0, True)
    outcome = cli("train", *FAST, "--seed", 1, "--data", dataset, "--out", trained)
    assert (outcome.status, "--seed was 0 and is now 1" in outcome.err) == (2, True)
    save(shutil.copytree(dataset, tmp_path / "other") / "train/GT/a00.png", scene(99)[2])
    outcome = cli("train", *FAST, "--data", tmp_path / "other", "--out", trained)
    assert (outcome.status, "training scenes" in outcome.err) == (2, True)
    with filelock.FileLock(trained / ".lock"):
        assert "another process" in cli("train", *FAST, "--data", dataset, "--out", trained).err
    assert contents(trained) == before


def test_a_loss_that_is_not_finite_stops_the_run(dataset, tmp_path, cli, monkeypatch):
    prepare = loop.prepare_sample

    def poisoned(how, sample):
        example = prepare(how, sample)
        return {**example, "depth": example["depth"] * np.nan} if sample.name == "a05" else example

    monkeypatch.setattr(loop, "prepare_sample", poisoned)
    outcome = cli("train", *FAST, "--checkpoint-every", 1, "--data", dataset, "--out", tmp_path)
    assert (outcome.status, "not finite" in outcome.err, "a05.jpg" in outcome.err) == (
        1,
        True,
        True,
    )
    assert f"checkpoint of step {len(metrics(tmp_path))} is kept" in outcome.err
    assert np.isfinite(rgbd_jax.load(tmp_path)(*scene(0)[:2])).all()


def test_a_failed_save_fails_the_run(dataset, tmp_path, cli, monkeypatch):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(ocp.Checkpointer, "save", full)
    outcome = cli("train", *FAST, "--checkpoint-every", 1, "--data", dataset, "--out", tmp_path)
    assert (outcome.status, "No space left" in outcome.err) == (1, True)
    assert not (tmp_path / "weights.safetensors").exists()


def test_every_command_gives_the_detector_a_quarter_of_the_demo():
    _, training, testing, _ = open_job(TrainingConfig(model="twophase"))
    assert [len(split.samples) for split in (*training, *testing)] == [100, 12]


def test_the_demo_says_so_and_learns_in_bfloat16(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli(
        "train", *TINY, "--model", "dgrnet", "--precision", "bfloat16", "--learning-rate", 0.02
    )
    assert (
        outcome.out.startswith("This is the demo") and "--data DIR" in outcome.out.splitlines()[1]
    )
    assert json.loads((tmp_path / "runs/dgrnet-demo/results.json").read_text())["s_measure"] > 0.7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--size", "100"], "multiple of 16"),
        (["--model", "vgg"], "Choose from bpgnet"),
        (["--steps", "2"], "at least 3"),
        (["--batch", "0"], "above 0"),
        (["--recipe", "slow"], "paper"),
        (["--model", "idsf", "--backbone", "timm/vgg16.tv_in1k"], "does not apply"),
        (["--model", "bpgnet-lite", "--crop", "0.8"], "does not apply"),
        (["--model", "rgdnet", "--fusion", "add"], "does not apply"),
        (["--width", "4", "--no-cfe", "--backbone", "missing.safetensors"], "is not a file"),
        (["--sources", "cs"], "does not apply"),
        (["--recipe", "tune"], "has no recipe"),
        (["--coordinator", "here"], "ADDRESS:PORT"),
        (["--hosts", "2"], "need --coordinator"),
        (["--sample", "30"], "leaves none"),
        (["--init", "shipped", "--width", "4"], "are of bpgnet-lite"),
        (["--test", "nowhere"], "neither a folder nor a dataset"),
    ],
)
def test_a_mistake_gets_one_message_and_claims_nothing(dataset, tmp_path, cli, arguments, message):
    outcome = cli("train", *arguments, "--data", dataset, "--out", tmp_path / "run")
    assert (outcome.status, message in outcome.err) == (2, True)
    assert not (tmp_path / "run/run.json").exists()


@pytest.mark.skipif(
    jax.default_backend() != "cpu" or jax.config.jax_platforms is not None,
    reason="a device is chosen",
)
def test_an_unused_nvidia_card_is_pointed_out(trained, dataset, tmp_path, cli, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for visible, told in (("0", True), ("", False)):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert (
            "jax[cuda12]" in cli("train", *FAST, "--data", dataset, "--out", trained).err
        ) == told


def test_a_folder_of_other_things_is_not_trained_in(dataset, cli):
    assert "is not a run" in cli("train", "--data", dataset, "--out", dataset).err


def test_weights_from_the_recipe_paper_need_a_polarity(reference, dataset, tmp_path, cli):
    outcome = cli("predict", dataset / "test", "--weights", reference, "--out", tmp_path)
    assert (outcome.status, "--near dark" in outcome.err) == (2, True)


def test_an_ablation_trains_and_tabulates_its_rows(dataset, tmp_path, cli):
    options = ["--width", 4, "--size", 16, "--backbone", "random", "--recipe", "fast", "--steps", 2]
    assert (
        cli(
            "ablate", "--data", dataset, "--out", tmp_path, "--rows", "b-r", "b-gca-d", *options
        ).status
        == 0
    )
    rows = [
        line.split(" | ")[0]
        for line in (tmp_path / "report/results.md").read_text().splitlines()[4:6]
    ]
    assert rows == ["| B (R)", "| B+GCA (D)"]
    spec = rgbd_jax.load(tmp_path / "b-gca-d").spec
    assert (spec.model, spec.options["gca"], spec.options["afe"]) == ("dgrnet", True, False)


def test_damaged_weights_are_written_again_from_the_checkpoint(trained, dataset, tmp_path, cli):
    weights = shutil.copytree(trained, tmp_path / "copy") / "weights.safetensors"
    weights.write_bytes(b"cut")
    assert cli("train", *FAST, "--data", dataset, "--out", weights.parent).status == 0
    assert weights.read_bytes() == (trained / "weights.safetensors").read_bytes()
    write_weights(weights, {}, {"format_version": 99})
    assert "Upgrade" in cli("train", *FAST, "--data", dataset, "--out", weights.parent).err


def test_one_changed_bit_in_a_checkpoint_is_noticed(tmp_path):
    checkpoints, state = (
        Checkpoints(tmp_path),
        {"variables": np.random.default_rng(0).random(10**5, np.float32)},
    )
    for step in (1, 2):
        checkpoints.save(step, state)
    largest = max((tmp_path / "2").rglob("*"), key=lambda path: path.stat().st_size)
    data = bytearray(largest.read_bytes())
    data[len(data) // 2] ^= 1
    largest.write_bytes(data)
    assert checkpoints.restore(lambda _: state)[0] == 1


def test_a_run_remembers_what_its_init_was_trained_on(trained, dataset, tmp_path, cli):
    options = [*TINY, "--recipe", "fast", "--steps", 1, "--init", trained, "--out", tmp_path]
    options += ["--data", dataset / "test", "--test", dataset / "train"]
    assert "are of rgdnet" in cli("train", *options, "--model", "dgrnet").err
    assert (
        "fail at 80"
        in cli("train", *options[:2], "--size", 80, *options[4:], "--model", "rgdnet").err
    )
    assert len(json.loads((tmp_path / "results.json").read_text())["training_overlap"]) == 24
