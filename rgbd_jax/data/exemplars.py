"""Making Depth+'s exemplar database from training splits."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import cache_dir, write_text
from rgbd_jax.data.audit.surveys import Survey, check, fingerprint_all
from rgbd_jax.data.discovery.names import split_of
from rgbd_jax.data.samples import Split
from rgbd_jax.data.sources import training_splits
from rgbd_jax.errors import InputError, worded
from rgbd_jax.images.depth import Near, normalise_depth
from rgbd_jax.images.frames import Untagged
from rgbd_jax.transfer.database import MANIFEST, Database
from rgbd_jax.transfer.indexing import Exemplar, open_database
from rgbd_jax.transfer.settings import Settings

log = logging.getLogger(__name__)


def find_exemplars(
    sources: Sequence[str], near: Near | None = None, untagged: Untagged | None = None
) -> Database:
    """Returns the database of some sources' training splits, or one that is already built."""
    run = Run(Path(sources[0]))
    for folder in (run.folder, run.exemplars) if len(sources) == 1 else ():
        if (folder / MANIFEST).is_file():
            if near:
                log.warning(worded(f"--near is not used: {folder} is already built."))
            return Database.open(folder)
    if run.record.is_file():
        raise InputError(
            f"{run.folder} was not trained with --depth-plus. Give its data as --database."
        )
    splits = training_splits(sources, untagged)[0]
    for split in (split for split in splits if split_of(split.name) == "test"):
        log.warning(f"The exemplars include {split.name}: its masks leak into any score on it.")
    return open_exemplars(splits, near)


def open_exemplars(splits: Sequence[Split], near: Near | None = None) -> Database:
    """Returns the cached database of these splits, building it if their files have changed.

    While the files' sizes and dates stay the same, they are not read again.
    """
    stamps = [[(sample.files, sample.stamp) for sample in split.samples] for split in splits]
    note = (
        cache_dir()
        / "exemplars"
        / "seen"
        / hashlib.sha256(ascii([near, Settings(), stamps]).encode()).hexdigest()
    )
    stamped = all(not split.problems and all(s.stamp for s in split.samples) for split in splits)
    if stamped and note.is_file():
        try:
            return Database.open(_folder(note.read_text()))
        except InputError:
            log.info("The cached exemplar database is missing or damaged: building it again.")
    database = exemplars_of(check(splits, near, roles=("depth", "mask"), needs_polarity=True))
    write_text(note, database.fingerprint)
    return database


def exemplars_of(surveys: Sequence[Survey], settings: Settings | None = None) -> Database:
    """Returns the cached database of surveyed splits, which depends only on what they hold."""
    samples = [sample for survey in surveys for sample in survey.split.samples]

    def load(index: int) -> Exemplar:
        sample = samples[index]
        frame = sample.read()
        assert frame.depth is not None and frame.mask is not None
        return Exemplar(
            sample.name, frame.rgb, normalise_depth(frame.depth, sample.near), frame.mask
        )

    fingerprint = fingerprint_all(surveys)
    if settings not in (None, Settings()):  # Beside the usual one, and not in its place.
        fingerprint = hashlib.sha256(f"{fingerprint}{settings}".encode()).hexdigest()
    if not (_folder(fingerprint) / MANIFEST).exists():
        log.info(f"Building the database of {len(samples)} exemplars, once: {_folder(fingerprint)}")
    return open_database(_folder(fingerprint), fingerprint, load, len(samples), settings)


def _folder(fingerprint: str) -> Path:
    return cache_dir() / "exemplars" / fingerprint[:16]
