"""`rgbd-jax depth-plus`."""

from pathlib import Path

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax.cli.options import Flag, NearOption, UntaggedOption


def command(
    photos: Path,
    /,
    *,
    database: list[str],
    out: Path,
    stages: Flag = False,
    workers: int | None = None,
    near: NearOption = None,
    untagged: UntaggedOption = None,
) -> None:
    """Write OUT/STEM.png, each photo's Depth+ in 8 bits with near = bright. It needs no depth.

    Finished photos are cached, so the same command resumes.

    Args:
        photos: A photo, or a folder of photos.
        database: The exemplars: folders, archives or built datasets, of which the training splits
            are used; or a run that was trained with --depth-plus.
        out: The folder for the maps.
        stages: Also draw each photo's stages, as OUT/stages/STEM.png.
        workers: Photos at a time. Default: one for each core.
    """
    runtime.keep_freed_memory()
    rgbd_jax.depth_plus(
        photos, out, database=database, stages=stages, workers=workers, near=near, untagged=untagged
    )
