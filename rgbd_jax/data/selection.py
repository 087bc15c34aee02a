"""Picking one dataset's scenes out of a download that may hold several."""

import dataclasses
from pathlib import Path

from rgbd_jax.data.benchmarks import BENCHMARKS, benchmark_in, identify
from rgbd_jax.data.layouts import Shelf
from rgbd_jax.data.names import bare_stem, split_of


def select_shelves(root: Path, shelves: list[Shelf], dataset: str) -> list[Shelf]:
    """Returns a benchmark's shelves, or all of them for any other `dataset`.

    A folder belongs to the benchmark that it is named after, and so does a folder named after none
    if no other set is there. From a merged folder, a benchmark takes the stems that are named as
    its own are.
    """
    name = root.absolute().name
    shelves = [dataclasses.replace(shelf, split=shelf.split or split_of(name)) for shelf in shelves]
    if dataset not in BENCHMARKS:
        return shelves
    owners = [benchmark_in(name, *shelf.folder.parts) for shelf in shelves]
    covered = {
        shelf.split for shelf, owner in zip(shelves, owners, strict=True) if owner == dataset
    }
    chosen = []
    for shelf, owner in zip(shelves, owners, strict=True):
        if owner == dataset or (owner is None and shelf.split not in covered):
            part = _own_part(shelf, dataset, whole=owner == dataset or not any(owners))
            if part.groups or (part.problems and not shelf.groups):
                chosen.append(
                    dataclasses.replace(part, split=part.split or _evident_split(part, dataset))
                )
    return chosen


def _own_part(shelf: Shelf, dataset: str, *, whole: bool) -> Shelf:
    stems = [bare_stem(group.name, "photo") for group in shelf.groups]
    # Many sets are numbered as DUT-RGBD is, so its pattern cannot show that a folder is merged.
    others = [other for key, other in BENCHMARKS.items() if key not in (dataset, "dut_rgbd")]
    if whole and not any(other.has_stem(stem) for other in others for stem in stems):
        return shelf
    own = BENCHMARKS[dataset].has_stem
    groups = [group for group, stem in zip(shelf.groups, stems, strict=True) if own(stem)]
    return dataclasses.replace(shelf, groups=groups)


def _evident_split(shelf: Shelf, dataset: str) -> str | None:
    """An unsplit folder is a split if its set has only one, or if its stems are a usual one's."""
    if "train" not in BENCHMARKS[dataset].counts:
        return "test"
    return identify([bare_stem(group.name, "photo") for group in shelf.groups], None, None).split
