"""Checksums of stored arrays. Neither safetensors nor Orbax notices a changed bit."""

from typing import Any

import jax
import numpy as np

from rgbd_jax._util.storage import crc32


def checksum(tree: Any) -> int:
    """Returns the CRC-32 of a tree's arrays, in the order of their keys."""
    return crc32(np.ascontiguousarray(leaf).view(np.uint8) for leaf in jax.tree.leaves(tree))
