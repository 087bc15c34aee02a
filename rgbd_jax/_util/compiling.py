"""Compiling functions with Numba, even if it has no writable folder for its cache."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba

log = logging.getLogger(__name__)

NO_CACHE = "Numba has no writable folder for its cache (NUMBA_CACHE_DIR gives it one)"


def can_cache(function: Callable[..., Any]) -> bool:
    """Tells whether Numba can write beside a function's file, or in one of its other places."""
    try:
        numba.njit(cache=True)(function)
    except RuntimeError:
        return False
    return True


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `numba.njit`. The code runs without the GIL, and is kept on disk if it can be."""

    def decorate(function: Callable[..., Any]) -> Any:
        if not (cache := can_cache(function)):
            _warn_of_compiling()
        return numba.njit(cache=cache, nogil=True, **options)(function)

    return decorate


@functools.cache
def _warn_of_compiling() -> None:
    log.warning(f"{NO_CACHE}, so Depth+ compiles at each start.")
