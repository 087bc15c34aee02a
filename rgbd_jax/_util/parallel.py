"""Work over many files on all cores, in order and in bounded memory."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from rgbd_jax.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

PIXELS_AT_ONCE = 40_000_000  # In the photos that one map works on. A larger photo goes alone.


def cores() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    *,
    pixels: Callable[[Item], int] = lambda _: 0,
) -> Iterator[Result]:
    """Yields `function(item)` for each item, in order, computing them on several threads.

    It works only a few items ahead of the consumer, and fewer if `pixels` says that they are huge.
    It uses threads because decoders release the GIL, and forking after JAX has started is unsafe.
    """
    workers = workers or min(cores(), 16)
    pending: collections.deque[tuple[Future[Result], int]] = collections.deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            size = pixels(item)
            while pending and (
                len(pending) > 4 * workers or size + sum(n for _, n in pending) > PIXELS_AT_ONCE
            ):
                yield pending.popleft()[0].result()
            pending.append((pool.submit(function, item), size))
        while pending:
            yield pending.popleft()[0].result()


def map_readable(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    problems: list[str],
    workers: int | None = None,
    *,
    pixels: Callable[[Item], int] = lambda _: 0,
) -> Iterator[Result]:
    """Like `thread_map`, but skips an item that raises InputError and adds it to `problems`."""

    def attempt(item: Item) -> Result | InputError:
        try:
            return function(item)
        except InputError as error:
            return error

    for outcome in thread_map(attempt, items, workers, pixels=pixels):
        if isinstance(outcome, InputError):
            problems.extend(outcome.problems)
        else:
            yield outcome


def progress(items: Iterable[Item], label: str, count: int | None = None) -> Iterable[Item]:
    """Shows a progress bar on a terminal, once the items have taken a second."""
    return tqdm(items, label, count, leave=False, delay=1, disable=None)
