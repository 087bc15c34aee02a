"""TFDS builders. They find and read files exactly as `--data DIR` does."""

import collections
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from rgbd_jax.data import built
from rgbd_jax.data.benchmarks import BENCHMARKS
from rgbd_jax.data.folders import find_shelves, open_shelf
from rgbd_jax.data.layouts import EXPECTED_TREE
from rgbd_jax.data.names import fold
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.data.scenes import scene_splits
from rgbd_jax.data.selection import select_shelves
from rgbd_jax.data.surveys import check
from rgbd_jax.errors import InputError
from rgbd_jax.images.depth import Near, find_holes
from rgbd_jax.images.frames import Untagged
from rgbd_jax.images.pixels import encode_png
from rgbd_jax.parallel import thread_map

log = logging.getLogger(__name__)


@dataclasses.dataclass(eq=False)
class Options(tfds.core.BuilderConfig):
    """Names a user's own dataset, and says what `--near` and `--untagged` would."""

    near: Near | None = None
    untagged: Untagged | None = None


@dataclasses.dataclass(frozen=True)
class Contents:
    """What a build would hold, before any picture is decoded."""

    splits: Sequence[Split]
    fingerprint: str
    manual_dir: Path | None = None


class Base(tfds.core.GeneratorBasedBuilder, skip_registration=True):
    """Builds a dataset from `manual_dir`, and builds it again whenever the files have changed."""

    VERSION = tfds.core.Version(built.TFDS_VERSION)
    FEATURES: ClassVar[dict[str, Any]] = {
        "name": tfds.features.Text(doc="The photo's stem."),
        "image": tfds.features.Image(doc="The photo, upright."),
        "mask": tfds.features.Image(shape=(None, None, 1), doc="255 on the object, else 0."),
        "depth": tfds.features.Tensor(
            shape=(None, None), dtype=np.float32, encoding="bytes", doc="The file's own values."
        ),
        "depth_bits": tfds.features.Scalar(
            np.int32, doc="8, 16 or 32; above 8, a depth of 0 is a hole. 0 if there is no depth."
        ),
        "near": tfds.features.Text(doc="'dark', 'bright', or '' if the masks did not show it."),
    }

    def __init__(self, *, file_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(file_format=file_format or "array_record", **kwargs)
        self._splits: Sequence[Split] = ()

    @property
    def title(self) -> str:
        """The dataset's name in tables."""
        if self.name in BENCHMARKS:
            return BENCHMARKS[self.name].title
        return self.builder_config.name if self.builder_config else self.name

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__ or "",
            features=tfds.features.FeaturesDict(self.FEATURES),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,  # The metadata lists the scenes in the order of the records.
        )

    def download_and_prepare(
        self, *, download_config: tfds.download.DownloadConfig | None = None, **kwargs: Any
    ) -> None:
        """Builds, unless a whole build of the same files is there. Bad files replace nothing."""
        config = download_config or tfds.download.DownloadConfig()
        stored = self.info.metadata
        reusable = self.is_prepared() and not stored.get("partial", True)
        reusable = reusable and not config.download_mode.overwrite_dataset
        if reusable and config.manual_dir is None:  # As from `tfds.load`: the files of last time.
            built.check_fresh(Path(self.data_dir), stored)
            return
        contents = self._contents(
            Path(config.manual_dir or Path(self.data_dir_root, "downloads/manual"))
        )
        options = {name: getattr(self.builder_config, name, None) for name in ("near", "untagged")}
        if reusable and (stored["fingerprint"], stored["options"]) == (
            contents.fingerprint,
            options,
        ):
            log.info(f"{self.data_dir} is up to date: {'; '.join(stored['variants'])}.")
            return
        surveys = check(contents.splits, options["near"], roles=("mask",), needs_polarity=False)
        self._splits = [survey.split for survey in surveys]
        if self.is_prepared():
            log.info(f"Replacing {self.data_dir}: it is partial, or its files or options differ.")
        self._record(contents, options, config.max_examples_per_split)
        mode = tfds.download.GenerateMode.REUSE_CACHE_IF_EXISTS
        super().download_and_prepare(download_config=config.replace(download_mode=mode), **kwargs)

    def _record(self, contents: Contents, options: dict[str, Any], limit: int | None) -> None:
        self.info.metadata.clear()
        self.info.metadata.update(
            format_version=built.FORMAT_VERSION,
            builder=self.name,
            title=self.title,
            manual_dir=contents.manual_dir and str(contents.manual_dir.absolute()),
            fingerprint=contents.fingerprint,
            options=options,
            partial=limit is not None and any(limit < len(s.samples) for s in self._splits),
            variants=[f"{split.part}: {split.variant().description}" for split in self._splits],
            roles={split.part: list(split.roles) for split in self._splits},
            splits={
                split.part: [
                    {"name": s.name, "source": s.source, "near": s.near} for s in split.samples
                ]
                for split in self._splits
            },
        )

    def _contents(self, root: Path) -> Contents:
        shelves = select_shelves(root, find_shelves(root), self.name) if root.exists() else []
        if not shelves:
            raise InputError(self._instructions(root))
        if unsplit := [str(root / shelf.folder) for shelf in shelves if shelf.split is None]:
            if len(unsplit) == len(shelves):
                raise InputError(self._needs_list(unsplit[0]))
            log.warning(f"Left out {', '.join(unsplit)}: nothing says which split it is.")
        parts = collections.defaultdict(list)
        for shelf in (shelf for shelf in shelves if shelf.split):
            parts[shelf.split].append(
                open_shelf(root, shelf, getattr(self.builder_config, "untagged", None))
            )
        splits = [self._merge(str(part), members) for part, members in parts.items()]
        return Contents(splits, built.fingerprint_files(shelves), root)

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

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {str(split.part): self._generate_examples(split) for split in self._splits}

    def _generate_examples(self, split: Split) -> Iterator[tuple[int, dict[str, Any]]]:
        yield from enumerate(thread_map(self._example, split.samples))

    def _example(self, sample: Sample) -> dict[str, Any]:
        frame = sample.read()
        assert frame.mask is not None
        depth, bits = np.zeros((1, 1)), 0
        if frame.depth is not None:
            depth = np.where(find_holes(frame.depth), 0, frame.depth)
            bits = {"uint8": 8, "uint16": 16}.get(frame.depth.dtype.name, 32)
        return {
            "name": sample.name.encode(errors="replace"),
            "image": frame.jpeg or encode_png(frame.rgb),
            "mask": encode_png(frame.mask),
            "depth": depth.astype(np.float32),
            "depth_bits": bits,
            "near": sample.near or "",
        }


class Nju2k(Base, skip_registration=True):
    """NJU2K (Ju et al., ICIP 2014): stereo photos and film frames."""


class Nlpr(Base, skip_registration=True):
    """NLPR (Peng et al., ECCV 2014): Kinect scenes."""


class DutRgbd(Base, skip_registration=True):
    """DUT-RGBD (Piao et al., ICCV 2019): light-field scenes."""


class Stere(Base, skip_registration=True):
    """STERE (Niu et al., CVPR 2012): stereo photos."""


class Lfsd(Base, skip_registration=True):
    """LFSD (Li et al., CVPR 2014): light-field scenes."""


class Rgbd135(Base, skip_registration=True):
    """RGBD135, or DES (Cheng et al., ICIMCS 2014): indoor Kinect scenes."""


class Sip(Base, skip_registration=True):
    """SIP (Fan et al., 2019): people, taken with a phone."""


class Ssd(Base, skip_registration=True):
    """SSD (Li and Zhu, ICCVW 2017): frames of stereo films."""


class RedwebS(Base, skip_registration=True):
    """ReDWeb-S (Liu et al., 2020): stereo photos from the web."""


class RgbdFolder(Base, skip_registration=True):
    """A user's own photos, depth maps and masks."""

    BUILDER_CONFIGS: ClassVar[list[Options]] = [Options(name="default")]


class Scenes(Base, skip_registration=True):
    """The generated scenes of the demo. They need no files."""

    def _contents(self, root: Path) -> Contents:
        return Contents(scene_splits(), "generated")
