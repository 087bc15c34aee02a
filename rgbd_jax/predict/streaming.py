"""Predicting a folder: threads read and write while the device runs batches."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax

from rgbd_jax._util.parallel import PIXELS_AT_ONCE, cores, map_readable, progress
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.data.spool import Example
from rgbd_jax.errors import InputError, about, refuse, worded
from rgbd_jax.images.depth import Near
from rgbd_jax.images.frames import Frame
from rgbd_jax.predict.outputs import Outputs
from rgbd_jax.predict.predictor import Predictor
from rgbd_jax.predict.ratings import (
    name_stale_ratings,
    read_ratings,
    report_ratings,
    store_ratings,
)

log = logging.getLogger(__name__)


class _Photo(NamedTuple):
    """A photo on its way. `arrays` holds the net's inputs for each view, and later its outputs."""

    sample: Sample
    frame: Frame
    arrays: list[Example]

    def pixels(self) -> int:
        return self.frame.rgb.size // 3


def predict_split(
    predictor: Predictor,
    split: Split,
    out: Path,
    *,
    near: Near | None = None,
    outputs: Sequence[str] = ("map",),
    batch: int | None = None,
    whole_folder: bool = False,
) -> None:
    """Writes the `outputs` of each good scene, then raises InputError for all the others.

    A `map` goes to `out/<stem>.png`, and a `mask`, `cutout` or `overlay` to `out/masks/` and so on.
    """
    if batch is not None and batch < 1:
        raise InputError(f"--batch must be at least 1; got {batch}.")
    size = max(min(batch or (1 if jax.default_backend() == "cpu" else 16), len(split.samples)), 1)
    predictor.check(has_depth="depth" in split.roles, near=near)
    if "ratings" in outputs:
        read_ratings(out, split.samples)
    files = Outputs(out, [k for k in dict.fromkeys(outputs) if k != "ratings"], split.samples)
    files.claim()
    if predictor.reads_depth and "depth" not in split.roles and not predictor.model.transfers:
        log.info(worded("Using colour alone. If there is depth, pass it with --depth."))

    def read(sample: Sample) -> _Photo:
        frame = sample.read()
        with about(f"{sample.files[0]}:"):
            return _Photo(sample, frame, predictor.prepare(frame, near))

    def run(ready: Iterator[_Photo]) -> Iterator[_Photo]:
        while group := list(_take(ready, size)):
            results = iter(predictor.run([view for photo in group for view in photo.arrays], size))
            for photo in group:
                yield photo._replace(arrays=list(itertools.islice(results, len(photo.arrays))))

    def write(photo: _Photo) -> tuple[str, float | None]:
        found = predictor.finish(photo.frame, photo.arrays)
        for kind in files.kinds:
            picture = found.saliency if kind == "map" else getattr(found, kind)
            files.write(photo.sample, kind, picture, found.profile if picture.ndim == 3 else None)
        return photo.sample.name, found.depth_rating and round(found.depth_rating, 3)

    problems, workers = list(split.problems), min(cores(), 6)  # Each holds a few whole photos.
    pending = progress(split.samples, "Predicting")
    ready = map_readable(read, pending, problems, workers, pixels=Sample.pixels)
    ratings = dict(map_readable(write, run(ready), problems, workers, pixels=_Photo.pixels))
    log.info(f"Wrote the outputs of {len(ratings)} photo(s) to {out}")
    if "ratings" in outputs:
        store_ratings(out, split.samples, ratings)
    else:
        name_stale_ratings(out, ratings)
    files.name_stale(ratings, whole_folder=whole_folder)
    report_ratings(ratings)
    refuse(problems)


def _take(ready: Iterator[_Photo], count: int) -> Iterator[_Photo]:
    """Yields `count` photos, or fewer if they are huge."""
    pixels = 0
    for photo in itertools.islice(ready, count):
        yield photo
        if (pixels := pixels + photo.pixels()) > PIXELS_AT_ONCE / 2:
            return
