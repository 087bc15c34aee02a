"""Only a checkpoint whose files have changed is passed over, and none is lost that way."""

import os

import numpy as np
import orbax.checkpoint as ocp
import pytest

from rgbd_jax.errors import RunError
from rgbd_jax.weights.checkpoints import Checkpoints

STATE = {"variables": {"a": np.arange(10**4, dtype="f"), "b": np.ones(3, "f")}}


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def largest(folder):
    return max(folder.rglob("*"), key=lambda path: path.is_file() and path.stat().st_size)


@pytest.fixture
def checkpoints(tmp_path):
    saved = Checkpoints(tmp_path)
    for step in (1, 2):
        saved.save(step, STATE)
    return saved


@pytest.mark.parametrize("listed", [True, False], ids=["now", "as 0.1.0 wrote it"])
def test_a_librarys_error_is_not_damage(checkpoints, tmp_path, monkeypatch, listed):
    if not listed:
        (tmp_path / "2/files.json").unlink()
    before, restore = files(tmp_path), ocp.Checkpointer.restore

    def fails_on_the_newest(self, folder, **options):
        if folder.name == "2":
            raise ValueError("DATA_LOSS: unknown format version")
        return restore(self, folder, **options)

    with monkeypatch.context() as patch, pytest.raises(RunError, match="unknown format version"):
        patch.setattr(ocp.Checkpointer, "restore", fails_on_the_newest)
        checkpoints.restore(lambda _: STATE)
    assert files(tmp_path) == before
    assert checkpoints.restore(lambda _: STATE)[0] == 2


def test_a_state_that_is_now_laid_out_otherwise_is_not_damage(checkpoints):
    with pytest.raises(RunError, match="show no damage"):
        checkpoints.restore(lambda _: {"variables": {"a": STATE["variables"]["a"]}})


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: os.truncate(largest(folder), 100),
        lambda folder: largest(folder).unlink(),
        lambda folder: [os.truncate(folder / name, 0) for name in files(folder)],
        lambda folder: [(folder / name).unlink() for name in files(folder)],
    ],
    ids=["cut", "lost", "all cut", "all lost"],
)
def test_a_damaged_checkpoint_is_passed_over_and_kept(checkpoints, tmp_path, damage):
    damage(tmp_path / "2")
    remains = files(tmp_path / "2")
    assert checkpoints.restore(lambda _: STATE)[0] == 1
    checkpoints.set_aside(2)
    checkpoints.save(2, STATE)
    checkpoints.prune(1)
    assert sorted(os.listdir(tmp_path)) == ["2", "2.damaged-1"]  # noqa: PTH208
    assert files(tmp_path / "2.damaged-1") == remains
