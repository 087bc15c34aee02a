"""Finding each method's folder of saved maps for each set."""

import logging
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from rgbd_jax.data.discovery.folders import pictures_in
from rgbd_jax.data.discovery.names import is_picture, name_paths
from rgbd_jax.errors import InputError
from rgbd_jax.evaluation.sets import MaskSet
from rgbd_jax.images.locations import is_clutter

log = logging.getLogger(__name__)

BySet = dict[str, Path]  # Folders or archives of maps, by the name of their set.


def find_methods(
    folders: Iterable[Path], sets: Sequence[MaskSet], skip: Collection[Path] = ()
) -> dict[str, BySet]:
    """Finds methods in folders that are `<method>/<set>/<maps>`, `<set>/<maps>` or `<maps>`.

    `skip` are the sources of the masks, which may lie among the methods.
    """
    skip = {path.resolve() for path in skip}
    found: dict[Path, BySet] = {}
    for folder in folders:
        for method, by_set in _find(folder, sets, skip).items():
            found.setdefault(method, {}).update(by_set)
    return {name: found[path] for name, path in name_paths(list(found)).items()}


def _children(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [
        path
        for path in paths
        if not is_clutter(path.name)
        and (path.is_dir() or (path.suffix == ".zip" and path.with_suffix("") not in paths))
    ]


def _holds_maps(path: Path) -> bool:
    return any(map(is_picture, path.iterdir())) if path.is_dir() else bool(pictures_in(path))


def _by_set(method: Path, sets: Sequence[MaskSet]) -> BySet:
    folders = {path.name.removesuffix(".zip"): path for path in _children(method)}
    found = {}
    for masks in sets:
        names = [masks.name] if masks.name in folders else filter(masks.goes_by, folders)
        if len(paths := [folders[name] for name in names if _holds_maps(folders[name])]) > 1:
            raise InputError(
                f"{paths[0]} and {paths[1]} could both be for {masks.name}. Rename one."
            )
        if paths:
            found[masks.name] = paths[0]
    return found


def _find(folder: Path, sets: Sequence[MaskSet], skip: Collection[Path]) -> dict[Path, BySet]:
    children = [path for path in _children(folder) if path.resolve() not in skip]
    if _holds_maps(folder):
        named = [masks.name for masks in sets if masks.goes_by(folder.resolve().name)]
        if len(named) == 1:  # One `<method>/<set>`.
            return {folder.resolve().parent: {named[0]: folder}}
        if len(sets) == 1:
            return {folder: {sets[0].name: folder}}
    methods = {path: by_set for path in children if (by_set := _by_set(path, sets))}
    if not methods and (by_set := _by_set(folder, sets)):
        methods = {folder: by_set}
    if not methods and len(sets) == 1:  # The set's name need not be given.
        methods = {path: {sets[0].name: path} for path in children if _holds_maps(path)}
    if not methods:
        names = ", ".join(masks.name for masks in sets)
        raise InputError(
            f"{folder} has no maps for {names}. Lay it out as <method>/<set>/<stem>.png."
        )
    used = {path for by_set in methods.values() for path in by_set.values()}
    for child in children:
        for path in _children(child) if child in methods else [child]:
            if path not in used and (path.is_file() or any(map(is_picture, path.rglob("*")))):
                log.warning(f"Left out {path}: it is not <method>/<set> for any set of masks.")
    return methods
