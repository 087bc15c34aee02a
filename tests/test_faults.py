"""Commands under kills, a full disk, a read-only folder, a rival command and a damaged cache."""

import concurrent.futures
import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rgbd_jax.data import open_splits
from tests.support import ROOT, TINY, python, write_set

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses util-linux")

RUN = "-m rgbd_jax"
BUILD = """
import sys, tensorflow_datasets as tfds
from rgbd_jax.cli.messages import run_reporting
from rgbd_jax.data.builders import Nlpr
mode = tfds.download.GenerateMode.REUSE_CACHE_IF_EXISTS
config = tfds.download.DownloadConfig(manual_dir="data", download_mode=mode)
builder = Nlpr(data_dir=sys.argv[-1])
sys.exit(run_reporting(lambda: builder.download_and_prepare(download_config=config)))
"""
COMMANDS = {
    "predict": f"{RUN} predict data/train --weights run --outputs map mask cutout",
    "depth-plus": f"{RUN} depth-plus data/test/RGB --database few",
    "eval": f"{RUN} eval --pred data/train/GT --gt data/train/GT",
    "audit": f"{RUN} audit data",
    "train": f"{RUN} train --model rgdnet --data few --steps 9 --checkpoint-every 2 "
    + " ".join(TINY),
    "export": f"{RUN} export --weights run",
    "build": "build.py",
}
UNREPEATABLE = (".pdf", "metadata.json", "dataset_info.json", "-of-00001")


def start(name, out, *prefix, **environment):
    target = f"{out}/w.safetensors" if name == "export" else out
    return subprocess.Popen(
        [*prefix, sys.executable, *COMMANDS[name].split(), "--out", target],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
    )


def finish(process):
    errors = process.communicate(timeout=300)[1]
    assert "Traceback" not in errors, errors
    return process.returncode, errors


def results(out):
    """Returns the visible files, without those that only serve a run's progress."""
    passing = (".", "incomplete", "checkpoints", "tensorboard", "downloads")
    paths = [path.relative_to(out) for path in Path(out).rglob("*") if path.is_file()]
    if Path(out, "nlpr/1.0.0").exists():
        splits = open_splits(f"{out}/nlpr")
        assert [sample.read().mask.shape for s in splits for sample in s.samples] == [(48, 64)] * 30
    return {
        path: None if path.name.endswith(UNREPEATABLE) else (out / path).read_bytes()
        for path in paths
        if not any(part.startswith(passing) for part in path.parts)
    }


def assert_whole(out, expected):
    for path, data in results(out).items():
        assert path.name in ("run.json", "metrics.jsonl") or data == expected[path], path


@pytest.fixture(scope="module")
def folder(tmp_path_factory, dataset, trained):
    root = tmp_path_factory.mktemp("faults")
    shutil.copytree(dataset, root / "data")
    shutil.copytree(trained, root / "run")
    write_set(root / "few", "abcd")
    (root / "build.py").write_text(BUILD)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        yield root


@pytest.fixture(scope="module")
def unharmed(folder):
    """Returns a command's results, and for how long it was writing them."""
    found = {}

    def run(name):
        if name not in found:
            process = start(name, name)
            began = wait_for_files(name, process)
            assert finish(process)[0] == 0
            ended = max(path.stat().st_mtime for path in Path(name).rglob("*"))
            found[name] = results(name), ended - began
            assert found[name][0]
        return found[name]

    return run


def wait_for_files(out, process):
    while not any(Path(out).glob("*")) and process.poll() is None:
        time.sleep(0.002)
    return time.time()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_at_a_random_moment_leaves_whole_files_and_a_rerun_finishes(unharmed, name):
    expected, seconds = unharmed(name)
    with start(name, out := f"killed-{name}") as process:
        wait_for_files(out, process)
        time.sleep(max(random.Random(name).uniform(0.1, 0.9) * seconds, 0))
        process.kill()
    assert_whole(out, expected)
    assert finish(start(name, out))[0] == 0
    assert results(out) == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_is_named_and_loses_nothing(unharmed, name):
    expected, out = unharmed(name)[0], f"full-{name}"
    if name != "train":  # A finished run would have nothing to write.
        shutil.copytree(name, out)
    limit = {"train": 100_000, "build": 10_000}.get(name, 200)
    status, errors = finish(start(name, out, "prlimit", f"--fsize={limit}"))
    assert (status, "File too large" in errors) == (1, True), errors
    assert name == "build" or ".partial" not in errors
    assert_whole(out, expected)
    assert name == "train" or results(out) == expected


def test_a_log_that_cannot_grow_stops_training(tmp_path):
    code = f"""
import pathlib, resource
from rgbd_jax.training.logs import Logs
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
with Logs.open(pathlib.Path({str(tmp_path)!r}), 0, 999) as logs:
    for step in range(999):
        logs.step(step, "a long name for a stage", dict(loss=1.0, a=1, b=2, c=3))
"""
    errors = python("-c", code, timeout=60).stderr
    assert "File too large" in errors and "Exception in thread" not in errors


def test_a_damaged_build_is_repaired_and_a_newer_one_is_kept(unharmed):
    expected = unharmed("build")[0]
    version = shutil.copytree("build", Path("repaired")) / "nlpr/1.0.0"
    os.truncate(next(version.glob("*-test.*")), 100)
    assert (finish(start("build", "repaired"))[0], results("repaired")) == (0, expected)
    metadata = json.loads((version / "metadata.json").read_text())
    (version / "metadata.json").write_text(json.dumps(metadata | {"format_version": 2}))
    status, errors = finish(start("build", "repaired"))
    assert (status, "Upgrade rgbd-jax" in errors) == (2, True)


def unprivileged():
    return ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_read_only_folder_is_named(folder, name):
    (out := Path(f"closed-{name}")).mkdir(0o555)
    status, errors = finish(start(name, out, *unprivileged()))
    assert (
        status,
        any(cause in errors for cause in ("Permission denied", "is read-only")),
        out.name in errors,
    ) == (2, True, True), errors


@pytest.mark.parametrize("name", COMMANDS)
def test_two_commands_on_one_folder(unharmed, name):
    expected, out = unharmed(name)[0], f"shared-{name}"
    with concurrent.futures.ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(finish, [start(name, out) for _ in range(2)]))
    assert all(status == 0 or "by another process" in errors for status, errors in outcomes)
    assert results(out) == expected


def test_a_damaged_or_read_only_cache_changes_no_result(unharmed):
    cache = {"RGBD_JAX_CACHE": str(Path("cache").absolute())}

    def run(name, out, *prefix):
        status, errors = finish(start(name, out, *prefix, **cache))
        assert (status, results(out)) == (0, unharmed(name)[0])
        return errors

    for name in ("predict", "depth-plus"):
        run(name, f"first-{name}")
    for path in Path("cache").rglob("*"):
        if path.is_file() and path.name != "database.json":
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    (warning,) = run("predict", "second").splitlines()
    assert f"{Path('cache/jax').absolute()} is damaged" in warning and "Delete" in warning
    shutil.rmtree("cache/jax")
    assert not run("predict", "third")
    run("depth-plus", "fourth")
    shutil.rmtree("cache")
    Path("cache").mkdir(0o555)
    (warning,) = run("predict", "fifth", *unprivileged()).splitlines()
    assert "read-only" in warning


def test_damaged_kernels_name_the_folder_to_delete(tmp_path):
    code = """
import sys, numpy
from rgbd_jax.cli.messages import run_reporting
from rgbd_jax.transfer.gist import nearest_first
sys.exit(run_reporting(lambda: print(nearest_first(numpy.ones(2), numpy.tri(2)))))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert python("-c", code, env=environment).stdout == "[1 0]\n"
    for suffix, length in (("nbc", 99), ("nbi", 0)):
        os.truncate(damaged := next(tmp_path.rglob(f"*.{suffix}")), length)
        failed = python("-c", code, env=environment)
        assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
        assert str(damaged.parent) in failed.stderr.partition("Delete")[2]
    shutil.rmtree(damaged.parent)
    assert python("-c", code, env=environment).stdout == "[1 0]\n"
