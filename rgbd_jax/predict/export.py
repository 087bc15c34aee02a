"""Writing weights as one safetensors file, or as an ONNX graph that needs no JAX."""

import dataclasses
import logging
from pathlib import Path

from rgbd_jax._util.guards import check_output
from rgbd_jax._util.runs import Run
from rgbd_jax.errors import InputError, NewerFormatError
from rgbd_jax.images.holes import Near
from rgbd_jax.models.registry import ModelLike
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.predict.loading import read_trained
from rgbd_jax.predict.onnx_graph import is_exported_onnx, require_onnx, write_onnx
from rgbd_jax.predict.predictor import load
from rgbd_jax.weights.files import SHIPPED, read_header, write_weights
from rgbd_jax.weights.origins import training_data_of

log = logging.getLogger(__name__)

_EARLIER_EXPORT = "an earlier export of ours"


def export(
    weights: Path | None,
    out: Path,
    *,
    model: ModelLike | None = None,
    size: int | None = None,
    near: Near | None = None,
    backbone: Path | None = None,
) -> None:
    """Writes the format that the suffix of `out` names, whole or not at all."""
    if out.suffix not in (".onnx", ".safetensors"):
        raise InputError(f"{out} must end in .onnx or .safetensors.")
    if out.suffix == ".onnx":
        require_onnx()
        target = check_output(out, "--out", _EARLIER_EXPORT, is_exported_onnx)
        with fast_paths(False):
            predictor = load(weights, size=size, backbone=backbone)
        write_onnx(predictor, target, near)
        return
    if near or backbone:
        raise InputError("--near and --backbone are for ONNX alone. Leave them out.")
    target = check_output(out, "--out", _EARLIER_EXPORT, _is_exported_safetensors)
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


def _is_exported_safetensors(path: Path) -> bool:
    try:
        header = read_header(path)
    except NewerFormatError:
        raise
    except InputError:
        return False
    return header.get("exported", True) and not path.samefile(SHIPPED)  # Version 1 does not say.
