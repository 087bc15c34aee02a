"""`rgbd_jax.depth_plus`."""

import logging

from rgbd_jax._util.parallel import map_readable, progress
from rgbd_jax.api.arguments import PathLike, Paths, as_path, as_paths
from rgbd_jax.data.discovery.unlabelled import open_photos
from rgbd_jax.data.exemplars import find_exemplars
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import InputError, about, refuse
from rgbd_jax.images.depth import Near, as_near
from rgbd_jax.images.frames import Untagged
from rgbd_jax.images.pixels import resize
from rgbd_jax.predict.outputs import Outputs
from rgbd_jax.report.stages import stage_sheet
from rgbd_jax.transfer.cache import cached_maps, working_photo
from rgbd_jax.transfer.estimation import estimate

log = logging.getLogger(__name__)


def depth_plus(
    photos: PathLike,
    out: PathLike,
    *,
    database: Paths,
    stages: bool = False,
    workers: int | None = None,
    near: Near | None = None,
    untagged: Untagged | None = None,
) -> None:
    """Writes each photo's Depth+ as `out/STEM.png`, in 8 bits with near = bright.

    Args:
        photos: A photo, or a folder of photos.
        out: The folder for the maps.
        database: The exemplars: folders, archives or built datasets, of which the training splits
            are used; or a run that was trained on Depth+.
        stages: Whether to draw each photo's stages too, as `out/stages/STEM.png`.
        workers: Photos at a time. The default is one for each core.
        near: Which way the exemplars' depth runs. By default it is measured from their masks.
        untagged: How depth and masks line up with photos that have an EXIF orientation.
    """
    if not database or (workers is not None and workers < 1):
        raise InputError("--database must name some exemplars, and --workers be at least 1.")
    source = as_path(photos)
    split = open_photos(source, None, use_depth=False)
    kinds = ["depth-plus", "stages"] if stages else ["depth-plus"]
    files = Outputs(as_path(out), kinds, split.samples)
    files.claim()
    exemplars = find_exemplars([*map(str, as_paths(database))], as_near(near), untagged)

    def write(sample: Sample) -> str:
        rgb = sample.read().rgb
        with about(f"{sample.files[0]}:"):
            result = estimate(working_photo(rgb, exemplars), exemplars) if stages else None
            if result:
                files.write(sample, "stages", stage_sheet(sample.name, rgb.shape, result))
            estimated = cached_maps(rgb, exemplars, result).depth_plus
        files.write(sample, "depth-plus", resize(estimated, rgb.shape))
        return sample.name

    problems, pending = list(split.problems), progress(split.samples, "Writing maps")
    written = list(map_readable(write, pending, problems, workers, pixels=Sample.pixels))
    log.info(f"Wrote {len(written)} map(s) to {out}")
    files.name_stale(written, whole_folder=source.is_dir())
    refuse(problems)
