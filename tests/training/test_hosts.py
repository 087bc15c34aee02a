"""Several devices, and several processes on loopback, against one device."""

import json
import os
import shutil
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

from rgbd_jax.cli.main import main
from rgbd_jax.weights import read_weights
from tests.support import ROOT, TINY

OPTIONS = [*TINY, "--model", "rgdnet", "--steps", "4", "--checkpoint-every", "1"]


def launch(data, out, *options, devices=1):
    environment = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    # Keeps every checkpoint, as if the run had been stopped at any of them.
    code = "import sys; from rgbd_jax.weights.checkpoints import Checkpoints as C\n"
    code += "C.prune = lambda *_: None; from rgbd_jax.cli.main import main; sys.exit(main())"
    return subprocess.Popen(
        [sys.executable, "-c", code, "train", *OPTIONS, "--data", data, "--out", out, *options],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(processes):
    try:
        return [(process.communicate(timeout=240)[0], process.wait()) for process in processes]
    finally:
        for process in processes:
            process.kill()


def two_hosts(data, out, *second):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = ["--coordinator", address, "--hosts", "2", "--host"]
    leader = launch(data, out, *options, "0")
    return finish([leader, launch(data, out.with_name("unused"), *options, "1", *second)])


def assert_same(run, other):
    losses = (
        [json.loads(line)["loss"] for line in (each / "metrics.jsonl").read_text().splitlines()]
        for each in (run, other)
    )
    np.testing.assert_allclose(*losses, rtol=1e-4)
    trees = (read_weights(each / "weights.safetensors")[0] for each in (run, other))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=3e-5), *trees)


def rewind(run):
    (run / "weights.safetensors").unlink()
    for step in ("3", "4"):
        shutil.rmtree(run / "checkpoints" / step)


@pytest.fixture(scope="module")
def alone(dataset, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "alone"
    arguments = ["train", *OPTIONS, "--data", str(dataset / "train"), "--out", str(run)]
    assert main(arguments) == 0
    return run


@pytest.mark.parametrize("hosts", [1, 2])
def test_sharing_the_batch_changes_nothing_and_one_device_resumes(
    hosts, alone, dataset, tmp_path, cli
):
    run, data = tmp_path / "run", dataset
    ended = two_hosts(data, run) if hosts == 2 else finish([launch(data, run, devices=4)])
    assert [status for _, status in ended] == [0] * hosts, ended
    assert ("x 2 on 2 hosts" if hosts == 2 else "x 4") in ended[0][0]
    assert (run / "results.json").exists() and not (tmp_path / "unused").exists()
    assert_same(run, alone)
    if hosts == 2:
        rewind(run)
        assert "from step 2" in two_hosts(data, run)[0][0]
        assert_same(run, alone)
    rewind(run)
    assert "from step 2" in cli("train", *OPTIONS, "--data", data, "--out", run).out
    assert_same(run, alone)


def test_hosts_with_different_jobs_are_refused(dataset, tmp_path):
    ended = two_hosts(dataset / "train", tmp_path / "run", "--seed", "1")
    assert [("hosts differ" in text, status) for text, status in ended] == [(True, 2)] * 2


def test_a_mistake_on_one_host_ends_all(dataset, tmp_path):
    (tmp_path / "run/other").mkdir(parents=True)
    (leader, first), (follower, second) = two_hosts(dataset / "train", tmp_path / "run")
    assert ("is not a run" in leader, first) == (True, 2)
    assert ("Another host" in follower, "Traceback" in follower, second) == (True, False, 1)
