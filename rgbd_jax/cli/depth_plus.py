"""`rgbd-jax depth-plus`."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from rgbd_jax import runtime
from rgbd_jax.cli.options import Flag, NearOption, UntaggedOption

log = logging.getLogger(__name__)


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
    from rgbd_jax._util.parallel import map_readable, progress
    from rgbd_jax.data.discovery.unlabelled import open_photos
    from rgbd_jax.data.exemplars import find_exemplars
    from rgbd_jax.data.samples import Sample
    from rgbd_jax.errors import about, refuse
    from rgbd_jax.images.pixels import resize
    from rgbd_jax.predict.outputs import Outputs
    from rgbd_jax.report.stages import stage_sheet
    from rgbd_jax.transfer.cache import cached_maps, working_photo
    from rgbd_jax.transfer.estimation import estimate

    split = open_photos(photos, None, use_depth=False)
    files = Outputs(out, ["depth-plus", "stages"] if stages else ["depth-plus"], split.samples)
    files.claim()
    exemplars = find_exemplars(database, near, untagged)

    def write(sample: Sample) -> str:
        rgb = sample.read().rgb
        with about(f"{sample.files[0]}:"):
            result = estimate(working_photo(rgb, exemplars), exemplars) if stages else None
            if result:
                files.write(sample, "stages", stage_sheet(sample.name, rgb.shape, result))
            depth_plus = cached_maps(rgb, exemplars, result).depth_plus
        files.write(sample, "depth-plus", resize(depth_plus, rgb.shape))
        return sample.name

    problems, pending = list(split.problems), progress(split.samples, "Writing maps")
    written = list(map_readable(write, pending, problems, workers, pixels=Sample.pixels))
    log.info(f"Wrote {len(written)} map(s) to {out}")
    files.name_stale(written, whole_folder=photos.is_dir())
    refuse(problems)
