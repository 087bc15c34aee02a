"""Samples and splits, which represent folders, built datasets and generated scenes alike."""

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
    """One scene of a dataset. Its files are read on demand, from any thread.

    Attributes:
        name: The photo's file name without its extension.
        files: The names of the scene's files, the photo first.
        source: The folder that the scene came from.
        read: A function without arguments that reads the files and returns a `Frame`.
        near: Whether near things are `dark` or `bright` in the depth map, or None if that cannot be
            known. For a folder from `open_splits`, the first use reads the whole split to measure
            it.
        stamp: Text that changes whenever the files do, and is known without reading them. It may be
            None.
        parts: The `File` of the photo, the depth and the mask. It is empty for a scene that is
            generated or comes from a built dataset.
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
        """The value of `near` if it was given or stored, or None if it must be measured."""
        return None if callable(vars(self)["_near"]) else self.near

    @property
    def places(self) -> list[Path]:
        """The paths in `files` with their folders resolved, so that they can be compared."""
        return [path.parent.resolve() / path.name for path in map(Path, self.files)]


@dataclasses.dataclass(frozen=True)
class Split:
    """The samples of one part of a dataset, such as its training part.

    Attributes:
        name: The split's name in tables and messages.
        part: `train`, `val` or `test`, or None if no folder name or list says which it is.
        samples: The scenes whose files could be paired.
        roles: Which of `photo`, `depth` and `mask` the samples have.
        benchmark: The benchmark that the split is named after, if any.
        problems: A message for each file that could not be paired, and so is not among the samples.
    """

    name: str
    part: str | None
    samples: Sequence[Sample]
    roles: Sequence[Role] = ("photo", "depth", "mask")
    benchmark: str | None = None
    problems: Sequence[str] = ()

    def variant(self) -> Variant:
        """Returns whether these samples are a benchmark's usual split, with a description."""
        stems = [bare_stem(sample.name, "photo") for sample in self.samples]
        return identify(stems, self.benchmark, self.part)
