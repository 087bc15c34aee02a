"""What weights remember of the data that they were trained on."""

import dataclasses
import hashlib

import numpy as np
from jaxtyping import UInt8


@dataclasses.dataclass(frozen=True, eq=False)
class TrainingData:
    """Enough to recognise training data, and too little to see it.

    Attributes:
        hashes: One for each photo, sorted and without repeats. Those of `--init` are included.
        fingerprint: That of the last run's scenes, as in its `run.json`, if it is known.
    """

    hashes: UInt8[np.ndarray, "n 32"]
    fingerprint: str | None

    @property
    def photos_fingerprint(self) -> str:
        """A SHA-256 of the hashes, which the photos' names and order leave alone."""
        return hashlib.sha256(self.hashes.tobytes()).hexdigest()
