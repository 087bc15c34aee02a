"""Predicting a folder: threads read and write while the device runs batches."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax

from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError, about, refuse
from rgbd_jax.images.depth import Near
from rgbd_jax.parallel import cores, map_readable, progress
from rgbd_jax.predict.folders import check_outputs, write_output
from rgbd_jax.predict.predictor import Predictor
from rgbd_jax.storage import locked, read_json, write_json

log = logging.getLogger(__name__)

RATINGS_VERSION = 1


def predict_split(
    predictor: Predictor,
    split: Split,
    out: Path,
    *,
    near: Near | None = None,
    outputs: Sequence[str] = ("map",),
    batch: int | None = None,
) -> None:
    """Writes the `outputs` of each good scene, then raises InputError for all the others.

    A `map` goes to `out/<stem>.png`, and a `mask`, `cutout` or `overlay` to `out/masks/` and so on.
    """
    if batch is not None and batch < 1:
        raise InputError(f"--batch must be at least 1; got {batch}.")
    size = max(min(batch or (1 if jax.default_backend() == "cpu" else 16), len(split.samples)), 1)
    folders = {k: out if k == "map" else out / f"{k}s" for k in outputs if k != "ratings"}
    check_outputs(split, out, folders.values())
    predictor.check(has_depth="depth" in split.roles, near=near)
    if predictor.reads_depth and "depth" not in split.roles and not predictor.model.transfers:
        log.info("Using colour alone. If there is depth, pass it with --depth.")
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)

    def read(sample: Sample) -> tuple[Any, ...]:
        frame = sample.read()
        with about(f"{sample.files[0]}:"):
            return sample, frame, predictor.prepare(frame, near)

    def run(ready: Iterator[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
        while group := list(itertools.islice(ready, size)):
            samples, frames, examples = zip(*group, strict=True)
            padded = examples + examples[:1] * (size - len(group))
            yield from zip(samples, frames, predictor.run(padded), strict=False)

    def write(item: tuple[Any, ...]) -> tuple[str, float | None]:
        sample, detection = item[0], predictor.finish(*item[1:])
        for kind, folder in folders.items():
            picture = detection.saliency if kind == "map" else getattr(detection, kind)
            write_output(folder / f"{sample.name}.png", picture)
        return sample.name, detection.depth_rating

    problems, workers = list(split.problems), min(cores(), 6)  # Each holds a few whole photos.
    ready = map_readable(read, progress(split.samples, "Predicting"), problems, workers)
    written = dict(map_readable(write, run(ready), problems, workers))
    log.info(f"Wrote the outputs of {len(written)} photo(s) to {out}")
    ratings = {name: round(value, 3) for name, value in written.items() if value is not None}
    if "ratings" in outputs:
        _store(out / "depth_ratings.json", {name: ratings.get(name) for name in written})
    _report(ratings)
    refuse(problems)


def _store(path: Path, ratings: dict[str, float | None]) -> None:
    """Adds to the ratings of the photos that other commands wrote to the same folder."""
    with locked(path.parent):
        earlier = read_json(path, RATINGS_VERSION, "ratings")["ratings"] if path.exists() else {}
        write_json(path, {"format_version": RATINGS_VERSION, "ratings": earlier | ratings})


def _report(ratings: dict[str, float]) -> None:
    if len(ratings) == 1:
        log.info(f"Depth rating: {min(ratings.values()):.2f} (0 is ignored, 1 is fully trusted)")
    elif ratings:
        poor = sorted((name for name in ratings if ratings[name] < 0.5), key=ratings.__getitem__)
        such = f", such as {', '.join(poor[:3])}" if poor else ""
        log.info(
            f"Depth rating: {sum(ratings.values()) / len(ratings):.2f} on average (0 is ignored, 1 "
            f"is fully trusted); under a half for {len(poor)} photo(s){such}"
        )
