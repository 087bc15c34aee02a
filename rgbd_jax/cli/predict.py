"""`rgbd-jax predict`."""

import logging
from pathlib import Path

from rgbd_jax import runtime
from rgbd_jax.cli.options import NearOption, UntaggedOption

log = logging.getLogger(__name__)


def command(
    photos: Path,
    /,
    *,
    out: Path,
    depth: Path | None = None,
    weights: Path | None = None,
    near: NearOption = None,
    untagged: UntaggedOption = None,
) -> None:
    """Write OUT/STEM.png, an 8-bit saliency map at the photo's size, for each photo.

    Args:
        photos: A photo, a folder of photos, or a folder that holds RGB/ and depth/.
        out: The folder for the maps.
        depth: The photo's depth file, or a folder with a file for each photo's stem.
        weights: A run's folder or a weights file.
    """
    runtime.keep_freed_memory()
    runtime.cache_compilation()
    from rgbd_jax.data.photos import open_photos
    from rgbd_jax.predict.folders import check_outputs, write_maps
    from rgbd_jax.predict.predictor import load

    predictor = load(weights)
    if predictor.spec.depth_plus:
        log.info("These weights run on Depth+, estimated from each photo; no depth file is read.")
    split = open_photos(photos, depth, untagged, use_depth=not predictor.spec.depth_plus)
    check_outputs(split, out)
    predictor.check(has_depth="depth" in split.roles, near=near)
    write_maps(split, out, lambda _, frame: predictor(frame.rgb, frame.depth, near))
