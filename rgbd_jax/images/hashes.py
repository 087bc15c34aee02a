"""Short hashes of photos, by which a copy is recognised without keeping a picture of it.

A signature is a thumbnail, so it must not travel with weights. Its hash is a SimHash (Charikar
2002): 256 bits, each the side of one fixed plane that the signature's 1,024 numbers lie on.
"""

import functools
import hashlib

import numpy as np
from jaxtyping import Bool, Float, Float32, UInt8

from rgbd_jax.images.copies import SIMILARITY

_BITS = 256
_TERMS = 1024
_BLOCK = 512


@functools.cache
def _planes() -> Float32[np.ndarray, "1024 256"]:
    """Returns random signs. Stored hashes depend on them, and NumPy's generators may change."""
    noise = hashlib.shake_256(b"rgbd-jax photo hash").digest(_TERMS * _BITS // 8)
    return _signs(np.frombuffer(noise, np.uint8).reshape(_TERMS, -1))


def _signs(packed: UInt8[np.ndarray, "n 32"]) -> Float32[np.ndarray, "n 256"]:
    return np.unpackbits(packed, axis=1).astype(np.float32) * 2 - 1


def hash_photos(signatures: Float[np.ndarray, "n 1024"]) -> UInt8[np.ndarray, "m 32"]:
    """Hashes each signature but those of flat photos, which are copies of nothing."""
    # Sums of 16-bit floats are exact in 64 bits, so every machine finds the same signs.
    exact = signatures[signatures.any(1)].astype(np.float16).astype(np.float64)
    return np.packbits(exact @ _planes() > 0, axis=1)


def has_copy(
    signatures: Float32[np.ndarray, "n 1024"], hashes: UInt8[np.ndarray, "m 32"]
) -> Bool[np.ndarray, " n"]:
    """Tells which photos are among the hashed ones, as they are or mirrored.

    Each plane votes with the signature's distance from it, for the hash if they are on the same
    side and else against. The balance of the votes estimates the two signatures' similarity.
    """
    mirrored = signatures.copy()
    mirrored[:, 1::2] *= -1  # Mirroring negates the odd frequencies.
    distances = np.stack([signatures, mirrored]) @ _planes()
    needed = SIMILARITY * np.abs(distances).sum(2)
    found = np.zeros(len(signatures), bool)
    for start in range(0, len(hashes), _BLOCK):
        votes = distances @ _signs(hashes[start : start + _BLOCK]).T
        found |= (votes.max(2) > needed).any(0)
    return found
