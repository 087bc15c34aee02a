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

from rgbd_jax.errors import InputError
from rgbd_jax.runs import Run
from rgbd_jax.storage import check_version, replacing
from rgbd_jax.weights.checksums import checksum

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("bpgnet-lite.safetensors")
_HEADER_KEY = "rgbd_jax"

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


def write_weights(path: Path, variables: Variables, description: Mapping[str, Any]) -> None:
    """Writes variables under keys such as `params/rgd/gca/merge/conv/kernel`."""
    flat = traverse_util.flatten_dict(variables, sep="/")
    fields = {"format_version": FORMAT_VERSION, "crc32": checksum(variables), **description}
    header = json.dumps(fields | {"header_crc32": _header_checksum(fields)}, sort_keys=True)
    tensors = {name: np.ascontiguousarray(value) for name, value in flat.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.numpy.save(tensors, {_HEADER_KEY: header}))


def read_weights(path: Path) -> tuple[Variables, dict[str, Any]]:
    """Returns a file's variables and the description that was written with them."""
    damaged = InputError(f"{path} is damaged: its checksum is wrong. Replace it with a whole copy.")
    with open_tensors(path) as tensors:
        try:
            description = json.loads((tensors.metadata() or {}).get(_HEADER_KEY, "{}"))
        except ValueError as error:
            raise damaged from error
        check_version(description, FORMAT_VERSION, path)
        flat = {name: tensors.get_tensor(name) for name in tensors.keys()}  # noqa: SIM118
    variables = traverse_util.unflatten_dict(flat, sep="/")
    if description.pop("header_crc32", None) not in (None, _header_checksum(description)):
        raise damaged
    if description.pop("crc32", None) != checksum(variables):
        raise damaged
    del description["format_version"]
    return variables, description
