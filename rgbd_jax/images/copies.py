"""Finding photos that are copies of each other, also when resized or encoded again."""

import cv2
import numpy as np
from jaxtyping import Float32, Int, UInt8

from rgbd_jax.images.pixels import resize

SIMILARITY = 0.97
_SIDE = 32
_CANDIDATE_LENGTH = 64
_BLOCK = 2048


def signature(rgb: UInt8[np.ndarray, "h w 3"]) -> Float32[np.ndarray, " 1024"]:
    """Describes a photo by a unit vector that resizing and compression barely move.

    It is the cosine transform of a grey thumbnail, lowest frequencies first, each weighted by its
    frequency: unweighted, the overall lighting would make all shots of one room look alike.
    A photo of one flat colour gives zeros, and is a copy of nothing.
    """
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    frequency = np.hypot(*np.indices((_SIDE, _SIDE), np.float32)).ravel()
    spectrum = cv2.dct(resize(grey, (_SIDE, _SIDE))).ravel() * frequency
    length = np.linalg.norm(spectrum)
    return spectrum[np.argsort(frequency, kind="stable")] * np.float32(
        1 / length if length > 1 else 0
    )


def find_copies(
    first: Float32[np.ndarray, "n 1024"], second: Float32[np.ndarray, "m 1024"]
) -> Int[np.ndarray, "pairs 2"]:
    """Returns every (index in `first`, index in `second`) whose signatures are of one photo."""
    pairs = [np.empty((0, 2), int)]
    if not len(first) or not len(second):
        return pairs[0]
    outlines = _outline(second)
    for start in range(0, len(first), _BLOCK):
        block = first[start : start + _BLOCK]
        near = np.argwhere(_outline(block) @ outlines.T >= SIMILARITY)
        same = [block[row] @ second[column] >= SIMILARITY for row, column in near]
        pairs.append(near[np.array(same, bool)] + (start, 0))
    return np.concatenate(pairs)


def _outline(signatures: Float32[np.ndarray, "n 1024"]) -> Float32[np.ndarray, "n 65"]:
    """Keeps the low frequencies and the length of the rest: products can then only grow."""
    rest = np.linalg.norm(signatures[:, _CANDIDATE_LENGTH:], axis=1, keepdims=True)
    return np.hstack([signatures[:, :_CANDIDATE_LENGTH], rest])
