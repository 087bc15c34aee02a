"""SIFT flow (Liu, Yuen and Torralba 2011): dense correspondence between different scenes.

A flow w = (u, v) holds whole pixels as (rows, columns), and minimises their Eq. 3:

    sum over pixels p      |first(p) - second(p + w(p))|_1 + eta (|u(p)| + |v(p)|)
    + sum over neighbours  min(alpha |u(p) - u(q)|, d) + min(alpha |v(p) - v(q)|, d)

As in Liu's released code, the first term is not truncated, and a match outside the picture costs
the median of the matches that were tried.
"""

import dataclasses

import cv2
import numba
import numpy as np
from jaxtyping import Float, Int, UInt8

from rgbd_jax._util.compiling import compiled
from rgbd_jax.errors import InputError
from rgbd_jax.transfer.propagation import minimise
from rgbd_jax.transfer.sift import LENGTH

Descriptors = UInt8[np.ndarray, "h w 128"]
Flow = Int[np.ndarray, "h w 2"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlowSettings:
    """The weights of SIFT flow's energy, and the extent of its search.

    Every default but that of `iterations` comes from Liu's demo.

    Attributes:
        alpha: The cost of each pixel by which two neighbours' displacements differ.
        limit: The most that such a difference can cost, which is Liu's d.
        eta: The cost of each pixel of displacement.
        levels: The number of levels in the image pyramid.
        top_radius: How many pixels are searched each way at the coarsest level.
        radius: How many are searched at the finest level. Each level above it adds one.
        iterations: The rounds of belief propagation at each level. A round sweeps both components
            of the flow in all four directions.
    """

    alpha: float = 2 * 255
    limit: float = 40 * 255
    eta: float = 0.005 * 255
    levels: int = 4
    top_radius: int = 10
    radius: int = 2
    iterations: int = 5

    def __post_init__(self) -> None:
        if min(dataclasses.astuple(self)) < 0 or min(self.levels, self.iterations) < 1:
            raise InputError(
                f"{self} cannot be used: give no negative value, and at least one level and "
                "one iteration."
            )


def sift_flow(
    first: Descriptors, second: Descriptors, settings: FlowSettings | None = None
) -> Flow:
    """Matches each pixel of one picture to a pixel of another.

    Args:
        first: The `dense_sift` descriptors of the picture to match from.
        second: The descriptors of the picture to match to, which must have the same size.
        settings: The weights and the search. The default is `FlowSettings()`.

    Returns:
        The displacement from each pixel of `first` to its match, in whole (rows, columns).
    """
    settings = settings or FlowSettings()
    if first.shape != second.shape or first.shape[2:] != (LENGTH,):
        raise InputError(
            f"SIFT flow needs two descriptor images of one size, and got shapes {first.shape} and "
            f"{second.shape}. Resize the photos alike and pass each through dense_sift."
        )
    pyramid = [(np.ascontiguousarray(first), np.ascontiguousarray(second))]
    for _ in range(settings.levels - 1):
        pyramid.append((_halve(pyramid[-1][0]), _halve(pyramid[-1][1])))
    flow = np.zeros((1, 1, 2), np.int32)
    for level, (source, target) in reversed(list(enumerate(pyramid))):
        radius = settings.top_radius if level == settings.levels - 1 else settings.radius + level
        doubled = cv2.resize(2 * flow.astype(np.float32), source.shape[1::-1])
        lowest = np.rint(doubled).astype(np.int32) - radius
        costs, _ = matching_costs(source, target, lowest, 2 * radius + 1)
        weights = float(settings.alpha), float(settings.limit), float(settings.eta * 2**level)
        flow = minimise(costs, lowest, *weights, settings.iterations)
    return flow


def flow_energy(
    first: Descriptors,
    second: Descriptors,
    flow: Flow,
    outside: float,
    settings: FlowSettings | None = None,
) -> float:
    """Returns the energy of a flow, where a match beyond the border costs `outside`."""
    settings = settings or FlowSettings()
    targets = np.indices(flow.shape[:2]).transpose(1, 2, 0) + flow
    inside = ((targets >= 0) & (targets < flow.shape[:2])).all(axis=-1)
    matched = second[tuple(targets[inside].T)]
    data = np.abs(first[inside].astype(int) - matched).sum() + outside * (~inside).sum()
    jumps = (settings.alpha * np.abs(np.diff(flow, axis=axis)) for axis in (0, 1))
    smoothness = sum(np.minimum(jump, settings.limit).sum() for jump in jumps)
    return float(data + settings.eta * np.abs(flow).sum() + smoothness)


@compiled()
def _halve(descriptors: Descriptors) -> Descriptors:
    """Averages 2 x 2 blocks. On 128 channels OpenCV would take a quarter of the flow's time."""
    height, width, _ = descriptors.shape
    halved = np.empty(((height + 1) // 2, (width + 1) // 2, LENGTH), np.uint8)
    for row in range(halved.shape[0]):
        upper, lower = descriptors[2 * row], descriptors[min(2 * row + 1, height - 1)]
        for column in range(halved.shape[1]):
            left, right = 2 * column, min(2 * column + 1, width - 1)
            for index in range(LENGTH):
                above = upper[left, index] + upper[right, index]
                below = lower[left, index] + lower[right, index]
                halved[row, column, index] = (above + below + 2) >> 2
    return halved


@compiled()
def matching_costs(
    first: Descriptors, second: Descriptors, lowest: Flow, labels: int
) -> tuple[Float[np.ndarray, "h labels labels w"], int]:
    """Returns the L1 distance for each displacement `lowest + (i, j)`, and the median distance.

    Displacements that leave the picture cost that median.
    """
    height, width, _ = first.shape
    costs = np.empty((height, labels, labels, width), np.float32)
    counts = np.zeros(255 * LENGTH + 1, np.int32)
    tried = 0
    for row in range(height):
        for column in range(width):
            top, left = row + lowest[row, column, 0], column + lowest[row, column, 1]
            for down in range(labels):
                for across in range(labels):
                    distance = -1
                    if 0 <= top + down < height and 0 <= left + across < width:
                        distance = _distance(first[row, column], second[top + down, left + across])
                        counts[distance] += 1
                        tried += 1
                    costs[row, down, across, column] = distance
    median, seen = 0, counts[0]
    while 2 * seen < tried:
        median += 1
        seen += counts[median]
    for index in range(costs.size):
        costs.flat[index] = np.float32(median) if costs.flat[index] < 0 else costs.flat[index]
    return costs, median


@compiled(locals={"total": numba.int32, "step": numba.int32})
def _distance(first: UInt8[np.ndarray, " 128"], second: UInt8[np.ndarray, " 128"]) -> int:
    # With 32-bit sums and a fixed length this compiles to a few sum-of-differences instructions.
    total = 0
    for index in range(LENGTH):
        step = np.int32(first[index]) - np.int32(second[index])
        total += abs(step)  # type: ignore[assignment]
    return total
