"""Finding photos that are copies of each other, also when resized, mirrored or encoded again."""

import cv2
import numpy as np
from jaxtyping import Bool, Float32, Int, UInt8

from rgbd_jax.images.pixels import resize

SIMILARITY = 0.85
_SIDE = 32
_BLOCK = 512
_MIRROR = np.resize(
    np.array([1, -1], np.float32), _SIDE**2
)  # Mirroring negates the odd frequencies.


def signature(rgb: UInt8[np.ndarray, "h w 3"]) -> Float32[np.ndarray, " 1024"]:
    """Describes a photo by a unit vector that resizing and compression barely move.

    It is the cosine transform of a grey thumbnail, each term weighted by its frequency:
    unweighted, the overall lighting would make all shots of one room look alike.
    A photo of one flat colour gives zeros, and is a copy of nothing.
    """
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    frequency = np.hypot(*np.indices((_SIDE, _SIDE), np.float32)).ravel()
    spectrum = cv2.dct(resize(grey, (_SIDE, _SIDE))).ravel() * frequency
    length = np.linalg.norm(spectrum)
    return spectrum * np.float32(1 / length if length > 1 else 0)


def find_copies(
    first: Float32[np.ndarray, "n 1024"], second: Float32[np.ndarray, "m 1024"]
) -> Int[np.ndarray, "pairs 2"]:
    """Returns every (index in `first`, index in `second`) whose signatures are of one photo."""
    pairs = [np.empty((0, 2), int)]
    for start in range(0, len(first) if len(second) else 0, _BLOCK):
        similar = _similar(first[start : start + _BLOCK], second)
        pairs.append(np.argwhere(similar) + np.array([start, 0]))
    return np.concatenate(pairs)


def has_copy(
    first: Float32[np.ndarray, "n 1024"], second: Float32[np.ndarray, "m 1024"]
) -> Bool[np.ndarray, " n"]:
    """Tells which photos of `first` have a copy in `second`, without listing every copy."""
    found = np.zeros(len(first), bool)
    for start in range(0, len(second) if len(first) else 0, _BLOCK):
        pending = np.flatnonzero(~found)
        found[pending] = _similar(second[start : start + _BLOCK], first[pending]).any(axis=0)
    return found


def group_copies(signatures: Float32[np.ndarray, "n 1024"]) -> list[list[int]]:
    """Returns the indices of each group of two or more photos that a chain of copies links."""
    labels = np.arange(len(signatures))
    for start in range(0, len(signatures), _BLOCK):
        block = slice(start, start + _BLOCK)
        others = np.arange(start, len(signatures))
        if (labels[block] == labels[start]).all():  # As in a video: its group needs no second look.
            others = others[labels[others] != labels[start]]
        for index, similar in enumerate(_similar(signatures[block], signatures[others]), start):
            linked = labels[others[similar]]
            if (linked != labels[index]).any():
                labels[np.isin(labels, linked)] = labels[index]
    groups: dict[int, list[int]] = {}
    for index, label in enumerate(labels.tolist()):
        groups.setdefault(label, []).append(index)
    return [group for group in groups.values() if len(group) > 1]


def _similar(
    few: Float32[np.ndarray, "n 1024"], many: Float32[np.ndarray, "m 1024"]
) -> Bool[np.ndarray, "n m"]:
    return (few @ many.T >= SIMILARITY) | ((few * _MIRROR) @ many.T >= SIMILARITY)
