"""Samples and splits: the one form that folders, built datasets and generated scenes all take."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from rgbd_jax.data.benchmarks import Variant, identify
from rgbd_jax.data.names import Role, bare_stem
from rgbd_jax.images.depth import Near
from rgbd_jax.images.frames import Frame


@dataclasses.dataclass(frozen=True)
class Sample:
    """One scene, read on demand from any thread.

    Attributes:
        name: The photo's stem.
        files: Where its parts are stored, the photo first.
        source: The folder that it came from.
        near: Which way its depth runs, if that is known.
        stamp: Text that changes whenever its files do and costs no reading, or None.
        pixels: Tells the photo's size without decoding it, or 0 if that is not known.
    """

    name: str
    files: tuple[str, ...]
    source: str
    read: Callable[[], Frame] = dataclasses.field(repr=False)
    near: Near | None = None
    stamp: str | None = None
    pixels: Callable[[], int] = dataclasses.field(default=int, repr=False)

    @property
    def places(self) -> list[Path]:
        """Its `files`, however the paths to their folders were spelled."""
        return [path.parent.resolve() / path.name for path in map(Path, self.files)]


@dataclasses.dataclass(frozen=True)
class Split:
    """The samples of one part of one dataset.

    Attributes:
        name: For tables and messages.
        part: `train`, `val`, `test`, or None if nothing says.
        roles: Which of photo, depth and mask the samples have.
        benchmark: The benchmark that its name claims it to be from.
        problems: Files that could not be paired. They are not among the samples.
    """

    name: str
    part: str | None
    samples: Sequence[Sample]
    roles: Sequence[Role] = ("photo", "depth", "mask")
    benchmark: str | None = None
    problems: Sequence[str] = ()

    def variant(self) -> Variant:
        """Says whether this is a benchmark's usual split."""
        stems = [bare_stem(sample.name, "photo") for sample in self.samples]
        return identify(stems, self.benchmark, self.part)
