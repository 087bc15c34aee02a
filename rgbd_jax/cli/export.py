"""`rgbd-jax export`."""

from pathlib import Path

import rgbd_jax
from rgbd_jax.cli.options import BackboneOption, ModelOption, NearOption


def command(
    *,
    out: Path,
    weights: Path | None = None,
    size: int | None = None,
    model: ModelOption = None,
    backbone: BackboneOption = None,
    near: NearOption = None,
) -> None:
    """Write weights as FILE.safetensors, or as FILE.onnx checked in ONNX Runtime.

    Args:
        out: The file to write. It replaces only an earlier export.
        weights: A run's folder or a weights file. Default: the bpgnet-lite that ships with us.
        size: The side that photos are resized to, if not the one that they were trained at.
    """
    rgbd_jax.export(weights, out, model=model, size=size, near=near, backbone=backbone)
