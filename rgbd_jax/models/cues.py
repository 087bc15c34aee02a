"""From a frame to an example for IDSF and MNSSF, by way of Depth+."""

import numpy as np

from rgbd_jax._util.caching import cached
from rgbd_jax.data.examples import Example
from rgbd_jax.images.depth import Near, resized_depth
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import resize, resize_labels
from rgbd_jax.models.spec import Spec
from rgbd_jax.transfer import cache
from rgbd_jax.transfer.contrast import describe_scene
from rgbd_jax.transfer.database import Database
from rgbd_jax.transfer.scene import analyse

_VERSION = 1  # Raise it whenever `describe_scene` gives other values.


def cue_example(
    spec: Spec, database: Database, slots: int, caching: bool, frame: Frame, near: Near | None
) -> Example:
    """Where the frame has no depth, Depth+ takes its place. Contrast needs no polarity."""
    photo, shape = cache.working_photo(frame.rgb, database), (spec.size, spec.size)
    transferred = (cache.cached_maps if caching else cache.compute_maps)(photo, database)
    names = ("depth-plus", "depth-minus", "cs")
    maps = {name: each / np.float32(255) for name, each in zip(names, transferred, strict=True)}
    maps["depth"] = (
        maps["depth-plus"] if frame.depth is None else resized_depth(frame.depth, None, photo.shape)
    )

    def describe() -> Example:
        return describe_scene(analyse(photo, database.settings), maps, database.settings, slots)

    folder = f"cues/{_VERSION}-{cache.FORMAT_VERSION}-{slots}-{database.key[:16]}"
    found = cached(folder, np.dstack([photo, maps["depth"]]), describe) if caching else describe()
    return spec.preprocess(Frame(frame.rgb, None, frame.mask), None) | {
        "depth": resize(maps[spec.sources[0]], shape)[..., None],  # For pictures alone.
        "coarse": resize(transferred.coarse_saliency, shape)[..., None],
        "cues": np.dstack([resize(found[name], shape) for name in ("colour", *spec.sources)]),
        "labels": resize_labels(found["labels"], shape),
        "weighting": found["weighting"],
    }
