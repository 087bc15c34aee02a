"""A worker's part in a 3x3 convolution, and in the gradient of its kernel."""

import numpy as np

from rgbd_jax.kernels import calls, winograd
from rgbd_jax.kernels.calls import items, operand, result, setting
from rgbd_jax.kernels.machine import LANES, VECTOR, compiled
from rgbd_jax.kernels.winograd import plane, tiles

SPARE = 36 * VECTOR  # Bytes for a tile between its two passes.


@compiled
def by_tiles(job: int, shared: int, spare: int) -> None:
    """For large maps: workers transform the kernel together, then take blocks of tiles."""
    x, kernel, bias, y = operand(job, 0), operand(job, 1), operand(job, 2), result(job, 1)
    block, relu, panels = setting(job, 4), setting(job, 5), y.channels // LANES
    products, stride = spare + SPARE, 36 * plane(x.channels, LANES)
    inputs, tap = products + 36 * plane(block, LANES), 4 * x.channels * y.channels

    done = zero = np.int64(0)
    for panel in items(job, 0, panels):
        source = kernel.address + panel * VECTOR
        winograd.transform_kernel(source, x.channels, y.channels, tap, shared + panel * stride)
        done += 1
    calls.wait_for(job, done, panels)
    for index in items(job, 1, (tiles(x) + block - 1) // block):
        first = index * block
        used = min(block, tiles(x) - first)
        winograd.transform_inputs(x, first, block, zero, x.channels, inputs, spare)
        for panel in range(panels):
            weights = shared + panel * stride
            winograd.multiply(inputs, block, used, x.channels, weights, products, zero > 0)
            winograd.write_outputs(
                products, first, block, y, panel * LANES, bias.address, relu, spare
            )


@compiled
def by_features(job: int, shared: int, spare: int) -> None:
    """For large kernels: workers transform the tiles together, then take LANES features each.

    A transformed kernel is four times as large, so it is made `depth` channels at a time, in the
    cache. That is quicker than reading a stored one.
    """
    x, kernel, bias, y = operand(job, 0), operand(job, 1), operand(job, 2), result(job, 1)
    block, relu, depth = setting(job, 4), setting(job, 5), setting(job, 6)
    blocks, tap = (tiles(x) + block - 1) // block, 4 * x.channels * y.channels
    weights, chunks = spare + SPARE, x.channels // depth
    products, stride = weights + 36 * plane(depth, LANES), 36 * plane(block, depth)

    done = np.int64(0)
    for item in items(job, 0, blocks * chunks):
        first, channel = item % blocks * block, item // blocks * depth
        winograd.transform_inputs(x, first, block, channel, depth, shared + item * stride, spare)
        done += 1
    calls.wait_for(job, done, blocks * chunks)
    for panel in items(job, 1, y.channels // LANES):
        for chunk in range(chunks):
            source = kernel.address + 4 * chunk * depth * y.channels + panel * VECTOR
            winograd.transform_kernel(source, depth, y.channels, tap, weights)
            for index in range(blocks):
                inputs, first = shared + (chunk * blocks + index) * stride, index * block
                used, at = min(block, tiles(x) - first), products + 36 * index * plane(block, LANES)
                winograd.multiply(inputs, block, used, depth, weights, at, chunk > 0)
                if chunk == chunks - 1:
                    winograd.write_outputs(
                        at, first, block, y, panel * LANES, bias.address, relu, spare
                    )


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
