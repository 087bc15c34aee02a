"""Where a model's depth comes from. The fields of a source are settings, as a net's are."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from rgbd_jax._util.notices import say_once
from rgbd_jax.data.examples import Example
from rgbd_jax.errors import InputError
from rgbd_jax.images.depth import Near
from rgbd_jax.images.frames import Frame, Untagged
from rgbd_jax.models.spec import Spec

if TYPE_CHECKING:
    from rgbd_jax.data.audit.surveys import Survey

Prepare = Callable[[Frame, Near | None], Example]


class Exemplars(Protocol):
    """Labelled scenes that a source needs in order to predict, and that a run keeps a copy of."""

    @property
    def fingerprint(self) -> str:
        """Identifies the scenes."""

    @property
    def key(self) -> str:
        """Identifies the scenes together with how they are used."""

    @property
    def tables(self) -> Mapping[str, np.ndarray]:
        """All that is stored. `signature` has a row for each photo."""

    def copy_to(self, folder: Path) -> None:
        """Writes the scenes to a run's folder."""


@dataclasses.dataclass(frozen=True)
class SensorDepth:
    """The depth file or array that comes with each photo. Other sources derive from this one."""

    required: ClassVar[bool] = True  # Whether every scene must have depth.

    def describe(self, spec: Spec) -> Spec:
        """Returns the description of the weights, with whatever prediction needs of this source."""
        return spec

    def reads(self, spec: Spec) -> bool:
        """Tells whether a given depth map makes any difference."""
        return True

    def check_without_depth(self, spec: Spec) -> None:
        """Raises InputError if depth is needed, or says once what is done without it."""
        raise InputError(f"These {spec.model} weights need depth. Pass it with --depth.")

    def gather(
        self,
        trained_on: Sequence["Survey"],
        held_out: Sequence["Survey"],
        database: Sequence[str],
        near: Near | None,
        untagged: Untagged | None,
    ) -> Exemplars | None:
        """Returns the exemplars of a new run, from `database` or else from its training scenes."""
        if database:
            raise InputError("--database is for --depth-plus. Add that, or leave it out.")
        return None

    def reopen(self, spec: Spec, folder: Path) -> Exemplars | None:
        """Returns the exemplars that lie with some weights in `folder`."""
        return None

    def preparer(self, spec: Spec, exemplars: Any, *, training: bool) -> Prepare:
        """Returns what turns a frame into an example. For `training`, it caches its slow parts."""
        return spec.preprocess

    def fill_in(self, example: Example) -> Example:
        """Returns an example that is ready to be predicted, even if its frame had no depth."""
        return example


@dataclasses.dataclass(frozen=True)
class OptionalDepth(SensorDepth):
    """A sensor's depth where there is any, and flat depth elsewhere."""

    required: ClassVar[bool] = False

    def check_without_depth(self, spec: Spec) -> None:
        """Says once that colour is used alone."""
        message = "Using colour alone. If there is depth, pass it with --depth."
        say_once("colour alone", message, logging.INFO)

    def fill_in(self, example: Example) -> Example:
        """Adds flat depth if the example has none."""
        return {"depth": np.full((*example["rgb"].shape[:2], 1), 0.5, np.float32)} | example
