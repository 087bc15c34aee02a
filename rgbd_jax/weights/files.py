"""Weights files: safetensors, with a description of the model in the header."""

import contextlib
import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from flax import traverse_util

from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import check_version, replacing
from rgbd_jax.errors import InputError
from rgbd_jax.weights.checksums import checksum
from rgbd_jax.weights.training_data import TrainingData

FORMAT_VERSION = 2
SHIPPED = Path(__file__).with_name("bpgnet-lite.safetensors")
_HEADER_KEY = "rgbd_jax"
_HASHES = "training_photo_hashes"  # The one tensor that is not a variable.
_ABOUT_THE_FILE = ("format_version", "crc32", "training", "exported")

Variables = dict[str, Any]
# The whole model's `variables`, and the stage's `optimizer` state and `count` of steps done.
State = dict[str, Any]


def weights_path(weights: str | Path | None) -> Path:
    """Returns the file that a run's folder, a file, or `shipped` or None stands for."""
    if weights is None or str(weights) == "shipped":
        return SHIPPED
    path = Path(weights).expanduser()
    return Run(path).weights if path.is_dir() else path


@contextlib.contextmanager
def open_tensors(path: Path) -> Iterator[Any]:
    """Opens a safetensors file, or raises InputError if it is missing or damaged."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.suffix == ".onnx":
        raise InputError(f"{path} is for ONNX Runtime. Give the run or the safetensors file.")
    try:
        with safetensors.safe_open(path, "numpy") as tensors:
            yield tensors
    except safetensors.SafetensorError as error:
        raise InputError(
            f"{path} is damaged or is not a safetensors file ({error}). Replace it with a whole "
            "one; pickled formats such as .pth are never loaded."
        ) from error


def _header_checksum(fields: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged: its checksum is wrong. Replace it with a whole copy.")


def write_weights(
    path: Path,
    variables: Variables,
    description: Mapping[str, Any],
    training: TrainingData | None = None,
    *,
    exported: bool = False,
) -> None:
    """Writes variables under keys such as `params/rgd/gca/merge/conv/kernel`.

    `exported` marks the file as one that a later export may replace.
    """
    flat = traverse_util.flatten_dict(variables, sep="/")
    fields: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "crc32": checksum(variables),
        "exported": exported,
    }
    if training:
        flat[_HASHES] = training.hashes
        fields["training"] = {"fingerprint": training.fingerprint, "crc32": checksum(flat[_HASHES])}
    fields |= description
    header = json.dumps(fields | {"header_crc32": _header_checksum(fields)}, sort_keys=True)
    tensors = {name: np.asarray(value, order="C") for name, value in flat.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.numpy.save(tensors, {_HEADER_KEY: header}))


def _header(tensors: Any, path: Path) -> dict[str, Any]:
    try:
        header = json.loads((tensors.metadata() or {}).get(_HEADER_KEY, "{}"))
    except ValueError as error:
        raise _damaged(path) from error
    check_version(header, FORMAT_VERSION, path)
    if header.pop("header_crc32", None) != _header_checksum(header):
        raise _damaged(path)
    return header


def _training_data(tensors: Any, header: Mapping[str, Any], path: Path) -> TrainingData | None:
    if "training" not in header:
        return None
    hashes = tensors.get_tensor(_HASHES)
    if checksum(hashes) != header["training"]["crc32"]:
        raise _damaged(path)
    return TrainingData(hashes, header["training"]["fingerprint"])


def read_header(path: Path) -> dict[str, Any]:
    """Returns a file's description, with its `format_version` and its variables' `crc32`."""
    with open_tensors(path) as tensors:
        return _header(tensors, path)


def read_description(path: Path) -> dict[str, Any]:
    """Returns the description that was written with a file's variables."""
    return {key: value for key, value in read_header(path).items() if key not in _ABOUT_THE_FILE}


def read_training_data(path: Path) -> TrainingData | None:
    """Returns what a file itself records of its training data. Version 1 records nothing."""
    with open_tensors(path) as tensors:
        return _training_data(tensors, _header(tensors, path), path)


def read_weights(path: Path) -> tuple[Variables, dict[str, Any]]:
    """Returns a file's variables and the description that was written with them."""
    with open_tensors(path) as tensors:
        header = _header(tensors, path)
        _training_data(tensors, header, path)  # So that no damage to the file goes unnoticed.
        names = [name for name in tensors.keys() if name != _HASHES]  # noqa: SIM118
        flat = {name: tensors.get_tensor(name) for name in names}
    variables = traverse_util.unflatten_dict(flat, sep="/")
    if header["crc32"] != checksum(variables):
        raise _damaged(path)
    return variables, read_description(path)
