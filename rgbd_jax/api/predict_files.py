"""`rgbd_jax.predict_files`."""

import logging
from collections.abc import Sequence

from rgbd_jax.api.arguments import PathLike, as_path
from rgbd_jax.data.discovery.unlabelled import open_photos
from rgbd_jax.errors import refuse
from rgbd_jax.images.depth import Near, as_near
from rgbd_jax.images.frames import Untagged
from rgbd_jax.models.registry import ModelLike
from rgbd_jax.predict.predictor import load
from rgbd_jax.predict.streaming import predict_split

log = logging.getLogger(__name__)

_KINDS = ("map", "mask", "cutout", "overlay", "ratings")


def predict_files(
    photos: PathLike,
    out: PathLike,
    *,
    depth: PathLike | None = None,
    outputs: Sequence[str] = ("map",),
    weights: PathLike | None = None,
    model: ModelLike | None = None,
    backbone: PathLike | None = None,
    near: Near | None = None,
    untagged: Untagged | None = None,
    batch: int | None = None,
) -> None:
    """Writes the results for each photo of a folder, then raises InputError for any bad files.

    Args:
        photos: A photo, a folder of photos, or a folder that holds `RGB/` and `depth/`.
        out: The folder to write to.
        depth: The photo's depth file, or a folder with a file for each photo's stem.
        outputs: Any of `map`, `mask`, `cutout`, `overlay` and `ratings`.
        weights: A run's folder or a weights file, as for `load`.
        model: Their model, if it is neither built in nor installed.
        backbone: A local copy of a backbone that the weights leave out.
        near: Which way the files' depth runs.
        untagged: How depth lines up with photos that have an EXIF orientation.
        batch: Photos at a time. The default is 1 on a CPU, and 16 on other devices.
    """
    kinds = [outputs] if isinstance(outputs, str) else outputs
    refuse(f"--outputs takes {', '.join(_KINDS)}; got '{k}'." for k in kinds if k not in _KINDS)
    source, copy = as_path(photos), as_path(backbone) if backbone else None
    predictor = load(as_path(weights) if weights else None, model=model, backbone=copy)
    if not predictor.reads_depth:
        log.info("These weights estimate their depth from each photo, so no depth file is read.")
    split = open_photos(
        source, as_path(depth) if depth else None, untagged, use_depth=predictor.reads_depth
    )
    predict_split(
        predictor,
        split,
        as_path(out),
        near=as_near(near),
        outputs=kinds,
        batch=batch,
        whole_folder=source.is_dir(),
    )
