"""Whether the kernels can run in this process."""

import functools
import logging
import os
import re
from pathlib import Path

import jax

log = logging.getLogger(__name__)

# The versions of XLA's `c_api.h` whose structures are laid out as `calls` reads them. Compare a
# new header with that file before adding its version: a wrong offset crashes the process.
KNOWN_CONVENTIONS = ("0.3", "0.4", "0.5")


@functools.cache
def available() -> bool:
    """Tells whether the kernels can be used, and logs once why not."""
    if os.name != "posix":  # Their helpers are POSIX threads.
        return False
    if obstacle := _obstacle():
        log.warning(f"{obstacle}, so the nets take the plain path, which is slower on a CPU.")
    return not obstacle


def _obstacle() -> str | None:
    if (version := _convention()) not in KNOWN_CONVENTIONS:
        return (
            f"The CPU's kernels do not know the calling convention of JAX {jax.__version__} "
            f"(XLA FFI {version or 'of no stated version'})"
        )
    from rgbd_jax._util import compiling

    # Compiling at each start would take longer than the kernels save most programs.
    return None if compiling.can_cache(_obstacle) else compiling.NO_CACHE


def _convention() -> str:
    """Returns the version in the header that jaxlib ships, or nothing if there is none to read."""
    try:
        header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text(errors="replace")
    except OSError:
        return ""
    return ".".join(re.findall(r"#define XLA_FFI_API_(?:MAJOR|MINOR) +(\d+)", header))
