"""Settings of the whole process, which the commands apply and the library leaves to its caller."""

import atexit
import ctypes
import functools
import gc
import mmap
import os
import platform
import warnings
from typing import Any

from rgbd_jax._util.notices import say_once
from rgbd_jax._util.storage import cache_dir

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Stops glibc from handing large blocks back to the system.

    A training step on the CPU frees and takes gigabytes; faulting them in anew costs a fifth of it.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_TRIM_THRESHOLD, -1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


@functools.cache
def lay_out_heap() -> None:
    """Prepares glibc's heap for training, which frees and takes one huge block at every step.

    If a small allocation lands in that block's place, the next step takes a second one. So we
    leave holes that only small allocations fit, and ask for huge pages, which fault in far sooner.
    None of this memory is touched.
    """
    keep_freed_memory()
    if platform.libc_ver()[0] != "glibc":
        return
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        return
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    libc.free.argtypes = [ctypes.c_void_p]
    libc.madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
    holes = [libc.malloc(size) for _ in range(64) for size in (48 * 2**20, 2**20)][::2]
    size = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 2
    if top := libc.malloc(size):
        libc.madvise(top - top % mmap.PAGESIZE, size, mmap.MADV_HUGEPAGE)
    for block in (*holes, top):
        libc.free(block)


def release_memory() -> None:
    """Hands freed pages back, so that the next phase's memory does not come on top of them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def one_thread_per_call() -> None:
    """Keeps OpenBLAS and OpenCV from starting threads, since we spread files over the cores.

    It works only before NumPy is imported, and does not affect JAX.
    """
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")


def collect_seldom() -> None:
    """Spares start-up the garbage collector's passes over all that imports and tracing create."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def cache_compilation() -> None:
    """Keeps JAX's compiled programs on disk, unless the user has chosen a place for them."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        warnings.showwarning = functools.partial(_name_the_cache, warnings.showwarning)


def _name_the_cache(show: Any, message: Any, *details: Any) -> None:
    """Shows one message in place of JAX's warning for each entry that it cannot read or write."""
    if "persistent compilation cache entry" not in str(message):
        show(message, *details)
        return
    folder = cache_dir() / "jax"
    say_once(
        folder,
        f"{folder} is damaged, full or read-only, so each start compiles. Delete that folder, or "
        "move the cache with RGBD_JAX_CACHE.",
    )
