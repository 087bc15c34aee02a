"""Picking one dataset's scenes out of a download that may hold several."""

import dataclasses
from pathlib import Path

from rgbd_jax.data.benchmarks import BENCHMARKS, benchmark_called, benchmark_in, identify
from rgbd_jax.data.discovery.layouts import Layout
from rgbd_jax.data.discovery.names import bare_stem, core_of, split_of
from rgbd_jax.data.discovery.pairing import Group
from rgbd_jax.data.discovery.shelves import Shelf


def select_shelves(root: Path, shelves: list[Shelf], dataset: str) -> Layout:
    """Returns the shelves that belong to a benchmark, or all shelves if `dataset` is not one.

    A folder belongs to the benchmark that it is named after. A folder that is named after no
    benchmark belongs to `dataset` if no other set is present. From a folder that merges several
    sets, the benchmark takes the files whose stems follow its own pattern.
    """
    name = root.absolute().name.removesuffix(".zip")
    if core_of(name) in ("", "rgbdfor") or benchmark_called(name):  # The root is one split.
        shelves = [
            dataclasses.replace(shelf, split=shelf.split or split_of(name)) for shelf in shelves
        ]
    if dataset not in BENCHMARKS:
        return Layout(shelves, [])
    benchmark, layout = BENCHMARKS[dataset], Layout([], [])
    owners = {shelf: benchmark_in(*shelf.folder.parts) for shelf in shelves}
    covered = {shelf.split for shelf in shelves if owners[shelf] == dataset}
    alone = not any(owners.values()) and benchmark_in(name) in (dataset, None)
    for shelf, owner in owners.items():
        if owner != dataset and (owner is not None or shelf.split in covered):
            continue
        own = [
            group for group in shelf.groups if benchmark.has_stem(bare_stem(group.name, "photo"))
        ]
        unclaimed = [group for group in shelf.groups if not _is_anothers(group, dataset)]
        whole = owner == dataset or (alone and len(unclaimed) == len(shelf.groups))
        groups, folder = unclaimed if whole else own, root / shelf.folder
        if not groups and (shelf.groups or not shelf.problems):
            continue
        if len(groups) < len(shelf.groups):
            layout.notes.append(
                f"Took {len(groups)} of the {len(shelf.groups)} scenes in {folder}: the others are "
                f"not named as {benchmark.title}'s are."
            )
        elif benchmark.stem and groups and not own:
            layout.notes.append(
                f"No scene in {folder} is named as {benchmark.title}'s are. Is it that set?"
            )
        part = dataclasses.replace(shelf, groups=groups)
        layout.shelves.append(
            dataclasses.replace(part, split=part.split or _evident_split(part, dataset))
        )
    return layout


def _is_anothers(group: Group, dataset: str) -> bool:
    # Many sets are numbered as DUT-RGBD is, so its pattern shows nothing.
    others = (other for key, other in BENCHMARKS.items() if key not in (dataset, "dut_rgbd"))
    stem = bare_stem(group.name, "photo")
    return any(other.has_stem(stem) for other in others)


def _evident_split(shelf: Shelf, dataset: str) -> str | None:
    """Infers a shelf's split, if its benchmark is test-only or its stems are a usual split's."""
    if "train" not in BENCHMARKS[dataset].counts:
        return "test"
    return identify([bare_stem(group.name, "photo") for group in shelf.groups], None, None).split
