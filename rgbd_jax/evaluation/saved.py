"""Finding saved maps, and matching them with masks."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from rgbd_jax.data.folders import pictures_in
from rgbd_jax.data.names import folder_role
from rgbd_jax.data.pairing import pair
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.evaluation.scoring import Comparison, Maps, score_methods
from rgbd_jax.evaluation.sets import MaskSet
from rgbd_jax.images.files import File
from rgbd_jax.images.frames import read_map

log = logging.getLogger(__name__)

_COMMON = "or pass --common to score only what all methods have"


def score_saved(
    folders: Sequence[Path],
    sets: Sequence[MaskSet],
    *,
    common: bool = False,
    weighted_f: bool = True,
) -> list[Comparison]:
    """Scores the maps in `folders`: each is `<maps>`, `<set>/<maps>` or `<method>/<set>/<maps>`.

    A missing map is an error, unless `common` asks for only the scenes that all methods have.
    """
    methods: dict[str, dict[int, Path]] = {}
    for folder in dict.fromkeys(folders):
        for path, by_set in _find_methods(folder, sets).items():
            name = path.resolve().name.removesuffix(".zip")
            methods[str(path) if name in methods else name] = by_set
    problems: list[str] = []
    matched = []
    for index, masks in enumerate(sets):
        present = {name: by_set[index] for name, by_set in methods.items() if index in by_set}
        if not present:
            log.warning(f"No method has maps for {masks.name}, so it is not scored.")
            continue
        for name in (name for name in methods if name not in present):
            if common:
                log.warning(f"{name} has no maps for {masks.name}, and is left out there.")
            else:
                problems.append(
                    f"{name} has no folder of maps for {masks.name}. Add it, {_COMMON}."
                )
        files = {name: _match(path, masks, problems, common) for name, path in present.items()}
        matched.append((masks, files))
    refuse(problems)
    return [_score(masks, files, weighted_f) for masks, files in matched]


def _subfolders(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in paths if path.is_dir() and not path.name.startswith((".", "__MACOSX"))]


def _by_set(method: Path, sets: Sequence[MaskSet]) -> dict[int, Path]:
    found: dict[int, Path] = {}
    for folder in _subfolders(method):
        indices = [index for index, masks in enumerate(sets) if masks.goes_by(folder.name)]
        exact = [index for index in indices if sets[index].name == folder.name]
        for index in exact or indices:
            if index in found and found[index].name == sets[index].name:
                continue
            if index in found and not exact:
                raise InputError(
                    f"{found[index]} and {folder} could both be for {sets[index].name}. Rename one."
                )
            found[index] = folder
    return found


def _find_methods(folder: Path, sets: Sequence[MaskSet]) -> dict[Path, dict[int, Path]]:
    """Returns each method's folder, with its folder of maps for each set by the set's index."""
    if by_set := _by_set(folder, sets):
        candidates = {folder: by_set}
    else:
        children = [path for path in _subfolders(folder) if not folder_role(path.name)]
        candidates = {path: _by_set(path, sets) for path in children}
    if methods := {path: by_set for path, by_set in candidates.items() if by_set}:
        for path in candidates:
            others = [
                other for other in _subfolders(path) if other not in candidates[path].values()
            ]
            for unused in (
                other
                for other in (others if path in methods else [path, *others])
                if pictures_in(other)
            ):
                log.warning(f"Left out {unused}: no set of masks has its name.")
        return methods
    named = [index for index, masks in enumerate(sets) if masks.goes_by(folder.resolve().name)]
    if pictures_in(folder) and len(named) == 1:  # One `<method>/<set>`.
        return {folder.resolve().parent: {named[0]: folder}}
    if len(sets) == 1:  # Its name need not be given: a folder of maps, or one for each method.
        holding = (
            [folder] if pictures_in(folder) else [path for path in candidates if pictures_in(path)]
        )
        if holding:
            return {path: {0: path} for path in holding}
    names = ", ".join(masks.name for masks in sets)
    raise InputError(f"{folder} has no maps for {names}. Lay it out as <method>/<set>/<stem>.png.")


def _match(folder: Path, masks: MaskSet, problems: list[str], common: bool) -> dict[str, File]:
    """Returns the map of each scene that has one."""
    stand_ins = [File(f"{scene.name}.png", bytes) for scene in masks.scenes]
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


def _score(masks: MaskSet, files: Mapping[str, Mapping[str, File]], weighted_f: bool) -> Comparison:
    def reader(by_name: Mapping[str, File]) -> Maps:
        return lambda scene: read_map(by_name[scene.name])

    shared = set.intersection(*map(set, files.values()))
    if not shared:
        raise InputError(f"No scene of {masks.name} has a map from every method. Check the stems.")
    scored = dataclasses.replace(masks, scenes=[s for s in masks.scenes if s.name in shared])
    methods = {name: reader(by_name) for name, by_name in files.items()}
    left_out = [scene.name for scene in masks.scenes if scene.name not in shared]
    return dataclasses.replace(
        score_methods(scored, methods, weighted_f=weighted_f), left_out=left_out
    )
