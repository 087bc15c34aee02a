"""The TFDS builders. They find and read files exactly as `--data DIR` does."""

import collections
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import tensorflow_datasets as tfds

from rgbd_jax.data.benchmarks import BENCHMARKS
from rgbd_jax.data.discovery.folders import find_shelves, open_shelf
from rgbd_jax.data.discovery.layouts import EXPECTED_TREE
from rgbd_jax.data.discovery.names import fold
from rgbd_jax.data.discovery.selection import select_shelves
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.data.synthetic.scenes import scene_splits
from rgbd_jax.data.tfds import builds
from rgbd_jax.data.tfds.base import Base, Contents
from rgbd_jax.errors import InputError
from rgbd_jax.images.depth import Near
from rgbd_jax.images.frames import Untagged

log = logging.getLogger(__name__)


@dataclasses.dataclass(eq=False)
class Options(tfds.core.BuilderConfig):
    """Names a user's own dataset, and says what `--near` and `--untagged` would."""

    near: Near | None = None
    untagged: Untagged | None = None


class FromFiles(Base, skip_registration=True):  # type: ignore[call-arg]
    """Builds from the folders or archives in `manual_dir`."""

    @property
    def title(self) -> str:
        """The dataset's name in tables."""
        if self.name in BENCHMARKS:
            return BENCHMARKS[self.name].title
        return self.name if self.builder_config.name == "default" else self.builder_config.name

    def _contents(self, root: Path) -> Contents:
        layout = select_shelves(root, find_shelves(root) if root.exists() else [], self.name)
        for note in layout.notes:
            log.warning(note)
        if not (shelves := layout.shelves):
            raise InputError(self._instructions(root))
        if unsplit := [str(root / shelf.folder) for shelf in shelves if shelf.split is None]:
            if len(unsplit) == len(shelves):
                raise InputError(self._needs_list(unsplit[0]))
            log.warning(f"Left out {', '.join(unsplit)}: nothing says which split it is.")
        options = self.builder_config or Options(name="")
        parts = collections.defaultdict(list)
        for shelf in (shelf for shelf in shelves if shelf.split):
            parts[shelf.split].append(open_shelf(root, shelf, options.untagged))
        splits = [self._merge(str(part), members) for part, members in parts.items()]
        fingerprint = builds.fingerprint_files(shelves)
        return Contents(self.title, splits, fingerprint, options.near, options.untagged, root)

    def _merge(self, part: str, members: Sequence[Split]) -> Split:
        samples = [sample for split in members for sample in split.samples]
        problems = [problem for split in members for problem in split.problems]
        roles = max((split.roles for split in members), key=len)
        problems += [
            f"{split.name} has no {role} files, unlike the rest of the {part} split. Add them."
            for split in members
            for role in roles
            if role not in split.roles
        ]
        benchmark = self.name if self.name in BENCHMARKS else None
        first: dict[str, Sample] = {}
        problems += [
            f"{sample.files[0]} and {twin.files[0]} are two files for one stem. Keep one copy."
            for sample in samples
            if benchmark and (twin := first.setdefault(fold(sample.name), sample)) is not sample
        ]
        return Split(f"{self.title}/{part}", part, samples, roles, benchmark, problems)

    def _instructions(self, root: Path) -> str:
        tree, origin = EXPECTED_TREE, ""
        if benchmark := BENCHMARKS.get(self.name):
            origin = f"\n{benchmark.title} is published by {benchmark.makers}"
            tree = tree if "train" in benchmark.counts else tree.splitlines()[1]
        return (
            f"{root} holds no scenes of {self.name}. Give --manual_dir a folder like this, "
            f"unpacked or zipped, at any depth:\n{tree}{origin}"
        )

    def _needs_list(self, folder: str) -> str:
        known = self.name in BENCHMARKS and BENCHMARKS[self.name].fingerprints
        usual = " The usual lists are in datasets/ of https://github.com/lartpang/CAVER."
        return (
            f"{folder} is not divided into splits. Put train.txt and test.txt in it, with a stem "
            f"on each line, or move its scenes under train/ and test/.{usual if known else ''}"
        )


class Nju2k(FromFiles):
    """NJU2K (Ju et al., ICIP 2014): stereo photos and film frames."""


class Nlpr(FromFiles):
    """NLPR (Peng et al., ECCV 2014): Kinect scenes."""


class DutRgbd(FromFiles):
    """DUT-RGBD (Piao et al., ICCV 2019): light-field scenes."""


class Stere(FromFiles):
    """STERE (Niu et al., CVPR 2012): stereo photos."""


class Lfsd(FromFiles):
    """LFSD (Li et al., CVPR 2014): light-field scenes."""


class Rgbd135(FromFiles):
    """RGBD135, or DES (Cheng et al., ICIMCS 2014): indoor Kinect scenes."""


class Sip(FromFiles):
    """SIP (Fan et al., 2019): people, taken with a phone."""


class Ssd(FromFiles):
    """SSD (Li and Zhu, ICCVW 2017): frames of stereo films."""


class RedwebS(FromFiles):
    """ReDWeb-S (Liu et al., 2020): stereo photos from the web."""


class RgbdFolder(FromFiles):
    """A user's own photos, depth maps and masks."""

    BUILDER_CONFIGS: ClassVar[list[Options]] = [Options(name="default")]


class Scenes(Base):
    """The generated scenes of the demo. They need no files."""

    def _contents(self, root: Path) -> Contents:
        return Contents(self.name, scene_splits(), "generated")
