"""Matching saved maps with masks, and scoring them."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from rgbd_jax.data.discovery.folders import pictures_in
from rgbd_jax.data.discovery.pairing import pair
from rgbd_jax.errors import InputError, about, refuse
from rgbd_jax.evaluation.methods import BySet
from rgbd_jax.evaluation.scoring import Comparison, Maps, score_methods
from rgbd_jax.evaluation.sets import MaskSet
from rgbd_jax.images.frames import read_map
from rgbd_jax.images.locations import File
from rgbd_jax.metrics.image import to_levels

log = logging.getLogger(__name__)

_COMMON = "or pass --common to score only what all methods have"


def score_saved(
    methods: Mapping[str, BySet],
    sets: Sequence[MaskSet],
    *,
    common: bool = False,
    weighted_f: bool = True,
) -> list[Comparison]:
    """Scores each method's maps on each set.

    A missing map is an error, unless `common` asks for only the scenes that all methods have.
    """
    problems: list[str] = []
    matched = []
    for masks in sets:
        present = {
            name: by_set[masks.name] for name, by_set in methods.items() if masks.name in by_set
        }
        if not present:
            log.warning(f"No method has maps for {masks.name}, so it is not scored.")
            continue
        absent = [name for name in methods if name not in present]
        if not common:
            problems += [
                f"{name} has no folder of maps for {masks.name}. Add it, {_COMMON}."
                for name in absent
            ]
        files = {name: _match(path, masks, problems, common) for name, path in present.items()}
        matched.append((masks, files, absent))
    refuse(problems)
    return [
        dataclasses.replace(_score(masks, files, weighted_f), absent=absent)
        for masks, files, absent in matched
    ]


def _match(folder: Path, masks: MaskSet, problems: list[str], common: bool) -> dict[str, File]:
    """Returns the map of each scene that has one."""
    stand_ins = [File(f"{scene.name}.png") for scene in masks.scenes]
    groups = pair({"mask": stand_ins, "map": pictures_in(folder)})
    wanted = [group for group in groups if "mask" in group.files]
    problems += [problem for group in wanted for problem in group.problems([])]
    if (missing := [group.name for group in wanted if "map" not in group.files]) and not common:
        problems.append(
            f"{folder} lacks {len(missing)} of the {len(wanted)} maps of {masks.name}: "
            f"{', '.join(missing)}. Add them, {_COMMON}."
        )
    if extra := [group.name for group in groups if "mask" not in group.files]:
        log.warning(
            f"Left out {len(extra)} map(s) in {folder}, such as '{extra[0]}': they have no mask."
        )
    return {group.name: file for group in wanted if (file := group.get("map"))}


def _read_levels(file: File) -> UInt8[np.ndarray, "h w"]:
    plane = read_map(file)
    with about(file.name):
        return to_levels(plane)


def _score(masks: MaskSet, files: Mapping[str, Mapping[str, File]], weighted_f: bool) -> Comparison:
    def reader(by_name: Mapping[str, File]) -> Maps:
        return lambda scene: _read_levels(by_name[scene.name])

    shared = set.intersection(*map(set, files.values()))
    if not shared:
        raise InputError(f"No scene of {masks.name} has a map from every method. Check the stems.")
    scored = dataclasses.replace(masks, scenes=[s for s in masks.scenes if s.name in shared])
    methods = {name: reader(by_name) for name, by_name in files.items()}
    left_out = [scene.name for scene in masks.scenes if scene.name not in shared]
    return dataclasses.replace(
        score_methods(scored, methods, weighted_f=weighted_f), left_out=left_out
    )
