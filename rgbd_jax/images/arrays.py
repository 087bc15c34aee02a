"""Decoding the formats that hold plain numbers: NumPy's, MATLAB's, OpenEXR and Netpbm's."""

import io
import re
import zipfile
from typing import IO

import cv2
import numpy as np

from rgbd_jax.errors import InputError
from rgbd_jax.images.limits import check_size

Stream = IO[bytes]


def read_npy(stream: Stream) -> np.ndarray:
    """Returns the array of a `.npy` file."""
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError("holds pickled objects, which are never loaded. Save an array of numbers.")
    if dtype.kind not in "buif":
        raise InputError(f"holds {dtype} values, which are not a picture. Save plain numbers.")
    check_size(shape)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def read_npz(stream: Stream) -> np.ndarray:
    """Returns the one array of a `.npz` file."""
    archive = zipfile.ZipFile(stream)
    with archive.open(_only(archive.namelist(), "array")) as member:
        return read_npy(member)


def read_mat(stream: Stream) -> np.ndarray:
    """Returns the one matrix of a MATLAB file, or the one that is named as depth."""
    import scipy.io

    if stream.read(10) == b"MATLAB 7.3":
        raise InputError("is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
    shapes = {
        name: shape
        for name, shape, kind in scipy.io.whosmat(stream)
        if min(shape[:2], default=0) > 4 and kind not in ("struct", "cell", "char", "sparse")
    }
    names = [name for name in shapes if "depth" in name.lower()] or list(shapes)
    name = "rawDepth" if "rawDepth" in names else _only(names, "matrix")  # NLPR's own reading.
    check_size(shapes[name])
    return scipy.io.loadmat(stream, variable_names=[name], mat_dtype=True)[name]


def read_exr(stream: Stream) -> np.ndarray:
    """Returns an OpenEXR file's channel Z, or else its layer named as depth, or its only layer."""
    import OpenEXR

    data = stream.read()
    for part in OpenEXR.File(io.BytesIO(data), header_only=True).parts:
        first, last = part.header["dataWindow"]
        check_size(last - first + 1)
    layers: dict[str, dict[str, np.ndarray]] = {}
    for part in OpenEXR.File(io.BytesIO(data), separate_channels=True).parts:
        for name, channel in part.channels.items():
            layer, _, letter = name.rpartition(".")
            layer = layer or str(part.header.get("name", ""))
            layers.setdefault(layer, {})[letter] = channel.pixels
    if not layers:  # The library prints what it could not read, and goes on.
        raise ValueError("its pixels cannot be decoded")
    # Beside X and Y, as in a layer of normals, Z is no depth.
    with_z = [name for name, found in layers.items() if "Z" in found and "X" not in found]
    named = [name for name in layers if "depth" in name.lower()]
    named = [name for name in named if name.lower().split(".")[-1] == "depth"] or named
    chosen = [name for name in named if name in with_z] or named or with_z or list(layers)
    channels = layers[_only(chosen, "layer of depth")]
    if not (letters := [name for name in channels if name == "Z" or "depth" in name.lower()]):
        if {*"RGB"} <= channels.keys():
            return np.dstack([channels[letter] for letter in "RGB"])
        letters = [name for name in channels if name != "A"]
    return channels[_only(letters, "channel of depth")]


def read_netpbm(stream: Stream) -> tuple[np.ndarray, float]:
    """Returns the values of a PGM, PPM or PFM file, and the maximum or scale in its header."""
    width, height, maximum = re.sub(rb"#.*", b"", stream.read(2**16)).split(maxsplit=4)[1:4]
    check_size((int(height), int(width)))
    stream.seek(0)
    data = stream.read()
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    scaled = data[:2] in (b"P2", b"P3") and pixels.dtype == np.uint8  # OpenCV scales those alone.
    return pixels if pixels.ndim == 2 else pixels[..., ::-1], 255 if scaled else float(maximum)


def _only(names: list[str], kind: str) -> str:
    if len(names) != 1:
        raise InputError(f"should hold one {kind}, and holds {names or 'none'}. Save one alone.")
    return names[0]


READERS = {".npy": read_npy, ".npz": read_npz, ".mat": read_mat, ".exr": read_exr}
