"""Settings of the whole process, which the commands apply and the library leaves to its caller."""

import ctypes
import os
import platform

from rgbd_jax.storage import cache_dir

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Stops glibc from handing large blocks back to the system.

    A training step on the CPU frees and takes gigabytes; faulting them in anew costs a fifth of it.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_TRIM_THRESHOLD, -1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def one_thread_per_call() -> None:
    """Keeps OpenBLAS and OpenCV from starting threads, since we spread files over the cores.

    It works only before NumPy is imported, and does not affect JAX.
    """
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")


def cache_compilation() -> None:
    """Keeps JAX's compiled programs on disk, unless the user has chosen a place for them."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
