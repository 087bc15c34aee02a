"""Samples and splits: the one form that folders, built datasets and generated scenes all take."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rgbd_jax.data.benchmarks import Variant, identify
from rgbd_jax.data.discovery.names import Role, bare_stem
from rgbd_jax.images.depth import Near
from rgbd_jax.images.formats import stored_size
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.locations import File


class _Polarity:
    """A field that takes a polarity, or a function that is asked for it whenever it is read."""

    def __set__(self, sample: "Sample", near: Near | Callable[[], Near | None] | None) -> None:
        vars(sample)["_near"] = None if near is self else near  # The field's default is `self`.

    def __get__(self, sample: "Sample", owner: type | None = None) -> Near | None:
        near = None if sample is None else vars(sample)["_near"]
        return near() if callable(near) else near


@dataclasses.dataclass(frozen=True)
class Sample:
    """One scene, read on demand from any thread.

    Attributes:
        name: The photo's stem.
        files: Where its parts are stored, the photo first.
        source: The folder that it came from.
        near: Which way its depth runs, or None if that cannot be known. For a folder from
            `open_splits`, the first use reads the whole split to measure it.
        stamp: Text that changes whenever its files do and costs no reading, or None.
        parts: The file of each role, unless it is generated or comes from a built dataset.
    """

    name: str
    files: tuple[str, ...]
    source: str
    read: Callable[[], Frame] = dataclasses.field(repr=False)
    near: _Polarity = dataclasses.field(default=_Polarity(), repr=False, compare=False)
    stamp: str | None = None
    parts: Mapping[Role, File] = dataclasses.field(default_factory=dict, repr=False, compare=False)

    def pixels(self) -> int:
        """Returns the number of pixels in the photo's header, or 0 if there is none to read."""
        size = stored_size(self.parts["photo"]) if self.parts else None
        return math.prod(size) if size else 0

    @property
    def stored_near(self) -> Near | None:
        """Its `near` if that was given or stored, and None if it would have to be measured."""
        return None if callable(vars(self)["_near"]) else self.near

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
