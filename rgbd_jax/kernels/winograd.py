"""Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), on pieces that fit in a core's cache.

A tile of 4x4 outputs is A'[(G w G') * (B' x B)]A, where x is the 6x6 input around it. Summed over
channels, that is a matrix product at each of 36 positions, with a quarter of the multiplications.

Matrices are given by address, and all strides are in bytes. A transformed block holds 36 matrices,
`plane(rows, columns)` apart.
"""

import numba

from rgbd_jax.kernels.machine import (
    LANES,
    VECTOR,
    Maps,
    Vector,
    compiled,
    inlined,
    load,
    load_as,
    prefetch,
    read_float,
    rectify,
    splat,
    store,
    store_as,
)

ROWS = 8  # Of a product, at a time.

Vectors = tuple[Vector, ...]


@numba.extending.register_jitable
def plane(rows: int, columns: int) -> int:
    """Returns a matrix's bytes, plus a gap that keeps the 36 out of each other's cache sets."""
    return 4 * rows * columns + 128


@inlined
def tiles(maps: Maps) -> int:
    """Returns the number of tiles."""
    return maps.batch * ((maps.height + 3) // 4) * ((maps.width + 3) // 4)


@inlined
def _corner(maps: Maps, tile: int) -> tuple[int, int, int]:
    across, down = (maps.width + 3) // 4, (maps.height + 3) // 4
    return tile // (across * down), tile // across % down * 4, tile % across * 4


@inlined
def _address(maps: Maps, image: int, row: int, column: int, channel: int) -> int:
    """Returns where a pixel's channel is, or 0 if it is outside."""
    if image >= maps.batch or not (0 <= row < maps.height and 0 <= column < maps.width):
        return 0
    pixel = (image * maps.height + row) * maps.width + column
    return maps.address + (pixel * maps.channels + channel) * maps.itemsize


@inlined
def _read(maps: Maps, image: int, row: int, column: int, channel: int) -> Vector:
    address = _address(maps, image, row, column, channel)
    if not address:
        return splat(0)
    prefetch(address + 8 * maps.channels * maps.itemsize)
    prefetch(address + 8 * maps.channels * maps.itemsize + 64)
    return load_as(address, maps.itemsize)


@inlined
def _load_6(at: int, step: int) -> Vectors:
    first = load(at), load(at + step), load(at + 2 * step)
    return first + (load(at + 3 * step), load(at + 4 * step), load(at + 5 * step))  # noqa: RUF005


@inlined
def _store_6(at: int, step: int, values: Vectors) -> None:
    for index, value in enumerate(values):
        store(at + index * step, value)


@inlined
def _b_transposed(d: Vectors) -> Vectors:
    p, q, r, s = d[4] - 4 * d[2], d[3] - 4 * d[1], d[4] - d[2], d[3] - d[1]
    return 4 * (d[0] - d[2]) + r, p + q, p - q, r + 2 * s, r - 2 * s, d[5] - d[3] - 4 * s


@inlined
def _g(a: Vector, b: Vector, c: Vector) -> Vectors:
    p, q, r, s = -1 / 6 * (a + c), 1 / 6 * b, 1 / 24 * a + 1 / 6 * c, 1 / 12 * b
    return 1 / 4 * a, p - q, p + q, r + s, r - s, c


@inlined
def _g_transposed(m: Vectors) -> Vectors:
    p, q = -1 / 6 * (m[1] + m[2]), m[3] + m[4]
    middle = 1 / 6 * (m[2] - m[1]) + 1 / 12 * (m[3] - m[4])
    return 1 / 4 * m[0] + p + 1 / 24 * q, middle, p + 1 / 6 * q + m[5]


@inlined
def _a(a: Vector, b: Vector, c: Vector, d: Vector) -> Vectors:
    p, q, r, s = a + c, b + d, a + 4 * c, 2 * b + 8 * d
    return a, p + q, p - q, r + s, r - s, d


@inlined
def _a_transposed(m: Vectors) -> Vectors:
    p, q, r, s = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return m[0] + p + r, q + 2 * s, p + 4 * r, q + 8 * s + m[5]


@compiled
def transform_inputs(
    x: Maps, first: int, count: int, channel: int, channels: int, out: int, spare: int
) -> None:
    """Writes B' x B for some tiles and channels, as 36 matrices of `count` by `channels`."""
    step = plane(count, channels)
    for tile in range(count):
        image, top, left = _corner(x, first + tile)
        for c in range(channel, channel + channels, LANES):
            for i in range(6):
                row = top - 1 + i
                d = (
                    _read(x, image, row, left - 1, c),
                    _read(x, image, row, left, c),
                    _read(x, image, row, left + 1, c),
                    _read(x, image, row, left + 2, c),
                    _read(x, image, row, left + 3, c),
                    _read(x, image, row, left + 4, c),
                )
                _store_6(spare + 6 * i * VECTOR, VECTOR, _b_transposed(d))
            at = out + 4 * (tile * channels + c - channel)
            for j in range(6):
                column = _load_6(spare + j * VECTOR, 6 * VECTOR)
                _store_6(at + j * step, 6 * step, _b_transposed(column))


@compiled
def transform_cotangents(
    g: Maps, first: int, count: int, channel: int, channels: int, out: int, spare: int
) -> None:
    """Writes A g A' for the gradient at the outputs, laid out as by `transform_inputs`."""
    step = plane(count, channels)
    for tile in range(count):
        image, top, left = _corner(g, first + tile)
        for c in range(channel, channel + channels, LANES):
            for i in range(4):
                values = _a(
                    _read(g, image, top + i, left, c),
                    _read(g, image, top + i, left + 1, c),
                    _read(g, image, top + i, left + 2, c),
                    _read(g, image, top + i, left + 3, c),
                )
                _store_6(spare + 6 * i * VECTOR, VECTOR, values)
            at = out + 4 * (tile * channels + c - channel)
            for j in range(6):
                d = _load_6(spare + j * VECTOR, 6 * VECTOR)
                _store_6(at + j * step, 6 * step, _a(d[0], d[1], d[2], d[3]))


@compiled
def transform_kernel(kernel: int, channels: int, features: int, tap: int, out: int) -> None:
    """Writes G w G' for LANES features and some channels, as 36 matrices of those by LANES."""
    step = plane(channels, LANES)
    for c in range(channels):
        at = kernel + 4 * c * features
        for index in range(9):
            prefetch(at + index * tap + 32 * features)
            prefetch(at + index * tap + 32 * features + 64)
        top = _g(load(at), load(at + tap), load(at + 2 * tap))
        middle = _g(load(at + 3 * tap), load(at + 4 * tap), load(at + 5 * tap))
        bottom = _g(load(at + 6 * tap), load(at + 7 * tap), load(at + 8 * tap))
        for j in range(6):
            _store_6(out + c * VECTOR + j * step, 6 * step, _g(top[j], middle[j], bottom[j]))


@inlined
def _product(
    a: int, a_row: int, a_step: int, b: int, b_step: int, steps: int, out: int, add: bool
) -> None:
    """Multiplies a ROWS x `steps` matrix by a `steps` x LANES one, into ROWS vectors at `out`."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
    for _ in range(steps):
        vector = load(b)
        s0 = s0 + read_float(a) * vector
        s1 = s1 + read_float(a + a_row) * vector
        s2 = s2 + read_float(a + 2 * a_row) * vector
        s3 = s3 + read_float(a + 3 * a_row) * vector
        s4 = s4 + read_float(a + 4 * a_row) * vector
        s5 = s5 + read_float(a + 5 * a_row) * vector
        s6 = s6 + read_float(a + 6 * a_row) * vector
        s7 = s7 + read_float(a + 7 * a_row) * vector
        a, b = a + a_step, b + b_step
    for row, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        store(out + row * VECTOR, total + load(out + row * VECTOR) if add else total)


@compiled
def multiply(
    inputs: int, count: int, used: int, channels: int, kernel: int, out: int, add: bool
) -> None:
    """Multiplies `used` of `count` transformed tiles by a transformed kernel."""
    for position in range(36):
        a = inputs + position * plane(count, channels)
        b = kernel + position * plane(channels, LANES)
        at = out + position * plane(count, LANES)
        for row in range(0, used, ROWS):
            _product(
                a + 4 * row * channels, 4 * channels, 4, b, VECTOR, channels, at + row * VECTOR, add
            )


@compiled
def write_outputs(
    products: int, first: int, count: int, y: Maps, feature: int, bias: int, relu: int, spare: int
) -> None:
    """Writes A' m A plus the bias, for the tiles and LANES features that `multiply` gave."""
    step, offset = plane(count, LANES), load(bias + 4 * feature)
    for tile in range(min(count, tiles(y) - first)):
        image, top, left = _corner(y, first + tile)
        for j in range(6):
            column = _a_transposed(_load_6(products + tile * VECTOR + j * step, 6 * step))
            for i, value in enumerate(column):
                store(spare + (6 * i + j) * VECTOR, value)
        for i in range(4):
            for j, value in enumerate(_a_transposed(_load_6(spare + 6 * i * VECTOR, VECTOR))):
                address = _address(y, image, top + i, left + j, feature)
                if address:
                    store_as(
                        address, y.itemsize, rectify(value + offset) if relu else value + offset
                    )


@compiled
def accumulate(
    inputs: int, channels: int, cotangents: int, features: int, count: int, sums: int, add: bool
) -> None:
    """Sums, over `count` tiles, each position's outer product of inputs and cotangents.

    `sums` holds a transformed kernel for each LANES features.
    """
    step = plane(channels, LANES)
    for position in range(36):
        a = inputs + position * plane(count, channels)
        for panel in range(features // LANES):
            b = cotangents + position * plane(count, features) + panel * VECTOR
            at = sums + (36 * panel + position) * step
            for c in range(0, channels, ROWS):
                _product(a + 4 * c, 4, 4 * channels, b, 4 * features, count, at + c * VECTOR, add)


@compiled
def write_gradient(sums: int, channels: int, out: int, row: int, tap: int, spare: int) -> None:
    """Writes G' u G for one transformed kernel. Its channels are `row` apart, its taps `tap`."""
    step = plane(channels, LANES)
    for c in range(channels):
        for j in range(6):
            column = _g_transposed(_load_6(sums + c * VECTOR + j * step, 6 * step))
            for i, value in enumerate(column):
                store(spare + (6 * i + j) * VECTOR, value)
        for i in range(3):
            for j, value in enumerate(_g_transposed(_load_6(spare + 6 * i * VECTOR, VECTOR))):
                store(out + c * row + (3 * i + j) * tap, value)
