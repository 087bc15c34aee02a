"""The base class of our TFDS builders, which defines the features and replaces stale builds."""

import abc
import dataclasses
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from rgbd_jax._util.parallel import thread_map
from rgbd_jax._util.storage import check_version, staging
from rgbd_jax.data.audit.surveys import check
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.data.tfds import builds
from rgbd_jax.errors import RunError
from rgbd_jax.images.frames import Frame, Untagged
from rgbd_jax.images.holes import Near, find_holes
from rgbd_jax.images.pixels import encode_png

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Contents:
    """A description of what a build would hold, made before any picture is decoded.

    Attributes:
        title: The dataset's name in tables.
        splits: The scenes to store.
        fingerprint: Text that changes whenever the source files do.
        near: The polarity that the user gave, if any.
        untagged: How files without an EXIF tag line up with their photos, if the user said so.
        manual_dir: The folder that the build is made from, if any.
        parents: The identity of each build that this one is made from, by that build's folder.
    """

    title: str
    splits: Sequence[Split]
    fingerprint: str
    near: Near | None = None
    untagged: Untagged | None = None
    manual_dir: Path | None = None
    parents: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def identity(self) -> str:
        """Text that changes whenever the source files or the options do."""
        return f"{self.fingerprint} {self.near} {self.untagged}"


class Base(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Builds a dataset, and builds it again whenever its files or options have changed."""

    VERSION = tfds.core.Version(builds.TFDS_VERSION)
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
        super().__init__(**kwargs)  # TFDS would refuse a format that a former build does not have.
        self._format = tfds.core.FileFormat.from_value(file_format or builds.FILE_FORMAT)
        if not self.is_prepared():
            self.info.set_file_format(self._format, override=True, override_if_initialized=True)
        self._splits: Sequence[Split] = ()

    @abc.abstractmethod
    def _contents(self, manual_dir: Path) -> Contents:
        """Finds the scenes, or raises InputError."""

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
        """Builds the dataset unless it is up to date. A failure keeps the former build."""
        config = download_config or tfds.download.DownloadConfig()
        stored = self.info.metadata
        if stored:
            check_version(stored, builds.FORMAT_VERSION, self.data_dir)
        whole = self.is_prepared() and not stored.get("partial", True)
        reusable = whole and not config.download_mode.overwrite_dataset
        if reusable and config.manual_dir is None and stored["manual_dir"]:
            builds.check_fresh(Path(self.data_dir), stored)  # As from `tfds.load`.
            return
        default = Path(self.data_dir_root, "downloads", "manual")
        contents = self._contents(Path(config.manual_dir or default))
        if (
            reusable
            and stored["identity"] == contents.identity
            and self.info.file_format == self._format
            and (self._format.value != builds.FILE_FORMAT or builds.is_whole(Path(self.data_dir)))
        ):
            log.info(f"{self.data_dir} is up to date: {'; '.join(stored['variants'])}.")
            return
        self._splits = self._prepare(contents)
        if self.is_prepared():
            log.info(f"Replacing {self.data_dir}: it is partial, damaged, or was made otherwise.")
        self.info.set_file_format(self._format, override=True, override_if_initialized=True)
        stored.clear()
        stored.update(self._metadata(contents, config.max_examples_per_split))
        self._replace_build(download_config=config, **kwargs)

    def _replace_build(self, **kwargs: Any) -> None:
        """Builds in a staging folder, because TFDS would delete the former build first."""
        folder = Path(self.data_dir)
        with staging(folder.parent) as partial:
            for killed in folder.parent.glob(f"incomplete.*{partial.name}"):
                shutil.rmtree(killed)
            try:
                with tfds.core.utils.temporary_assignment(self, "_data_dir", str(partial)):
                    super().download_and_prepare(**kwargs)
            except RuntimeError as error:  # ArrayRecord reports a full disk so.
                raise RunError(f"{folder} was left as it was: {error}") from error
            if folder.exists():
                folder.rename(partial / "former")
            partial.rename(folder)
            shutil.rmtree(folder / "former", ignore_errors=True)
        self.info.update_data_dir(str(folder))

    def _prepare(self, contents: Contents) -> list[Split]:
        """Checks the user's files, so that any mistake is found before a build is replaced."""
        surveys = check(contents.splits, contents.near, roles=("mask",), needs_polarity=False)
        return [survey.split for survey in surveys]

    def _metadata(self, contents: Contents, limit: int | None) -> dict[str, Any]:
        splits = {
            split.part: {
                "roles": list(split.roles),
                "benchmark": split.benchmark,
                "scenes": [
                    {"name": s.name, "source": s.source, "near": s.near} for s in split.samples
                ],
            }
            for split in self._splits
        }
        return {
            "format_version": builds.FORMAT_VERSION,
            "builder": self.name,
            "title": contents.title,
            "manual_dir": contents.manual_dir and str(contents.manual_dir.absolute()),
            "parents": dict(contents.parents),
            "fingerprint": contents.fingerprint,
            "identity": contents.identity,
            "partial": limit is not None and any(limit < len(s.samples) for s in self._splits),
            "variants": [f"{s.part}: {s.variant().description}" for s in self._splits],
            "splits": splits,
        }

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {str(split.part): self._generate_examples(split) for split in self._splits}

    def _generate_examples(self, split: Split) -> Iterator[tuple[int, dict[str, Any]]]:
        yield from enumerate(
            thread_map(lambda s: self._example(s, s.read()), split.samples, pixels=Sample.pixels)
        )

    def _example(self, sample: Sample, frame: Frame) -> dict[str, Any]:
        assert frame.mask is not None
        depth, bits = np.zeros((1, 1)), 0
        if frame.depth is not None:
            depth = np.where(find_holes(frame.depth, sample.near), 0, frame.depth)
            bits = {"uint8": 8, "uint16": 16}.get(frame.depth.dtype.name, 32)
        return {
            "name": sample.name.encode(errors="replace"),
            "image": frame.jpeg or encode_png(frame.rgb),
            "mask": encode_png(frame.mask),
            "depth": depth.astype(np.float32),
            "depth_bits": bits,
            "near": sample.near or "",
        }
