"""Checksums of stored arrays. Neither safetensors nor Orbax notices a changed bit."""

import zlib
from typing import Any

import jax
import numpy as np


def checksum(tree: Any) -> int:
    """Returns the CRC-32 of a tree's arrays, in the order of their keys."""
    total = 0
    for leaf in jax.tree.leaves(tree):
        total = zlib.crc32(np.ascontiguousarray(leaf).view(np.uint8).data, total)
    return total
