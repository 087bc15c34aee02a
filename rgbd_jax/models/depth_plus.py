"""Depth+ as a model's source of depth. Numba is loaded only once it is used."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from rgbd_jax._util.runs import Run
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.images.depth import Near
from rgbd_jax.images.frames import Untagged
from rgbd_jax.models.depth_sources import Prepare, SensorDepth
from rgbd_jax.models.spec import Spec

if TYPE_CHECKING:
    from rgbd_jax.data.audit.surveys import Survey
    from rgbd_jax.transfer.database import Database


@dataclasses.dataclass(frozen=True)
class DepthPlus(SensorDepth):
    """Depth that is transferred to each photo from exemplars, in place of a sensor's.

    Attributes:
        retrieval: How the exemplars of a photo are found.
    """

    required: ClassVar[bool] = False
    retrieval: Literal["gist", "random"] = "gist"

    def describe(self, spec: Spec) -> Spec:
        """Notes that the depth is Depth+, which always has near = high."""
        return dataclasses.replace(spec, depth_plus=True, needs_polarity=False)

    def reads(self, spec: Spec) -> bool:
        """Tells that no depth map is read."""
        return False

    def check_without_depth(self, spec: Spec) -> None:
        """Accepts a photo alone."""

    def gather(
        self,
        trained_on: Sequence["Survey"],
        held_out: Sequence["Survey"],
        database: Sequence[str],
        near: Near | None,
        untagged: Untagged | None,
    ) -> "Database":
        """Builds or opens the database, and refuses one that holds the held-out scenes."""
        from rgbd_jax.data.exemplars import exemplars_of, find_exemplars
        from rgbd_jax.transfer.settings import Settings

        if not database:
            refuse(p for found in trained_on for p in found.lacks(("depth",), needs_polarity=True))
            return exemplars_of(trained_on, Settings(retrieval=self.retrieval))
        exemplars = find_exemplars(database, near, untagged)
        if exemplars.settings.retrieval != self.retrieval:
            raise InputError(
                f"--database retrieves by {exemplars.settings.retrieval}, and --retrieval says "
                f"{self.retrieval}. Leave one of them out."
            )
        refuse(
            f"--database holds the test scenes of {found.split.name}, whose masks would leak. Give "
            "it training scenes alone."
            for found in held_out
            if found.is_largely_among(exemplars.tables["signature"])
        )
        return exemplars

    def reopen(self, spec: Spec, folder: Path) -> "Database":
        """Opens the run's copy of the database."""
        from rgbd_jax.transfer.database import Database

        place = Run(folder).exemplars
        database = Database.open(place) if place.is_dir() else None
        if database is None or database.fingerprint != spec.exemplars:
            raise InputError(
                f"These weights run on Depth+, and {place} is missing or is another run's. Copy "
                "that folder from their own run."
            )
        return database

    def preparer(self, spec: Spec, exemplars: "Database", *, training: bool) -> Prepare:
        """Returns what estimates a frame's Depth+, and makes an example with that as its depth."""
        from rgbd_jax.transfer.cache import cached_maps, compute_maps

        maps = cached_maps if training else compute_maps
        return lambda frame, _: spec.preprocess(
            dataclasses.replace(frame, depth=maps(frame.rgb, exemplars).depth_plus), "bright"
        )
