"""`rgbd-jax cache`."""

import logging
from typing import Annotated, Literal

import cyclopts

from rgbd_jax._util import disk
from rgbd_jax._util.storage import cache_dir

log = logging.getLogger(__name__)


def command(
    action: Literal["clear"] | None = None,
    /,
    *,
    clear: Annotated[bool, cyclopts.Parameter(negative=())] = False,
) -> None:
    """Show the cache's place and size, or clear it.

    All that it holds is made again when it is needed. RGBD_JAX_CACHE moves it.

    Args:
        action: The same as --clear.
        clear: Remove what rgbd-jax has put there, and nothing else. Let other commands end first.
    """
    sizes = {part: disk.size_of(disk.cached_files(part)) for part in disk.PARTS}
    total = disk.in_words(sum(sizes.values()))
    log.info(f"Cache: {cache_dir()}")
    for part, size in sizes.items():
        log.info(f"  {part + '/':12}{disk.in_words(size):>9}  {disk.PARTS[part].contents}")
    if not (clear or action):
        log.info(f"{total} in all. `rgbd-jax cache --clear` removes it.")
        return
    for part in disk.PARTS:
        disk.clear_cached(part)
    log.info(f"Removed {total}.")
