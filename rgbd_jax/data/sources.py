"""What `--data` means: a folder, an archive or the name of a built dataset."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from rgbd_jax.data.audit.measuring import with_measured_near
from rgbd_jax.data.benchmarks import BENCHMARKS, PAPER_TRAINING
from rgbd_jax.data.discovery.folders import open_folder
from rgbd_jax.data.discovery.names import split_of
from rgbd_jax.data.samples import Split
from rgbd_jax.data.subsets import draw_split
from rgbd_jax.data.synthetic.scenes import scene_splits
from rgbd_jax.data.tfds import builds
from rgbd_jax.errors import InputError, worded
from rgbd_jax.images.frames import Untagged

log = logging.getLogger(__name__)


def open_splits(data: str | Path, untagged: Untagged | None = None) -> list[Split]:
    """Finds the splits of a dataset, without reading any picture.

    Args:
        data: A folder, a zip archive or the name of a dataset that TFDS has built.
        untagged: How depth and masks line up with photos that have an EXIF orientation.

    Returns:
        Every split. Files that could not be paired are in its `problems`.
    """
    path = Path(data).expanduser()
    build = builds.locate(str(data))
    if not build and not path.exists():
        names = ", ".join(builds.names()) or "none"
        raise InputError(
            f"{data} is neither a folder nor a dataset built in {builds.data_dir()} "
            f"(built: {names}). Check the path, or run `tfds build` first."
        )
    splits = builds.open_build(build) if build else open_folder(path, untagged)
    return [with_measured_near(split) for split in splits]


def training_splits(
    sources: Iterable[str], untagged: Untagged | None = None
) -> tuple[list[Split], list[Split]]:
    """Returns what to train on and what to score afterwards.

    A source with splits gives its training split. One without is a split itself.
    """
    train: list[Split] = []
    test: list[Split] = []
    for data in sources:
        splits = open_splits(data, untagged)
        chosen = _choose(data, splits, "train")
        train += chosen
        rest = [split for split in splits if not any(split is other for other in chosen)]
        test += [split for split in rest if split.part in ("val", "test")]
        for split in rest:
            if split.part is None:
                log.warning(f"Left out {split.name}: nothing says which split it is.")
    return _once_each(train), _once_each(test)


def splits_of(sources: Iterable[str], part: str, untagged: Untagged | None = None) -> list[Split]:
    """Returns each source's splits of one part, or the source itself if it has no splits."""
    return _once_each(
        split for data in sources for split in _choose(data, open_splits(data, untagged), part)
    )


def validation_splits(data: str, untagged: Untagged | None = None) -> list[Split]:
    """Returns a source's validation splits, or the source itself if it has no splits."""
    splits = splits_of([data], "val", untagged)
    named_as_test = split_of(Path(data).resolve().name) == "test"
    return [
        dataclasses.replace(split, part="test")
        if named_as_test or split.variant().split == "test"
        else split
        for split in splits
    ]


def scoring_splits(sources: Iterable[str], untagged: Untagged | None = None) -> list[Split]:
    """Returns each source's test splits, or the source itself if it has no splits."""
    return splits_of(sources, "test", untagged)


def _once_each(splits: Iterable[Split]) -> list[Split]:
    """Drops each split that has come before, however its path was spelled."""
    kept: list[Split] = []
    for split in splits:
        alike = (other for other in kept if len(other.samples) == len(split.samples) > 0)
        if not any(
            all(a.places == b.places for a, b in zip(split.samples, other.samples, strict=True))
            for other in alike
        ):
            kept.append(split)
    return kept


def choose_data(
    data: Sequence[str],
    test: Sequence[str],
    untagged: Untagged | None = None,
    *,
    depth_plus: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> tuple[list[Split], list[Split], bool]:
    """Returns what to train on, what to score, and whether this is the demo.

    Without `data`, that is the paper's protocol if its training sets are built, or else the demo.
    With `sample`, that many scenes are drawn from all splits, but never from `test`.
    """
    for folder in filter(None, map(builds.locate, [] if depth_plus else data)):
        if builds.read_metadata(folder)["builder"] == "depth_plus":
            raise InputError(
                f"{folder} has two kinds of depth. Add --depth-plus, or give its source set."
            )
    existing = [] if data else builds.names()
    ready = [name for name in BENCHMARKS if name in existing]
    missing = [name for name in PAPER_TRAINING if name not in ready]
    if data:
        training, testing = training_splits(data, untagged)
    elif not missing:
        log.info("The paper's protocol: NJU2K, NLPR and DUT-RGBD, scored on every built test set.")
        _check_distinct(PAPER_TRAINING)
        folders = {name: str(builds.data_dir() / name) for name in ready}
        training, testing = training_splits(folders.pop(name) for name in PAPER_TRAINING)
        testing += [s for build in folders.values() for s in open_splits(build) if s.part == "test"]
    else:
        log.info(
            worded(
                "This is the demo: a short, small run on generated scenes.\n"
                "For real data, pass --data DIR, where DIR holds RGB/, depth/ and GT/.\n"
                f"For the paper's protocol, first run `tfds build` for {', '.join(missing)}."
            )
        )
        training, testing = ([split] for split in scene_splits())
    asked = scoring_splits(test, untagged)
    if sample:
        training, testing = draw_split([*training, *testing], sample, seed, kept_out=asked)
    return training, _once_each([*testing, *asked]), not data and bool(missing)


def _check_distinct(names: Sequence[str]) -> None:
    folders = filter(None, (builds.locate(name, builds.data_dir()) for name in names))
    if len({builds.read_metadata(folder)["fingerprint"] for folder in folders}) < len(names):
        raise InputError(
            f"Two of {', '.join(names)} were built from the same files. Build each from its own "
            "download, or from folders named after the sets."
        )


def _choose(data: str, splits: list[Split], part: str) -> list[Split]:
    labelled = [split for split in splits if split.part == part]
    unlabelled = [split for split in splits if split.part is None]
    if part == "test" and (labelled or unlabelled):
        return labelled + unlabelled
    if labelled or unlabelled:
        return labelled or unlabelled
    found = ", ".join(f"{split.name} ({split.part or 'no split'})" for split in splits)
    raise InputError(
        f"{data} has no {part} split; it has {found}. Give the folder of the split that you mean."
    )
