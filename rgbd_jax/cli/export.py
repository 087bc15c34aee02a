"""`rgbd-jax export`."""

from pathlib import Path

from rgbd_jax.cli.options import BackboneOption, NearOption


def command(
    *,
    out: Path,
    weights: Path | None = None,
    size: int | None = None,
    backbone: BackboneOption = None,
    near: NearOption = None,
) -> None:
    """Write weights as FILE.safetensors, or as FILE.onnx checked in ONNX Runtime.

    Args:
        out: The file to write. It replaces only an earlier export.
        weights: A run's folder or a weights file. Default: the bpgnet-lite that ships with us.
        size: The side that photos are resized to, if not the one that they were trained at.
    """
    from rgbd_jax.predict.export import export

    export(weights, out, size=size, near=near, backbone=backbone)
