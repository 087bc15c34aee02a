import pickle

import pytest

from rgbd_jax._util.parallel import thread_map
from rgbd_jax.data import open_splits
from rgbd_jax.data.audit.surveys import check
from rgbd_jax.data.discovery import folders
from rgbd_jax.data.sources import training_splits
from rgbd_jax.images import normalise_depth
from tests.support import write_set


@pytest.fixture
def reads(monkeypatch):
    photos, read_frame = [], folders.read_frame

    def counted(photo, *others, **options):
        photos.append(photo)
        return read_frame(photo, *others, **options)

    monkeypatch.setattr(folders, "read_frame", counted)
    return photos


@pytest.mark.parametrize("near", ["dark", "bright"])
def test_a_samples_near_makes_its_object_high(tmp_path, near):
    for sample in open_splits(write_set(tmp_path, "abc", near=near))[0].samples:
        sample = pickle.loads(pickle.dumps(sample))
        frame = sample.read()
        depth = normalise_depth(frame.depth, sample.near)
        assert sample.near == near and depth[frame.mask].mean() > depth[~frame.mask].mean()


def test_near_is_measured_once_and_only_when_asked_for(tmp_path, reads):
    write_set(tmp_path, "1234")
    samples = open_splits(write_set(tmp_path, "5", near="bright"))[0].samples
    assert repr(samples) and not reads
    assert list(thread_map(lambda sample: sample.near, samples, 4)) == ["dark"] * 5
    assert len(reads) == 5


def test_a_command_reads_each_scene_once(tmp_path, reads):
    splits, _ = training_splits([write_set(tmp_path, "abc")])
    (found,) = check(splits, None, roles=("depth",), needs_polarity=True)
    assert ([s.near for s in found.split.samples], len(reads)) == (["dark"] * 3, 3)


@pytest.mark.parametrize(
    ("dark", "bright", "mask"),
    [("12", "34", "GT/{}.png"), ("1", "", "GT/{}.png"), ("12", "", None)],
)
def test_a_near_that_cannot_be_known_is_warned_of_once(tmp_path, caplog, dark, bright, mask):
    names = ("RGB/{}.jpg", "depth/{}.png", mask)
    write_set(write_set(tmp_path, dark, names), bright, names, near="bright")
    assert {sample.near for sample in open_splits(tmp_path)[0].samples} == {None}
    assert caplog.text.count("`sample.near` is None") == 1
