"""The TFDS builder that adds Depth+, Depth- and cS to a built dataset."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from rgbd_jax.data.benchmarks import PAPER_TRAINING
from rgbd_jax.data.exemplars import open_exemplars
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.data.tfds import builds
from rgbd_jax.data.tfds.base import Base, Contents
from rgbd_jax.errors import InputError
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import encode_png, resize
from rgbd_jax.transfer.cache import FORMAT_VERSION, cached_maps
from rgbd_jax.transfer.settings import Settings


@dataclasses.dataclass(eq=False)
class Source(tfds.core.BuilderConfig):
    """The config that says which built dataset gets Depth+, and from which exemplars.

    Attributes:
        source: The name of the built dataset. The default is the config's own name, in which
            `rgbd_folder.x` stands for `rgbd_folder/x`.
        database: The built datasets whose training splits are the exemplars. The default is the
            source if it has a training split with depth, and otherwise whichever of NJU2K, NLPR and
            DUT-RGBD are built.
    """

    source: str | None = None
    database: Sequence[str] = ()


class DepthPlus(Base):
    """A dataset with Depth+, Depth- and cS, all transferred from training scenes alone."""

    BUILDER_CONFIGS: ClassVar[list[Source]] = [Source(name=name) for name in builds.SOURCES]
    FEATURES: ClassVar[dict[str, Any]] = {
        **Base.FEATURES,
        "depth_plus": tfds.features.Image(shape=(None, None, 1), doc="Depth+; near is bright."),
        "depth_minus": tfds.features.Image(shape=(None, None, 1), doc="Depth-; near is bright."),
        "coarse_saliency": tfds.features.Image(shape=(None, None, 1), doc="cS."),
    }

    def _locate(self, name: str) -> Path:
        name = name.replace(".", "/", 1)  # A config's name cannot hold a slash.
        if folder := builds.locate(name, Path(self.data_dir_root)):
            return folder
        raise InputError(
            f"{name} is not built in {self.data_dir_root}. Run `tfds build datasets/"
            f"{name.split('/')[0]}` first."
        )

    def _contents(self, manual_dir: Path) -> Contents:
        config = self.builder_config
        source = self._locate(config.source or config.name)
        splits = builds.open_build(source)
        if config.database:
            names = [config.database] if isinstance(config.database, str) else config.database
            lenders = [self._locate(name) for name in names]
        elif _exemplar_splits(splits):
            lenders = [source]
        else:
            found = (builds.locate(name, Path(self.data_dir_root)) for name in PAPER_TRAINING)
            lenders = [folder for folder in found if folder]
        self._exemplars = [
            s for folder in lenders for s in _exemplar_splits(builds.open_build(folder))
        ]
        if not self._exemplars:
            raise InputError(
                f"{config.name} has no training split with depth to transfer from. Build one of "
                f"{', '.join(PAPER_TRAINING)} first, or name another: --config "
                f'\'{{"name": "mine", "source": "{config.name}", "database": ["rgbd_folder"]}}\'.'
            )
        stored = {str(folder): builds.read_metadata(folder) for folder in (source, *lenders)}
        parents = {folder: metadata["identity"] for folder, metadata in stored.items()}
        identities = [parents[str(folder)] for folder in (source, *lenders)]
        fingerprint = hashlib.sha256(
            repr([FORMAT_VERSION, Settings(), identities]).encode()
        ).hexdigest()
        return Contents(stored[str(source)]["title"], splits, fingerprint, parents=parents)

    def _prepare(self, contents: Contents) -> list[Split]:
        self._database = open_exemplars(self._exemplars)
        return super()._prepare(contents)

    def _example(self, sample: Sample, frame: Frame) -> dict[str, Any]:
        maps = cached_maps(frame.rgb, self._database)._asdict()
        added = {name: encode_png(resize(part, frame.rgb.shape)) for name, part in maps.items()}
        return super()._example(sample, frame) | added


def _exemplar_splits(splits: Sequence[Split]) -> list[Split]:
    return [split for split in splits if split.part == "train" and "depth" in split.roles]
