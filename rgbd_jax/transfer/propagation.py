"""Dual-layer belief propagation, which minimises the SIFT flow energy at one pyramid level.

The row and the column displacement are two grids of nodes, joined pixel by pixel through the
matching cost (Liu, Yuen and Torralba 2011, section 3.3). Messages sweep down, up, right and left.
Within a sweep the lines of both layers are independent, so they lie side by side on the last
axis, called lanes, and every inner loop compiles to vector instructions.
"""

import numpy as np
from jaxtyping import Float, Int

from rgbd_jax._util.compiling import compiled

# A node passes on this share of its belief. 1 is plain belief propagation, which counts evidence
# again on each way round a loop and freezes early; less is tree-reweighted (Kolmogorov 2006).
_SHARE = np.float32(0.75)
_HUGE = np.float32(1e30)

Lanes = Float[np.ndarray, "steps labels lanes"]


@compiled(fastmath=True)
def minimise(
    costs: Float[np.ndarray, "h labels labels w"],
    lowest: Int[np.ndarray, "h w 2"],
    alpha: float,
    limit: float,
    eta: float,
    iterations: int,
) -> Int[np.ndarray, "h w 2"]:
    """Returns a flow of low energy.

    `costs[row, i, j, column]` is the cost of the displacement `lowest[row, column] + (i, j)`.
    Each component pays `eta` per pixel of its length, and `alpha` per pixel by which it differs
    from a neighbour's, up to `limit`.
    """
    height, labels, _, width = costs.shape
    shape, turned_shape = (height, labels, 2 * width), (width, labels, 2 * height)
    origin, prior = _origin_and_prior(lowest, labels, eta)
    turned_origin = np.empty((width, 1, 2 * height), np.float32)
    _turn(origin, turned_origin)
    vertical = np.zeros((2, *shape), np.float32)
    horizontal = np.zeros((2, *turned_shape), np.float32)
    from_columns, from_rows = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    coupling, total = np.empty(shape, np.float32), np.empty(shape, np.float32)
    turned, turned_sum = np.empty(turned_shape, np.float32), np.empty(turned_shape, np.float32)
    for _ in range(iterations):
        _add(prior, from_columns, from_rows, total)
        _couple(costs, total, coupling)
        _add(prior, coupling, from_rows, total)
        _sweep(total, origin, alpha, limit, vertical, from_columns)
        _add(prior, from_columns, from_rows, total)
        _couple(costs, total, coupling)
        _add(prior, coupling, from_columns, total)
        _turn(total, turned)
        _sweep(turned, turned_origin, alpha, limit, horizontal, turned_sum)
        _turn(turned_sum, from_rows)
    _add(prior, from_columns, from_rows, total)
    return _decode(costs, total, lowest)


@compiled()
def _origin_and_prior(
    lowest: Int[np.ndarray, "h w 2"], labels: int, eta: float
) -> tuple[Lanes, Lanes]:
    """Lays out as lanes the displacement of label 0, and what each label pays for its length."""
    height, width, _ = lowest.shape
    origin = np.empty((height, 1, 2 * width), np.float32)
    prior = np.empty((height, labels, 2 * width), np.float32)
    for row in range(height):
        for layer in range(2):
            for column in range(width):
                origin[row, 0, layer * width + column] = lowest[row, column, layer]
        for label in range(labels):
            for lane in range(2 * width):
                prior[row, label, lane] = eta * abs(origin[row, 0, lane] + label)
    return origin, prior


@compiled()
def _add(first: Lanes, second: Lanes, third: Lanes, out: Lanes) -> None:
    for index in range(out.size):
        out.flat[index] = first.flat[index] + second.flat[index] + third.flat[index]


@compiled()
def _turn(lanes: Lanes, out: Lanes) -> None:
    """Swaps rows and columns within each layer."""
    height, labels, width = lanes.shape[0], lanes.shape[1], out.shape[0]
    for label in range(labels):
        for layer in range(2):
            for column in range(width):
                line = out[column, label, layer * height :]
                for row in range(height):
                    line[row] = lanes[row, label, layer * width + column]


@compiled(fastmath=True)
def _couple(costs: Float[np.ndarray, "h labels labels w"], beliefs: Lanes, out: Lanes) -> None:
    """Sends each node the least matching cost over the other layer's labels at its pixel."""
    height, labels, _, width = costs.shape
    out.fill(_HUGE)
    for row in range(height):
        for down in range(labels):
            for across in range(labels):
                cost = costs[row, down, across]
                _relax(out[row, down, :width], cost, beliefs[row, across, width:])
                _relax(out[row, across, width:], cost, beliefs[row, down, :width])


@compiled(fastmath=True, inline="always")
def _relax(
    least: Float[np.ndarray, " lanes"],
    first: Float[np.ndarray, " lanes"],
    second: Float[np.ndarray, " lanes"],
) -> None:
    for lane in range(least.size):
        least[lane] = min(least[lane], first[lane] + second[lane])


@compiled(fastmath=True)
def _sweep(
    unary: Lanes,
    origin: Lanes,
    alpha: float,
    limit: float,
    messages: Float[np.ndarray, "2 steps labels lanes"],
    received: Lanes,
) -> None:
    """Updates the messages along the first axis, forth then back, and sums them in `received`."""
    steps, labels, lanes = unary.shape
    belief = np.empty((labels, lanes), np.float32)
    penalty = np.empty((2 * labels - 1, lanes), np.float32)
    least = np.empty(lanes, np.float32)
    slope, ceiling = np.float32(alpha), np.float32(limit)
    for way in range(2):
        onward, reverse = messages[way], messages[1 - way]
        for count in range(steps - 1):
            here = steps - 1 - count if way else count
            there = here - 1 if way else here + 1
            least.fill(_HUGE)
            for label in range(labels):
                for lane in range(lanes):
                    back = reverse[here, label, lane]
                    whole = unary[here, label, lane] + onward[here, label, lane] + back
                    belief[label, lane] = _SHARE * whole - back
                    least[lane] = min(least[lane], belief[label, lane])
            for index in range(2 * labels - 1):
                gap = np.float32(index - labels + 1)
                for lane in range(lanes):
                    jump = abs(origin[there, 0, lane] - origin[here, 0, lane] + gap)
                    # Taking off the least belief keeps the messages bounded.
                    penalty[index, lane] = slope * jump - least[lane]
            _send(belief, penalty, ceiling, onward[there])
    forth, back_again = messages[0], messages[1]
    for index in range(received.size):
        received.flat[index] = forth.flat[index] + back_again.flat[index]


@compiled(fastmath=True, inline="always")
def _send(
    belief: Float[np.ndarray, "labels lanes"],
    penalty: Float[np.ndarray, "gaps lanes"],
    ceiling: np.float32,
    out: Float[np.ndarray, "labels lanes"],
) -> None:
    """Gives each target label the least belief plus penalty over the sender's labels."""
    labels, lanes = belief.shape
    for target in range(labels):
        for lane in range(lanes):
            out[target, lane] = min(ceiling, belief[labels - 1, lane] + penalty[target, lane])
        for label in range(0, labels - 1, 2):  # Two at a time, which halves the stores.
            gap = target - label + labels - 1
            for lane in range(lanes):
                first = belief[label, lane] + penalty[gap, lane]
                second = belief[label + 1, lane] + penalty[gap - 1, lane]
                out[target, lane] = min(out[target, lane], first, second)


@compiled(fastmath=True)
def _decode(
    costs: Float[np.ndarray, "h labels labels w"], beliefs: Lanes, lowest: Int[np.ndarray, "h w 2"]
) -> Int[np.ndarray, "h w 2"]:
    """Picks both labels of each pixel together."""
    height, labels, _, width = costs.shape
    flow = np.empty_like(lowest)
    least, best = np.empty(width, np.float32), np.zeros(width, np.int32)
    for row in range(height):
        least.fill(_HUGE)
        for down in range(labels):
            for across in range(labels):
                vertical, horizontal = beliefs[row, down], beliefs[row, across, width:]
                for column in range(width):
                    value = costs[row, down, across, column] + vertical[column] + horizontal[column]
                    if value < least[column]:
                        least[column], best[column] = value, down * labels + across
        for column in range(width):
            flow[row, column, 0] = lowest[row, column, 0] + best[column] // labels
            flow[row, column, 1] = lowest[row, column, 1] + best[column] % labels
    return flow
