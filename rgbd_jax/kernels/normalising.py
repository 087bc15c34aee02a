"""A worker's part in batch norm with ReLU while training, and in its gradient.

Each takes two passes: sums over chunks of pixels, and then the result from all the sums.
"""

from rgbd_jax.kernels.calls import items, operand, result, setting, wait_for
from rgbd_jax.kernels.machine import (
    LANES,
    VECTOR,
    Maps,
    Vector,
    compiled,
    inlined,
    inverse_root,
    load,
    load_as,
    read_float,
    rectify,
    splat,
    store,
    store_as,
    where_positive,
)


@inlined
def _pixels(x: Maps) -> int:
    return x.batch * x.height * x.width


@inlined
def _chunk(job: int, x: Maps, index: int) -> range:
    """Returns the element at which each of a chunk's pixels starts."""
    start = index * setting(job, 5)
    return range(
        start * x.channels, min(start + setting(job, 5), _pixels(x)) * x.channels, x.channels
    )


@inlined
def _get(x: Maps, element: int) -> Vector:
    return load_as(x.address + element * x.itemsize, x.itemsize)


@compiled
def _add_up(job: int, shared: int, done: int, channels: int, totals: int) -> None:
    """Waits for each chunk's two rows of sums, and writes their totals."""
    wait_for(job, done, setting(job, 4))
    for at in range(0, 8 * channels, VECTOR):
        total = splat(0)
        for index in range(setting(job, 4)):
            total = total + load(shared + 8 * channels * index + at)
        store(totals + at, total)


@compiled
def forward(job: int, shared: int, private: int) -> None:
    """From x, the scale, the bias and epsilon: the output, and the mean above the variance."""
    x, scale, bias, epsilon = operand(job, 0), operand(job, 1), operand(job, 2), operand(job, 3)
    y, moments, row, done = result(job, 1), result(job, 2), 4 * x.channels, 0
    for index in items(job, 0, setting(job, 4)):
        for c in range(0, x.channels, LANES):
            total = squares = splat(0)
            origin = _get(x, c)  # Keeps a large mean from swamping the variance.
            for pixel in _chunk(job, x, index):
                value = _get(x, pixel + c) - origin
                total, squares = total + value, squares + value * value
            store(shared + 2 * row * index + 4 * c, total)
            store(shared + 2 * row * index + row + 4 * c, squares)
        done += 1
    _add_up(job, shared, done, x.channels, private)

    for index in items(job, 1, setting(job, 4)):
        for c in range(0, x.channels, LANES):
            offset = 1 / _pixels(x) * load(private + 4 * c)
            variance = rectify(1 / _pixels(x) * load(private + row + 4 * c) - offset * offset)
            mean, shift = _get(x, c) + offset, _get(bias, c)
            slope = _get(scale, c) * inverse_root(read_float(epsilon.address) + variance)
            if index == 0:
                store(moments.address + 4 * c, mean)
                store(moments.address + row + 4 * c, variance)
            for pixel in _chunk(job, x, index):
                value = rectify((_get(x, pixel + c) - mean) * slope + shift)
                store_as(y.address + (pixel + c) * y.itemsize, y.itemsize, value)


@compiled
def backward(job: int, shared: int, private: int) -> None:
    """Adds the moments and the cotangent to those operands: gives the gradient of x, and that of
    the bias above that of the scale."""
    x, scale, bias, epsilon = operand(job, 0), operand(job, 1), operand(job, 2), operand(job, 3)
    moments, g, dx, sums = operand(job, 4), operand(job, 5), result(job, 1), result(job, 2)
    row, done = 4 * x.channels, 0
    for phase in range(2):
        for index in items(job, phase, setting(job, 4)):
            for c in range(0, x.channels, LANES):
                mean, shift = _get(moments, c), _get(bias, c)
                inverse = inverse_root(read_float(epsilon.address) + _get(moments, x.channels + c))
                slope = _get(scale, c) * inverse
                total = product = splat(0)
                if phase:
                    total, product = load(private + 4 * c), load(private + row + 4 * c)
                level, tilt = 1 / _pixels(x) * total, 1 / _pixels(x) * product * inverse
                for pixel in _chunk(job, x, index):
                    centred = _get(x, pixel + c) - mean
                    passed = where_positive(centred * slope + shift, _get(g, pixel + c))
                    if phase:
                        value = slope * (passed - level - centred * tilt)
                        store_as(dx.address + (pixel + c) * dx.itemsize, dx.itemsize, value)
                    else:
                        total, product = total + passed, product + passed * centred * inverse
                if not phase or index == 0:
                    at = sums.address if phase else shared + 2 * row * index
                    store(at + 4 * c, total)
                    store(at + row + 4 * c, product)
            done += 1
        if not phase:
            _add_up(job, shared, done, x.channels, private)
