"""Every number that Depth+ depends on."""

import dataclasses
from typing import Any, Literal

from rgbd_jax.errors import refuse
from rgbd_jax.transfer.flow import FlowSettings

# The side, in pixels, of a picture for which the paper's radii are meant.
PAPER_SIZE = 300


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of Depth+. A database stores the settings that it was built with.

    The defaults are the paper's values where it gives them. Radii are in pixels of a 300 px
    picture, and are scaled to `size`.

    Attributes:
        size: The working size. Every photo is resized to a square with this side.
        exemplars: How many exemplars are retrieved for a photo, which is the paper's K.
        proposals: How many boxes are proposed in a photo, which is the paper's M.
        superpixels: The approximate number of superpixels at each scale.
        retrieval: Whether exemplars are retrieved by their GIST descriptor or at random.
        seed: The seed of random retrieval.
        flow_size: The side of the square on which SIFT flow is computed.
        flow: The settings of SIFT flow.
        radius: The radius of the neighbourhoods in Eqs. 12 and 13.
        omega1: The weight of a difference in colour in Eq. 12, on a 0-255 scale.
        omega2: The weight of a difference in coarse saliency in Eq. 13, on a 0-255 scale.
        dead_zone: Eq. 11 ignores differences in depth up to this size.
        weighting_radius: The radius of the spatial weighting.
        weighting_omega: The weight of a difference in colour in the spatial weighting.
    """

    size: int = 256
    exemplars: int = 10
    proposals: int = 10
    superpixels: tuple[int, ...] = (300, 500)
    retrieval: Literal["gist", "random"] = "gist"
    seed: int = 0
    flow_size: int = 64
    flow: FlowSettings = FlowSettings(alpha=200, eta=9, levels=3, iterations=4)  # noqa: RUF009
    radius: float = 45
    omega1: float = 0.01
    omega2: float = 0.1
    dead_zone: float = 0.05
    weighting_radius: float = 50
    weighting_omega: float = 0.1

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
        """Scales one of the paper's radii to the working size.

        Args:
            radius: A length in pixels of a 300 px picture.

        Returns:
            The same length in pixels at `size`.
        """
        return radius * self.size / PAPER_SIZE

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Settings":
        """Restores settings that were stored as a dict.

        Args:
            stored: The result of `dataclasses.asdict`, which may have passed through JSON.

        Returns:
            The settings.
        """
        flow, superpixels = FlowSettings(**stored["flow"]), tuple(stored["superpixels"])
        fields: dict[str, Any] = stored | {"flow": flow, "superpixels": superpixels}
        return cls(**fields)
