"""Reporting how far a model trusted each depth map, and keeping that in `depth_ratings.json`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rgbd_jax._util.storage import locked, read_json, write_json
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import InputError
from rgbd_jax.predict.outputs import origin

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
NAME = "depth_ratings.json"

Ratings = Mapping[str, float | None]


def read_ratings(out: Path, samples: Sequence[Sample]) -> dict[str, Any]:
    """Returns what is stored, or raises InputError if these samples' ratings may not be added."""
    path = out / NAME
    stored = read_json(path, FORMAT_VERSION, "ratings") if path.exists() else {"ratings": {}}
    origins = stored.setdefault("origins", {})  # Version 1 has none.
    for sample in samples:
        if sample.name in origins and origins[sample.name] != origin(sample, "ratings").hex():
            raise InputError(
                f"{path} rates a '{sample.name}' from another path than {sample.files[0]}. Choose "
                "another --out, or delete that file."
            )
    return stored


def store_ratings(out: Path, samples: Sequence[Sample], ratings: Ratings) -> None:
    """Adds to the ratings of the photos that other commands wrote to the same folder."""
    with locked(out):
        stored = read_ratings(out, samples)
        origins = {s.name: origin(s, "ratings").hex() for s in samples if s.name in ratings}
        write_json(
            out / NAME,
            {
                "format_version": FORMAT_VERSION,
                "ratings": stored["ratings"] | ratings,
                "origins": stored["origins"] | origins,
            },
        )


def name_stale_ratings(out: Path, ratings: Ratings) -> None:
    """Warns if the stored ratings, which this command leaves alone, differ from its own."""
    try:
        stored = read_json(out / NAME, FORMAT_VERSION, "ratings")["ratings"]
    except (InputError, OSError):  # There is no such file of ours.
        return
    if stale := [name for name, value in ratings.items() if stored.get(name, value) != value]:
        log.warning(f"{out / NAME} is stale for {len(stale)} photo(s), such as '{stale[0]}'.")


def report_ratings(ratings: Ratings) -> None:
    """Logs a summary, if any photo had depth."""
    rated = {name: value for name, value in ratings.items() if value is not None}
    if len(rated) == 1:
        log.info(f"Depth rating: {min(rated.values()):.2f} (0 is ignored, 1 is fully trusted)")
    elif rated:
        poor = sorted((name for name in rated if rated[name] < 0.5), key=rated.__getitem__)
        such = f", such as {', '.join(poor[:3])}" if poor else ""
        log.info(
            f"Depth rating: {sum(rated.values()) / len(rated):.2f} on average (0 is ignored, 1 "
            f"is fully trusted); under a half for {len(poor)} photo(s){such}"
        )
