"""`rgbd-jax info`."""

from pathlib import Path

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax.cli.options import NO_FIELDS, FieldOptions


def command(
    *,
    model: str | None = None,
    weights: Path | None = None,
    size: int | None = None,
    backbone: str | None = None,
    json: Path | None = None,
    fields: FieldOptions = NO_FIELDS,
) -> None:
    """Count a net's parameters and multiply-adds, and time it on one scene.

    Args:
        model: A name, FILE.py:NAME or package.module:NAME. Default: bpgnet, or that of --weights.
        weights: A run's folder, a weights file or `shipped`.
        size: The side of its inputs.
        backbone: Chooses the backbone, as for `train`. With --weights, a local copy of theirs.
        json: A file for the result.
    """
    runtime.keep_freed_memory()
    runtime.cache_compilation()
    rgbd_jax.info(
        model, weights=weights, size=size, backbone=backbone, json=json, fields=fields.given()
    )
