"""Arrays that are slow to compute, kept on disk under a digest of their source pixels."""

import contextlib
import hashlib
import zipfile
import zlib
from collections.abc import Callable, Mapping

import numpy as np

from rgbd_jax._util.storage import cache_dir, replacing

Arrays = Mapping[str, np.ndarray]


def cached(
    folder: str, pixels: np.ndarray, compute: Callable[[], Arrays], *, compress: bool = True
) -> dict[str, np.ndarray]:
    """Returns the cached arrays for these pixels, or calls `compute` and caches its result.

    A damaged entry is computed again. The key is only `folder`, which lies within the cache, and
    the pixels, so the folder's name must cover everything else that the result depends on.
    """
    path = cache_dir() / folder / f"{hashlib.sha256(pixels.tobytes()).hexdigest()}.npz"
    unusable = (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error)
    with contextlib.suppress(*unusable), path.open("rb") as source:
        return dict(np.load(source, allow_pickle=False))
    arrays = dict(compute())
    with replacing(path) as partial, partial.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, allow_pickle=False, **arrays)
    return arrays
