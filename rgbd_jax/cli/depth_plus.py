"""`rgbd-jax depth-plus`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from rgbd_jax import runtime
from rgbd_jax.cli.options import Flag, NearOption, UntaggedOption


def command(
    photos: Path,
    /,
    *,
    database: list[str],
    out: Path,
    stages: Flag = False,
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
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
    import numpy as np

    from rgbd_jax.data.exemplars import find_exemplars
    from rgbd_jax.data.photos import open_photos
    from rgbd_jax.data.samples import Sample
    from rgbd_jax.images.frames import Frame
    from rgbd_jax.images.pixels import resize
    from rgbd_jax.predict.folders import check_outputs, write_maps, write_output
    from rgbd_jax.report.stages import stage_sheet
    from rgbd_jax.transfer.cache import cached_maps, working_photo
    from rgbd_jax.transfer.estimation import estimate

    split = open_photos(photos, None, use_depth=False)
    check_outputs(split, out, [out, out / "stages"] if stages else [out])
    exemplars = find_exemplars(database, near, untagged)

    def compute(sample: Sample, frame: Frame) -> np.ndarray:
        result = estimate(working_photo(frame.rgb, exemplars), exemplars) if stages else None
        if result:
            picture = stage_sheet(sample.name, frame.rgb.shape, result)
            write_output(out / "stages" / f"{sample.name}.png", picture)
        return resize(cached_maps(frame.rgb, exemplars, result).depth_plus, frame.rgb.shape)

    write_maps(split, out, compute, workers)
