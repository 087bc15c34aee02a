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


def cores() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result]:
    """Like `Executor.map`, but only a few items ahead of the consumer.

    Threads, because decoders release the GIL and forking after JAX has started is unsafe.
    """
    workers = workers or min(cores(), 16)
    pending: collections.deque[Future[Result]] = collections.deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_readable(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    problems: list[str],
    workers: int | None = None,
) -> Iterator[Result]:
    """Like `thread_map`, but an item's InputError goes to `problems` and the rest go on."""

    def attempt(item: Item) -> Result | InputError:
        try:
            return function(item)
        except InputError as error:
            return error

    for outcome in thread_map(attempt, items, workers):
        if isinstance(outcome, InputError):
            problems.extend(outcome.problems)
        else:
            yield outcome


def progress(items: Iterable[Item], label: str, count: int | None = None) -> Iterable[Item]:
    """Shows a progress bar on a terminal, once the items have taken a second."""
    return tqdm(items, label, count, leave=False, delay=1, disable=None)
