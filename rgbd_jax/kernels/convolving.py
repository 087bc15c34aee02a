"""A worker's part in a 3x3 convolution, and in the gradient of its kernel."""

import numpy as np

from rgbd_jax.kernels import calls, winograd
from rgbd_jax.kernels.calls import items, operand, result, setting
from rgbd_jax.kernels.machine import LANES, VECTOR, compiled
from rgbd_jax.kernels.winograd import plane, tiles

SPARE = 36 * VECTOR  # Bytes for a tile between its two passes.


@compiled
def forward(job: int, shared: int, spare: int) -> None:
    """Workers transform the smaller operand together, then take pieces of the other."""
    x, kernel, bias, y = operand(job, 0), operand(job, 1), operand(job, 2), result(job, 1)
    by_tiles, block, relu = setting(job, 4) == 1, setting(job, 5), setting(job, 6)
    blocks, panels = (tiles(x) + block - 1) // block, y.channels // LANES
    products = spare + SPARE
    own = products + 36 * plane(block, LANES)
    stride = 36 * (plane(x.channels, LANES) if by_tiles else plane(block, x.channels))
    sharing, owning = (panels, blocks) if by_tiles else (blocks, panels)

    done = zero = np.int64(0)
    for phase in range(2):
        for item in items(job, phase, owning if phase else sharing):
            at = own if phase else shared + item * stride
            if by_tiles == (phase == 1):
                winograd.transform_inputs(x, item * block, block, zero, x.channels, at, spare)
            else:
                winograd.transform_kernel(kernel.address, x.channels, y.channels, item * LANES, at)
            done += 1
            for other in range(sharing if phase else 0):
                theirs = shared + other * stride
                inputs, weights = (own, theirs) if by_tiles else (theirs, own)
                index, panel = (item, other) if by_tiles else (other, item)
                used = min(block, tiles(x) - index * block)
                winograd.multiply(inputs, block, used, x.channels, weights, products)
                winograd.write_outputs(
                    products, index * block, block, y, panel * LANES, bias.address, relu, spare
                )
        if not phase:
            calls.wait_for(job, done, sharing)


@compiled
def gradient(job: int, spare: int) -> None:
    """Workers take some channels, some features and a share of the tiles."""
    x, g, out = operand(job, 0), operand(job, 1), result(job, 1)
    block, rows, columns = setting(job, 4), setting(job, 5), setting(job, 6)
    shares, down, across = out.batch, x.channels // rows, g.channels // columns
    blocks, tap = (tiles(x) + block - 1) // block, 4 * x.channels * g.channels
    inputs = spare + SPARE
    cotangents = inputs + 36 * plane(block, rows)
    sums = cotangents + 36 * plane(block, columns)

    for item in items(job, 0, shares * down * across):
        share = item // (down * across)
        channel, feature = item // across % down * rows, item % across * columns
        first = share * blocks // shares
        for index in range(first, (share + 1) * blocks // shares):
            winograd.transform_inputs(x, index * block, block, channel, rows, inputs, spare)
            winograd.transform_cotangents(
                g, index * block, block, feature, columns, cotangents, spare
            )
            winograd.accumulate(inputs, rows, cotangents, columns, block, sums, index > first)
        at = out.address + 9 * tap * share + 4 * (channel * g.channels + feature)
        for panel in range(columns // LANES):
            source = sums + 36 * panel * plane(rows, LANES)
            winograd.write_gradient(source, rows, at + panel * VECTOR, 4 * g.channels, tap, spare)
