"""How much disk a run will need, said before its first step."""

import functools
import logging
import random
import shutil
from pathlib import Path
from typing import Any

import jax

from rgbd_jax._util import disk
from rgbd_jax._util.parallel import thread_map
from rgbd_jax._util.storage import cache_dir
from rgbd_jax.models.depth_sources import Exemplars
from rgbd_jax.training.loop import PICTURED_SCENES, PICTURES_PER_STAGE, Loop
from rgbd_jax.training.start import prepare_sample
from rgbd_jax.training.step import start_stage
from rgbd_jax.weights.checkpoints import KEPT
from rgbd_jax.weights.files import Variables

log = logging.getLogger(__name__)

_TRIED = 8  # Scenes that are prepared to see what one takes.
_STEP_BYTES = 300  # In metrics.jsonl and TensorBoard's events.
_PICTURE_BYTES = 100_000  # For each scene of a picture, in samples/ and in the events.
_GROWING = ("features", "depth_plus", "cues")  # The parts of the cache that each scene adds to.

Needs = dict[str, float]  # Bytes, by what takes them.


def announce_space(
    loop: Loop, done: int, variables: Variables, exemplars: Exemplars | None
) -> None:
    """Logs what the steps after `done` add to each folder, and warns if a disk has less free."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    places = {
        loop.run.folder: _in_run(loop, done, variables, exemplars),
        cache_dir(): _in_cache(loop, done),
    }
    by_disk: dict[int, list[Path]] = {}
    for folder, needs in places.items():
        parts = ", ".join(f"{name} {disk.in_words(size)}" for name, size in needs.items() if size)
        if parts:
            log.info(f"Disk: about {disk.in_words(sum(needs.values()))} in {folder} ({parts})")
        by_disk.setdefault(folder.stat().st_dev, []).append(folder)
    for folders in by_disk.values():
        needed = sum(sum(places[folder].values()) for folder in folders)
        if (free := shutil.disk_usage(folders[0]).free) < needed:
            log.warning(
                f"This run needs about {disk.in_words(needed)} in "
                f"{' and '.join(map(str, folders))}, and only {disk.in_words(free)} is free. Make "
                "room, for instance with `rgbd-jax cache --clear` before you start again, or put "
                "the run or RGBD_JAX_CACHE on another disk."
            )


def _in_run(loop: Loop, done: int, variables: Variables, exemplars: Exemplars | None) -> Needs:
    run, spans = loop.run, [span for span in loop.spans if span.stop > done]
    states = (jax.eval_shape(functools.partial(start_stage, span), variables) for span in spans)
    # The oldest checkpoint goes only once a new one is whole.
    checkpoints = (KEPT + 1) * max(map(_bytes_in, states), default=0)
    pictures = sum(min(span.stop - span.start, PICTURES_PER_STAGE) for span in spans)
    copied = _bytes_in(dict(exemplars.tables)) if exemplars else 0
    return {
        "checkpoints": max(checkpoints - disk.size_of(run.checkpoints.rglob("*")), 0),
        "weights": _bytes_in(variables) * (2 if loop.plan.config.keep_best else 1),
        "exemplars": 0 if run.exemplars.exists() else copied,
        "logs": (loop.spans[-1].stop - done) * _STEP_BYTES
        + pictures * min(loop.plan.batch, PICTURED_SCENES) * _PICTURE_BYTES,
    }


def _in_cache(loop: Loop, done: int) -> Needs:
    """Scales up what a few scenes take. The cache keeps their slow parts, so no work is lost.

    They are drawn anew each time: the same ones would make a cache that holds only them look full.
    """
    count = min(len(loop.samples), (loop.spans[-1].stop - done) * loop.plan.batch)
    if not count:
        return {}
    tried = random.sample(list(loop.samples), min(count, _TRIED))
    before = {part: set(disk.cached_files(part)) for part in _GROWING}
    examples = thread_map(functools.partial(prepare_sample, loop.prepare), tried)
    sizes = {"decoded scenes until it ends": sum(map(_bytes_in, examples))}
    for part, known in before.items():
        sizes[disk.PARTS[part].contents] = disk.size_of(set(disk.cached_files(part)) - known)
    return {name: size * count / len(tried) for name, size in sizes.items()}


def _bytes_in(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
