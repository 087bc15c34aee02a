"""The stream of training batches, as a pure function of the seed and the step."""

import functools
from collections.abc import Callable, Iterator, Sequence

import grain
import numpy as np
from jaxtyping import Shaped

from rgbd_jax.data.samples import Sample
from rgbd_jax.parallel import cores

CACHE_BYTES = 2 * 2**30

Example = dict[str, Shaped[np.ndarray, "h w _"]]
Batch = dict[str, Shaped[np.ndarray, "b ..."]]


def batches(
    samples: Sequence[Sample],
    prepare: Callable[[Sample], Example],
    *,
    size: int,
    seed: int,
    start: int = 0,
    flip_vertically: bool = True,
    invert_depth: bool = False,
) -> Iterator[Batch]:
    """Yields batches without end, from batch number `start`, shuffled anew in each epoch.

    Each example is mirrored, and if asked also turned upside down and has its depth inverted, each
    half of the time. `index` says which samples a batch holds. Prepared examples are kept in
    memory up to CACHE_BYTES.
    """
    room = CACHE_BYTES // sum(part.nbytes for part in prepare(samples[0]).values())
    cached = functools.cache(lambda index: prepare(samples[index]))

    def load(index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        example = cached(index) if index < room else prepare(samples[index])
        rows, columns, direction = rng.choice((1, -1), 3)
        rows = rows if flip_vertically else 1
        example = {name: part[::rows, ::columns] for name, part in example.items()}
        if invert_depth and direction < 0:
            example["depth"] = 1 - example["depth"]
        return {**example, "index": np.array(index, np.int32)}

    indices = grain.MapDataset.range(len(samples)).seed(seed).shuffle().repeat()
    options = grain.ReadOptions(num_threads=min(cores(), 8), prefetch_buffer_size=8)
    return iter(indices.random_map(load).batch(size)[start:].to_iter_dataset(options))
