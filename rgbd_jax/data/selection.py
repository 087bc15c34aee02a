"""Picking one dataset's scenes out of a download that may hold several."""

import dataclasses
from pathlib import Path

from rgbd_jax.data.benchmarks import BENCHMARKS, benchmark_in
from rgbd_jax.data.layouts import Shelf
from rgbd_jax.data.names import bare_stem, split_of


def select_shelves(root: Path, shelves: list[Shelf], dataset: str) -> list[Shelf]:
    """Returns a benchmark's shelves, or all of them for any other `dataset`.

    A folder belongs to the benchmark that it is named after. From one that is named after none,
    the benchmark takes the files that are named as its own are; if no file is named as any
    benchmark's and no other set is there, the folder is taken whole.
    """
    shelves = [
        dataclasses.replace(s, split=s.split or split_of(root.absolute().name)) for s in shelves
    ]
    if dataset not in BENCHMARKS:
        return shelves
    benchmark = BENCHMARKS[dataset]
    owners = [benchmark_in(*shelf.folder.parts) for shelf in shelves]
    chosen = [shelf for shelf, owner in zip(shelves, owners, strict=True) if owner == dataset]
    covered = {shelf.split for shelf in chosen}
    for shelf, owner in zip(shelves, owners, strict=True):
        if owner is not None or shelf.split in covered:
            continue
        stems = [bare_stem(group.name, "photo") for group in shelf.groups]
        # Many sets are numbered as DUT-RGBD is, so its pattern cannot rule the others out.
        others = [b for key, b in BENCHMARKS.items() if key not in (dataset, "dut_rgbd")]
        merged = any(other.has_stem(stem) for other in others for stem in stems)
        if not merged and not any(owners):
            chosen.append(shelf)
        elif groups := [
            g for g, s in zip(shelf.groups, stems, strict=True) if benchmark.has_stem(s)
        ]:
            chosen.append(dataclasses.replace(shelf, groups=groups))
    if "train" in benchmark.counts:
        return chosen
    return [dataclasses.replace(shelf, split=shelf.split or "test") for shelf in chosen]
