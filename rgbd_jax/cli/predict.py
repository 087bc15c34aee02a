"""`rgbd-jax predict`."""

import logging
from pathlib import Path
from typing import Literal

from rgbd_jax import runtime
from rgbd_jax.cli.options import BackboneOption, NearOption, UntaggedOption

log = logging.getLogger(__name__)


def command(
    photos: Path,
    /,
    *,
    out: Path,
    depth: Path | None = None,
    outputs: tuple[Literal["map", "mask", "cutout", "overlay", "ratings"], ...] = ("map",),
    weights: Path | None = None,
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
    from rgbd_jax.data.discovery.unlabelled import open_photos
    from rgbd_jax.predict.predictor import load
    from rgbd_jax.predict.streaming import predict_split

    predictor = load(weights, backbone=backbone)
    if not predictor.reads_depth:
        log.info("These weights run on Depth+, estimated from each photo; no depth file is read.")
    split = open_photos(photos, depth, untagged, use_depth=predictor.reads_depth)
    predict_split(
        predictor, split, out, near=near, outputs=outputs, batch=batch, whole_folder=photos.is_dir()
    )
