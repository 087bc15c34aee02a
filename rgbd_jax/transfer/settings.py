"""Every number that Depth+ depends on."""

import dataclasses
from typing import Any, Literal

from rgbd_jax.errors import refuse
from rgbd_jax.transfer.flow import FlowSettings

# The side, in pixels, of a picture for which the paper's radii are meant.
PAPER_SIZE = 300


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The paper's values where it gives them. A database stores the settings it was built with."""

    size: int = 256  # Every photo is resized to this square.
    exemplars: int = 10  # K.
    proposals: int = 10  # M.
    superpixels: tuple[int, ...] = (300, 500)  # About this many, at each scale.
    retrieval: Literal["gist", "random"] = "gist"
    seed: int = 0  # Of random retrieval.
    flow_size: int = 64
    flow: FlowSettings = FlowSettings(alpha=200, eta=9, levels=3, iterations=4)  # noqa: RUF009
    radius: float = 45  # Of Eqs. 12 and 13, at PAPER_SIZE.
    omega1: float = 0.01  # Eq. 12, per unit of colour on a 0-255 scale.
    omega2: float = 0.1  # Eq. 13, per unit of cS on a 0-255 scale.
    dead_zone: float = 0.05  # Eq. 11 takes a smaller difference in depth for none.
    weighting_radius: float = 50  # Of the spatial weighting, at PAPER_SIZE.
    weighting_omega: float = 0.1  # Its counterpart of omega1.

    def __post_init__(self) -> None:
        least = {"size": 32, "exemplars": 1, "proposals": 1, "flow_size": 8}
        problems = [
            f"{name} is {value}; give {least.get(name, 0)} or more."
            for name, value in vars(self).items()
            if isinstance(value, int | float) and not value >= least.get(name, 0)
        ]
        if not self.superpixels or not all(1 <= count <= 5000 for count in self.superpixels):
            problems.append(f"superpixels is {self.superpixels}; give counts from 1 to 5000.")
        if self.retrieval not in ("gist", "random"):
            problems.append(f"retrieval is {self.retrieval!r}; give 'gist' or 'random'.")
        refuse(problems)

    def pixels(self, radius: float) -> float:
        """Scales one of the paper's radii to the working size."""
        return radius * self.size / PAPER_SIZE

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Settings":
        """Inverts `dataclasses.asdict`, also after a trip through JSON."""
        flow, superpixels = FlowSettings(**stored["flow"]), tuple(stored["superpixels"])
        fields: dict[str, Any] = stored | {"flow": flow, "superpixels": superpixels}
        return cls(**fields)
