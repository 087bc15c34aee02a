"""Building, reopening and retrieving from the exemplar database."""

import dataclasses
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from rgbd_jax import InputError
from rgbd_jax._util.parallel import thread_map
from rgbd_jax.errors import RunError
from rgbd_jax.transfer import Database, estimate, open_database


@pytest.fixture
def build(tmp_path, exemplar, settings):
    """Opens a database of three discs, and returns it with the number of exemplars read."""

    def run(fingerprint="a", count=3, load=exemplar, **changes):
        read = []
        database = open_database(
            tmp_path,
            fingerprint,
            lambda index: read.append(index) or load(index),
            count,
            dataclasses.replace(settings, **changes),
        )
        return database, len(read)

    return run


def test_it_is_built_once_and_opens_from_its_folder_alone(build, tmp_path, settings, exemplar):
    built, read = build()
    assert (read, build()[1]) == (3, 0)
    opened = Database.open(tmp_path)
    assert (opened.names, opened.settings) == (("disc0", "disc1", "disc2"), settings)
    assert opened.key == built.key
    assert all(isinstance(table.base, np.memmap) for table in opened.tables.values())
    scene = opened.scene(1)
    np.testing.assert_allclose(scene.depth, cv2.resize(exemplar(1).depth, (96, 96)), atol=1e-4)
    assert scene.mask.mean() == pytest.approx(exemplar(1).mask.mean(), abs=0.01)


@pytest.mark.parametrize("change", [{"fingerprint": "b"}, {"count": 2}, {"proposals": 2}])
def test_a_change_rebuilds_it_and_removes_only_the_old_tables(build, tmp_path, change):
    (tmp_path / "tables-of-mine").mkdir()
    old, _ = build()
    new, read = build(**change)
    assert read == len(new)
    assert new.key != old.key
    assert len(list(tmp_path.glob("tables-*"))) == 2
    assert (tmp_path / "tables-of-mine").exists()


@pytest.mark.parametrize("kept", [0, 200])
def test_a_truncated_table_is_reported_and_rebuilt(build, tmp_path, kept):
    build()
    (table,) = tmp_path.glob("*/gist.npy")
    table.write_bytes(table.read_bytes()[:kept])
    with pytest.raises(InputError, match="Build it again"):
        Database.open(tmp_path)
    assert build()[1] == 3


@pytest.mark.parametrize("name", ["gist", "terms", "labels"])
def test_a_changed_bit_is_noticed(build, tmp_path, name):
    build()
    (table,) = tmp_path.glob(f"*/{name}.npy")
    data = bytearray(table.read_bytes())
    data[-9] ^= 1
    table.write_bytes(data)
    with pytest.raises((InputError, RunError), match=r"damaged|checksum"):
        Database.open(tmp_path).scene(2)
    assert build()[1] == 3


def test_a_newer_format_is_refused_and_kept(build, tmp_path):
    (tmp_path / "database.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        build()
    assert "99" in (tmp_path / "database.json").read_text()


def test_nothing_to_open_or_to_build_from_is_refused(build, tmp_path):
    with pytest.raises(InputError, match="Build the exemplar database first"):
        Database.open(tmp_path)
    with pytest.raises(InputError, match="no exemplars"):
        build(count=0)


def test_bad_exemplars_are_all_named_and_the_former_database_stays(build, tmp_path, exemplar):
    faults = [
        {"rgb": np.zeros((4, 4))},
        {"depth": np.full((4, 4), np.nan)},
        {"mask": np.ones((4, 4))},
    ]
    build()
    with pytest.raises(InputError, match=r"(?s)photo of disc0.*depth of disc1.*mask of disc2"):
        build("b", load=lambda index: dataclasses.replace(exemplar(index), **faults[index]))
    assert Database.open(tmp_path).fingerprint == "a"
    assert sum(path.is_dir() for path in tmp_path.iterdir()) == 1


def test_a_killed_build_leaves_the_former_database_and_no_obstacle(build, tmp_path):
    build()
    script = (
        "import os, sys; from rgbd_jax.transfer import open_database;"
        "open_database(sys.argv[1], 'b', lambda index: os._exit(9), 3)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == 9
    assert Database.open(tmp_path).fingerprint == "a"
    assert build("b")[1] == 3
    assert sum(path.is_dir() for path in tmp_path.iterdir()) == 1


def test_two_builders_at_once_build_once(build):
    assert sorted(read for _, read in thread_map(lambda _: build(), range(2), 2)) == [0, 3]


def test_a_second_run_compiles_nothing_and_never_imports_jax(build, tmp_path, exemplar):
    estimate(exemplar(9).rgb, build()[0])
    script = """
import sys, numba.core.event, numpy
from rgbd_jax.transfer import Database, estimate
with numba.core.event.install_recorder("numba:compile") as compiled:
    estimate(numpy.zeros((9, 9, 3), "uint8"), Database.open(sys.argv[1]))
assert not compiled.buffer and "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


@pytest.mark.parametrize("retrieval", ["gist", "random"])
def test_no_photo_retrieves_itself_or_a_copy(build, exemplar, retrieval):
    photo = exemplar(0).rgb
    copy = cv2.imdecode(cv2.imencode(".jpg", cv2.resize(photo, (200, 150)))[1], cv2.IMREAD_COLOR)
    exemplars = [*map(exemplar, range(3)), dataclasses.replace(exemplar(0), name="copy", rgb=copy)]
    database, _ = build(count=4, load=exemplars.__getitem__, retrieval=retrieval)
    for rgb in photo, copy:
        assert {each.name for each in estimate(rgb, database).exemplars} == {"disc1", "disc2"}


def test_a_flat_photo_does_not_retrieve_itself(build, exemplar):
    flat = dataclasses.replace(exemplar(0), rgb=np.full((8, 8, 3), 50, np.uint8))
    with pytest.raises(InputError, match="copy of this photo"):
        estimate(flat.rgb, build(count=1, load=lambda _: flat)[0])


def test_stored_terms_take_saliency_from_the_other_exemplars(build, exemplar):
    def only_the_first_has_an_object(index):
        return dataclasses.replace(exemplar(index), mask=exemplar(index).mask & (index == 0))

    database, _ = build(load=only_the_first_has_an_object)
    saliencies, objectness, overlaps = database.terms(0).T
    assert not saliencies.any()
    np.testing.assert_array_equal(objectness, database.scene(0).objectness)
    assert overlaps.max() > 0.6
    assert len(database.terms(1)) == 0
