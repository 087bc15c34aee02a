"""The description that is stored with weights."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rgbd_jax.data.examples import Example, to_example
from rgbd_jax.errors import InputError
from rgbd_jax.images.depth import Near
from rgbd_jax.images.frames import Frame


@dataclasses.dataclass(frozen=True)
class Spec:
    """All that is needed to use a set of variables.

    Attributes:
        model: The model's name.
        options: The values of its net's fields, as far as they are data.
        size: The side of the square that inputs are resized to.
        needs_polarity: Whether it was trained on near = high alone.
        depth_plus: Whether its depth is Depth+, estimated from the photo.
        exemplars: The fingerprint of the database that Depth+ came from.
        backbone: The source of a frozen encoder that is not among the variables.
        backbone_crc32: The checksum of that encoder.
        sources: The maps whose contrast IDSF fuses, in order.
        external: Whether the model came from a user's code, and so has to be named again.
        code_fields: A description of each field that was set to code, such as a user's module.
        validation: The step and the score by which these weights were kept, if they were.
    """

    model: str
    options: dict[str, Any]
    size: int
    needs_polarity: bool
    depth_plus: bool = False
    exemplars: str | None = None
    backbone: str | None = None
    backbone_crc32: int | None = None
    sources: Sequence[str] = ()
    external: bool = False
    code_fields: dict[str, str] = dataclasses.field(default_factory=dict)
    validation: dict[str, float] | None = None

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any], origin: Path) -> "Spec":
        """Raises InputError if a file's description has keys missing or unknown."""
        try:
            return cls(**fields)
        except TypeError as error:
            raise InputError(f"{origin} is damaged ({error}). Restore it from a copy.") from error

    def suits(self, size: int) -> bool:
        """Tells whether the weights work on inputs of another side."""
        return self.size / 2 <= size <= 2 * self.size

    def preprocess(self, frame: Frame, near: Near | None) -> Example:
        """Returns a frame as an example of the size that the weights take."""
        return to_example(frame, near, self.size)
