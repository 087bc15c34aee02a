"""The sets of masks that methods are scored against."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from jaxtyping import Bool

from rgbd_jax.data.benchmarks import Variant, benchmark_called, benchmark_in, identify
from rgbd_jax.data.discovery.folders import find_shelves, pictures_in, set_name
from rgbd_jax.data.discovery.names import Role, bare_stem, fold, folder_role, split_of
from rgbd_jax.data.discovery.pairing import Group, pair
from rgbd_jax.data.discovery.shelves import ROLES, Shelf, files_of
from rgbd_jax.data.discovery.usual_splits import divide_as_usual
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.data.tfds import builds
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.images.depth import Near
from rgbd_jax.images.formats import stored_size
from rgbd_jax.images.frames import Frame, Untagged, read_frame, read_mask
from rgbd_jax.images.locations import File

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, slots=True)
class ScoredScene:
    """A mask and, if they are at hand, its photo and depth.

    A scene of a built dataset has no `mask_file` or `photo_file`.
    """

    name: str
    mask: Callable[[], Bool[np.ndarray, "h w"]]
    frame: Callable[[], Frame] | None = None
    near: Near | None = None
    mask_file: File | None = None
    photo_file: File | None = None

    @classmethod
    def of(cls, sample: Sample) -> "ScoredScene":
        """Returns the scene of a sample that has a mask."""
        return cls(
            sample.name,
            lambda: np.asarray(sample.read().mask),
            sample.read,
            sample.near,
            sample.parts.get("mask"),
            sample.parts.get("photo"),
        )

    def pixels(self) -> int:
        """Returns the number of pixels in the mask's header, or 0 if there is none to read."""
        return math.prod((self.mask_file and stored_size(self.mask_file)) or [0])


@dataclasses.dataclass(frozen=True)
class MaskSet:
    """Scenes to score on. `benchmark` and `part` are what its name claims it to be."""

    name: str
    scenes: Sequence[ScoredScene]
    benchmark: str | None = None
    part: str | None = None

    @classmethod
    def of(cls, split: Split) -> "MaskSet":
        """Returns the scenes of a split that has masks."""
        scenes = [ScoredScene.of(sample) for sample in split.samples]
        return cls(split.name, scenes, split.benchmark, split.part)

    @property
    def stems(self) -> list[str]:
        """The scenes' names without any `_gt` or `_rgb`."""
        return [bare_stem(bare_stem(scene.name, "mask"), "photo") for scene in self.scenes]

    def variant(self) -> Variant:
        """Says whether this is a benchmark's usual split."""
        return identify(self.stems, self.benchmark, self.part)

    def goes_by(self, name: str) -> bool:
        """Tells whether a folder of maps with this name is meant for this set."""
        own = fold(self.name)
        if fold(name) in (own, own.replace("/", "_"), own.replace("/", "-"), own.split("/")[0]):
            return True
        return self.benchmark is not None and benchmark_called(name) == self.benchmark


def open_mask_sets(
    source: Path, near: Near | None = None, untagged: Untagged | None = None
) -> list[MaskSet]:
    """Opens a folder of masks, a folder of such folders, or the test splits of whole datasets."""
    if build := builds.locate(str(source)):
        return [MaskSet.of(split) for split in builds.open_build(build) if split.part == "test"]
    if source.is_dir() and folder_role(source.name) == "mask" and (masks := pictures_in(source)):
        groups = pair({"mask": masks, **_beside(source)})
        if extra := [group.name for group in groups if "mask" not in group.files]:
            log.warning(
                f"{source} has no mask for {len(extra)} scene(s) beside it, such as '{extra[0]}'."
            )
        whole = Shelf(PurePosixPath(), None, [g for g in groups if "mask" in g.files])
        shelf = divide_as_usual(source, whole, [])[0]
        found = [(source.absolute(), shelf.split or split_of(source.name), shelf.groups)]
    else:
        shelves = find_shelves(source, masks_alone=True)
        splits = {shelf.split for shelf in shelves}
        held_out = next((part for part in ("test", "val") if part in splits), "train")
        shelves = [shelf for shelf in shelves if shelf.split in (held_out, None)]
        refuse(problem for shelf in shelves for problem in shelf.problems)
        found = [(source.absolute() / s.folder, s.split, _mask_groups(s)) for s in shelves]
    sets = []
    for folder, part, groups in found:
        refuse(problem for group in groups for problem in group.problems(["mask"]))
        name = set_name(folder.parent if folder_role(folder.name) == "mask" else folder)
        scenes = [_scene(group, near, untagged) for group in groups]
        if scenes:
            sets.append(
                MaskSet(name, scenes, benchmark_in(*name.split("/")), part or split_of(name))
            )
    if not sets:
        raise InputError(f"{source} holds no masks. Give a folder of masks, or of sets of masks.")
    return sets


def _beside(masks: Path) -> dict[Role, list[File]]:
    """Returns the photos and depth maps in the folders next to a folder of masks."""
    folders = [path for path in masks.absolute().parent.iterdir() if path.is_dir()]
    roles = {folder_role(f.name): f for f in folders if split_of(f.name) == split_of(masks.name)}
    return {role: pictures_in(roles[role]) for role in ROLES[:2] if role in roles}


def _mask_groups(shelf: Shelf) -> list[Group]:
    if "mask" in shelf.roles:
        return shelf.groups
    if shelf.roles != ["photo"] or folder_role(shelf.folder.name) in ("photo", "depth"):
        return []
    return pair({"mask": files_of(shelf.groups)})  # Pictures with no partners: here, masks.


def _scene(group: Group, near: Near | None, untagged: Untagged | None) -> ScoredScene:
    photo, mask = group.get("photo"), group.files["mask"][0]
    if photo is None:
        return ScoredScene(group.name, functools.partial(read_mask, mask), mask_file=mask)
    frame = functools.partial(read_frame, photo, group.get("depth"), mask, untagged=untagged)
    read = functools.partial(read_mask, mask, photo, untagged)
    return ScoredScene(group.name, read, frame, near, mask, photo)
