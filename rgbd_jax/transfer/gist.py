"""The GIST scene descriptor (Oliva and Torralba 2001), and retrieval by it."""

import functools
import zlib

import cv2
import numpy as np
import scipy.fft
from jaxtyping import Float, Int, UInt8

from rgbd_jax._util.compiling import compiled

_SIDE, _MARGIN = 112, 8  # The margin keeps the transform's wrap-around out of the picture.
_SCALES, _ORIENTATIONS, _BLOCKS = 4, 8, 8


def gist(rgb: UInt8[np.ndarray, "h w 3"]) -> Float[np.ndarray, " 2048"]:
    """Describes the grey photo by its response to 4 x 8 Gabor filters in each of 8 x 8 blocks.

    The square root of each mean keeps a few strong edges from ruling the distance. The grid is
    finer than the usual 4 x 4, so that the retrieved depth maps resemble the true one more.
    """
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    padded = np.pad(_even_contrast(small), _MARGIN, mode="symmetric")
    responses = np.abs(scipy.fft.ifft2(scipy.fft.fft2(padded) * _gabor_bank()))
    inner = responses[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    blocks = inner.reshape(-1, _BLOCKS, _SIDE // _BLOCKS, _BLOCKS, _SIDE // _BLOCKS)
    return np.sqrt(blocks.mean(axis=(2, 4))).ravel()


def nearest_first(
    query: Float[np.ndarray, " features"], gists: Float[np.ndarray, "n features"]
) -> Int[np.ndarray, " n"]:
    """Orders the rows of `gists` by their L2 distance from `query`; the top K come first."""
    return np.argsort(_squared_distances(query, np.asarray(gists)), kind="stable")


def random_order(
    query: Float[np.ndarray, " features"], count: int, seed: int
) -> Int[np.ndarray, " n"]:
    """Shuffles `count` rows, the control of the paper's Table I. Each query has its own draw."""
    return np.random.default_rng([seed, zlib.crc32(query.tobytes())]).permutation(count)


@compiled(fastmath=True)
def _squared_distances(
    query: Float[np.ndarray, " features"], gists: Float[np.ndarray, "n features"]
) -> Float[np.ndarray, " n"]:
    # SciPy's cdist would copy the whole memory-mapped table to float64 for every photo.
    distances = np.empty(len(gists), np.float32)
    for row in range(len(gists)):
        total = np.float32(0)
        for index in range(len(query)):
            total += (gists[row, index] - query[index]) ** 2
        distances[row] = total
    return distances


def _even_contrast(grey: UInt8[np.ndarray, "h w"]) -> Float[np.ndarray, "h w"]:
    """Removes the lighting, then divides by the local contrast."""
    blur = functools.partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=_SIDE / 20)
    logarithm = np.log1p(grey.astype(np.float32))
    detail = logarithm - blur(logarithm)
    return detail / (0.2 + np.sqrt(blur(detail**2)))


@functools.cache
def _gabor_bank() -> Float[np.ndarray, "filters h w"]:
    """Returns transfer functions that are Gaussian in radial frequency and in direction."""
    axis = scipy.fft.fftfreq(_SIDE + 2 * _MARGIN)
    frequency = axis + 1j * axis[:, None]
    peaks = 0.3 / 1.85 ** np.arange(_SCALES)
    turns = np.exp(1j * np.pi * np.arange(_ORIENTATIONS) / _ORIENTATIONS)
    radial = 3.5 * (np.abs(frequency) / peaks[:, None, None] - 1) ** 2
    angular = 2 * np.pi * np.angle(frequency * turns[:, None, None]) ** 2
    return np.exp(-radial[:, None] - angular).reshape(-1, *frequency.shape).astype(np.float32)
