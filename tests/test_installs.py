"""Installs that differ from ours: another JAX, no writable folder, or another OpenCV wheel."""

import os
import shutil
import sys

import cv2
import jax
import pytest

from rgbd_jax.kernels import support
from tests.support import ROOT, TINY, python, write_set

CONVOLVE = """
import jax, numpy as np
from rgbd_jax.nets.convolution import convolve
for side in (3, 5):
    ones = [np.ones(shape, "f") for shape in ((1, side, side, 32), (3, 3, 32, 32), (32,))]
    assert "custom_call" not in jax.jit(convolve).lower(*ones).as_text()
    assert convolve(*ones)[0, 1, 1, 0] == 9 * 32 + 1
"""
on_cpu = pytest.mark.skipif(
    jax.default_backend() != "cpu" or os.name != "posix", reason="there are no kernels here"
)


def with_header(folder, major, minor):
    (folder / "xla/ffi/api").mkdir(parents=True)
    text = f"#define XLA_FFI_API_MAJOR {major}\n// Words.\n#define XLA_FFI_API_MINOR {minor}\n"
    (folder / "xla/ffi/api/c_api.h").write_text(text)
    return str(folder)


@on_cpu
@pytest.mark.parametrize(
    ("version", "known"),
    [((0, 3), True), ((0, 2), False), ((0, 30), False), ((1, 3), False), ((), False)],
)
def test_the_convention_is_read_from_jaxlibs_header(version, known, tmp_path, monkeypatch):
    folder = with_header(tmp_path, *version) if version else str(tmp_path)
    monkeypatch.setattr(jax.ffi, "include_dir", lambda: folder)
    assert support.available.__wrapped__() == known


@on_cpu
def test_an_unknown_convention_gets_the_plain_path_and_one_line(tmp_path):
    code = f"import jax; jax.ffi.include_dir = lambda: {with_header(tmp_path, 1, 0)!r}" + CONVOLVE
    done = python("-c", code)
    assert (done.returncode, done.stderr.count("\n")) == (0, 1), done.stderr
    assert "FFI 1.0" in done.stderr and "plain path" in done.stderr


@on_cpu
@pytest.mark.skipif(sys.platform != "linux", reason="Numba's folders differ")
def test_numba_needs_no_writable_folder(tmp_path):
    shutil.copytree(ROOT / "rgbd_jax", tmp_path / "rgbd_jax", ignore=lambda *_: ["__pycache__"])
    for part in ("kernels", "transfer"):  # A file in a folder's place stops even root.
        (tmp_path / "rgbd_jax" / part / "__pycache__").touch()
    closed = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), os.devnull)
    code = f"""{CONVOLVE}
import rgbd_jax.transfer.estimation
from rgbd_jax.transfer.gist import nearest_first
print(nearest_first(np.ones(2), np.tri(2)))
"""
    done = python("-c", code, cwd=tmp_path, env=os.environ | closed)
    assert done.stdout == "[1 0]\n", done.stderr
    nets, depth_plus = done.stderr.splitlines()
    assert "plain path" in nets and "Depth+" in depth_plus and "NUMBA_CACHE_DIR" in nets


def test_only_depth_plus_needs_opencvs_contrib_modules(tmp_path, cli, monkeypatch):
    monkeypatch.delattr(cv2, "ximgproc", raising=False)
    data, run = write_set(tmp_path / "data", "abcd", seed=700), tmp_path / "run"
    options = [*TINY, "--model", "rgdnet", "--recipe", "fast", "--steps", 1]
    assert cli("train", *options, "--data", data, "--out", run).status == 0
    outputs = ["--outputs", "mask", "cutout", "--out", tmp_path / "out"]
    assert cli("predict", data, "--weights", run, *outputs).status == 0
    refused = cli("depth-plus", data / "RGB", "--database", data, "--out", tmp_path / "depth")
    assert (refused.status, "pip install opencv-contrib-python`" in refused.err) == (2, True)
