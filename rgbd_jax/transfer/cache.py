"""The 8-bit Depth+, Depth- and coarse saliency maps that training uses, and their disk cache."""

from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from rgbd_jax._util.caching import cached
from rgbd_jax.images.pixels import resize, to_uint8
from rgbd_jax.transfer.database import Database
from rgbd_jax.transfer.estimation import Estimate, estimate

# Raise it whenever `estimate` gives other values; older entries are then not looked at.
FORMAT_VERSION = 1


class Maps(NamedTuple):
    """A photo's three maps in 8 bits, at the working size."""

    depth_plus: UInt8[np.ndarray, "size size"]
    depth_minus: UInt8[np.ndarray, "size size"]
    coarse_saliency: UInt8[np.ndarray, "size size"]


def working_photo(
    rgb: UInt8[np.ndarray, "h w 3"], database: Database
) -> UInt8[np.ndarray, "size size 3"]:
    """Resizes a photo to the database's working size, at which the transfer runs."""
    return np.ascontiguousarray(resize(rgb, (database.settings.size,) * 2))


def _quantise(result: Estimate) -> Maps:
    return Maps(*map(to_uint8, (result.depth_plus, result.depth_minus, result.saliency)))


def compute_maps(rgb: UInt8[np.ndarray, "h w 3"], database: Database) -> Maps:
    """Computes a photo's three maps without using the cache."""
    return _quantise(estimate(working_photo(rgb, database), database))


def cached_maps(
    rgb: UInt8[np.ndarray, "h w 3"], database: Database, known: Estimate | None = None
) -> Maps:
    """Returns a photo's maps, computing them only if these pixels are new to this database.

    `known` is the estimate of its `working_photo`, if the caller has it.
    """
    photo = working_photo(rgb, database)
    folder = f"depth_plus/{FORMAT_VERSION}-{database.key[:16]}"
    return Maps(
        **cached(folder, photo, lambda: _quantise(known or estimate(photo, database))._asdict())
    )
