"""`rgbd-jax cache`, and what training says of the disk."""

import re
import shutil
import types

import pytest

from tests.support import TINY, imported_by, python, write_set

TRAIN = ["train", *TINY, "--model", "rgdnet", "--recipe", "fast"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RGBD_JAX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def said(name, text):
    return float(re.search(rf"{re.escape(name)} +([\d.]+) MB", text)[1])


def test_the_cache_is_shown_and_only_our_files_are_cleared(cache, tmp_path, cli):
    code = """
import jax, numpy as np
from rgbd_jax import runtime
from rgbd_jax._util import caching
runtime.cache_compilation()
jax.jit(lambda x: x + 1)(1)
for folder in ("features/1-0a1b2c3d", "cues/1-1-896-0a1b2c3d0a1b2c3d"):
    caching.cached(folder, np.ones(1), lambda: {"a": np.zeros(250_000)}, compress=False)
"""
    assert python("-c", code).returncode == 0
    data = write_set(tmp_path / "data", "ab")
    assert cli("depth-plus", data / "RGB", "--database", data, "--out", tmp_path / "o").status == 0
    exemplars = megabytes(cache / "exemplars")
    assert len(list(cache.iterdir())) == 5
    theirs = ["a.txt", "jax/notes.py", "features/1-mine/a.npz", "exemplars/database.json"]
    for name in theirs:
        (cache / name).parent.mkdir(exist_ok=True)
        (cache / name).write_bytes(bytes(10**6))

    shown = cli("cache").out
    assert str(cache) in shown and (said("features/", shown), said("cues/", shown)) == (2, 2)
    assert said("exemplars/", shown) == pytest.approx(exemplars, abs=0.05)
    assert cli("cache", "--clear").status == 0
    left = {path.relative_to(cache).as_posix() for path in cache.rglob("*")}
    assert left == {*theirs, "jax", "features", "features/1-mine", "exemplars"}


def test_a_cache_that_is_not_there_stays_so(cache, cli):
    assert "Removed 0.0 MB" in cli("cache", "clear").out
    assert not {"jax", "numpy"} & imported_by("cache")
    assert not cache.exists()


def test_training_says_what_it_then_takes(cache, dataset, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=10**6))
    run = tmp_path / "run"
    outcome = cli(*TRAIN, "--steps", 6, "--data", dataset / "train", "--out", run)
    assert (outcome.status, "only 1.0 MB is free" in outcome.err) == (0, True)
    weights = (run / "weights.safetensors").stat().st_size / 1e6
    assert said("weights", outcome.out) == pytest.approx(weights, abs=0.1)
    three = 3 * megabytes(run / "checkpoints")
    assert said("checkpoints", outcome.out) == pytest.approx(three, rel=0.1)
    # 24 scenes of 32x32 pixels, each with 3 bytes of colour, 4 of depth and 1 of mask.
    assert said("until it ends", outcome.out) == round(24 * 32 * 32 * 8 / 1e6, 1)
