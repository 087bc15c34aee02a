"""Writing weights as one safetensors file, or as an ONNX graph that needs no JAX."""

import dataclasses
import functools
import logging
from pathlib import Path

from rgbd_jax._util.guards import check_output
from rgbd_jax._util.runs import Run
from rgbd_jax.errors import InputError, NewerFormatError
from rgbd_jax.images.holes import Near
from rgbd_jax.models.registry import ModelLike
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.predict.onnx_graph import is_exported_onnx, require_onnx, write_onnx
from rgbd_jax.predict.predictor import load
from rgbd_jax.predict.trained import read_trained
from rgbd_jax.weights.files import SHIPPED, read_header, weights_path, write_weights
from rgbd_jax.weights.origins import training_data_of

log = logging.getLogger(__name__)

_EARLIER_EXPORT = "an earlier export of ours"


def export(
    weights: str | Path | None,
    out: str | Path,
    *,
    model: ModelLike | None = None,
    size: int | None = None,
    near: Near | None = None,
    backbone: str | Path | None = None,
) -> None:
    """Writes weights as a safetensors file or as an ONNX graph, whole or not at all.

    Args:
        weights: A run's folder or a weights file, or None for the shipped weights.
        out: The file to write. Its suffix, `.safetensors` or `.onnx`, chooses the format. It
            replaces only an earlier export.
        model: The weights' model, if it is neither built in nor installed.
        size: The side that photos are resized to, if not the one that it was trained at.
        near: For ONNX, which way the depth that the graph will get runs.
        backbone: For ONNX, a local copy of a backbone that the weights leave out.
    """
    out = Path(out).expanduser()
    if out.suffix not in (".onnx", ".safetensors"):
        raise InputError(f"{out} must end in .onnx or .safetensors.")
    if out.suffix == ".onnx":
        require_onnx()
        target = check_output(out, "--out", _EARLIER_EXPORT, is_exported_onnx)
        with fast_paths(False):
            predictor = load(weights, model=model, size=size, backbone=backbone)
        write_onnx(predictor, target, near)
        return
    if near or backbone:
        raise InputError("--near and --backbone are for ONNX alone. Leave them out.")
    is_ours = functools.partial(_is_exported_safetensors, source=weights_path(weights))
    target = check_output(out, "--out", _EARLIER_EXPORT, is_ours)
    trained = read_trained(weights, model, size)
    spec, variables, folder = trained.spec, trained.variables, trained.path.parent
    training = training_data_of(weights)
    write_weights(target, variables, dataclasses.asdict(spec), training, exported=True)
    log.info(f"Wrote {out}")
    if spec.exemplars:
        log.warning(
            f"These weights run on Depth+: keep a copy of {Run(folder).exemplars} beside them. "
            "That folder holds their training photos, so share it only if you may share those."
        )


def _is_exported_safetensors(path: Path, source: Path) -> bool:
    """Version 1 does not say if it is an export, so only the same variables may replace it."""
    try:
        header = read_header(path)
    except NewerFormatError:
        raise
    except InputError:
        return False
    if "exported" in header or path.samefile(SHIPPED):
        return header.get("exported", False)
    return source.is_file() and read_header(source)["crc32"] == header["crc32"]
