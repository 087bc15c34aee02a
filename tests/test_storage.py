import errno
from pathlib import Path

import pytest

from rgbd_jax._util.storage import replacing, replacing_all, staging, write_text
from rgbd_jax.errors import InputError, RunError


def message_of(job):
    with pytest.raises((OSError, InputError, RunError)) as caught:
        job()
    assert "partial" not in str(caught.value)
    return str(caught.value)


def test_a_folder_in_the_way_or_a_long_name_is_named(tmp_path):
    (tmp_path / "taken").mkdir()
    for name in ("taken", "n" * 300):
        assert name in message_of(lambda name=name: write_text(tmp_path / name, "text"))
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_a_read_only_disk_is_named(tmp_path, monkeypatch):
    def fail(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    def write():
        with replacing(tmp_path / "a.txt") as hidden:
            fail(hidden)

    monkeypatch.setattr(Path, "unlink", fail)
    assert "a.txt" in message_of(write)


@pytest.mark.parametrize(
    ("error", "name"),
    [
        (lambda hidden: OSError(errno.ENOSPC, "Full"), "out'"),
        (lambda hidden: OSError(errno.EIO, "Bad", f"{hidden}/a", None, f"{hidden}/b"), "out/a'"),
        (lambda hidden: RunError(f"{hidden.parent}/incomplete.X1_{hidden.name}/a"), "out/a"),
    ],
)
def test_a_staged_fault_names_the_output(error, name, tmp_path):
    def write():
        with staging(tmp_path / "out") as hidden:
            raise error(hidden)

    assert message_of(write).endswith(name)


def test_no_file_moves_if_a_folder_is_in_the_way_of_one(tmp_path):
    def write():
        with replacing_all(tmp_path) as hidden:
            write_text(hidden / "a.json", "{}")
            write_text(hidden / "b.txt", "text")

    (tmp_path / "b.txt").mkdir()
    assert "b.txt is a folder" in message_of(write) and not (tmp_path / "a.json").exists()
