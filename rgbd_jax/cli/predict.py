"""`rgbd-jax predict`."""

from pathlib import Path
from typing import Literal

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax.cli.options import BackboneOption, ModelOption, NearOption, UntaggedOption


def command(
    photos: Path,
    /,
    *,
    out: Path,
    depth: Path | None = None,
    outputs: tuple[Literal["map", "mask", "cutout", "overlay", "ratings"], ...] = ("map",),
    weights: Path | None = None,
    model: ModelOption = None,
    backbone: BackboneOption = None,
    near: NearOption = None,
    untagged: UntaggedOption = None,
    batch: int | None = None,
) -> None:
    """Find the salient object in each photo, and write maps, masks or cut-outs at its size.

    Args:
        photos: A photo, a folder of photos, or a folder that holds RGB/ and depth/.
        out: The folder to write to.
        depth: The photo's depth file, or a folder with a file for each photo's stem.
        outputs: Any of OUT/STEM.png (8-bit grey), OUT/masks/, OUT/cutouts/ (RGBA), OUT/overlays/
            and OUT/depth_ratings.json.
        weights: A run's folder or a weights file. Default: the bpgnet-lite that ships with us.
        batch: Photos at a time. Default: 1 on a CPU, and 16 on other devices.
    """
    runtime.keep_freed_memory()
    runtime.cache_compilation()
    rgbd_jax.predict_files(
        photos,
        out,
        depth=depth,
        outputs=outputs,
        weights=weights,
        model=model,
        backbone=backbone,
        near=near,
        untagged=untagged,
        batch=batch,
    )
