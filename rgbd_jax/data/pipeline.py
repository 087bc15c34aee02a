"""The stream of training batches, as a pure function of the seed and the step."""

from collections.abc import Callable, Iterator, Sequence

import grain
import numpy as np
from jaxtyping import Shaped

from rgbd_jax._util.parallel import cores
from rgbd_jax.data.augmenting import Augment
from rgbd_jax.data.examples import Example
from rgbd_jax.data.samples import Sample
from rgbd_jax.data.spool import Spool

Batch = dict[str, Shaped[np.ndarray, "b ..."]]


def stream_batches(
    samples: Sequence[Sample],
    prepare: Callable[[Sample], Example],
    augment: Augment,
    *,
    size: int,
    seed: int,
    start: int = 0,
    part: slice = slice(None),
    shuffle: bool = True,
    epochs: int | None = None,
) -> Iterator[Batch]:
    """Yields batches from number `start` on, for some `epochs` or without end.

    Each sample is prepared once. `index` says which samples a batch holds. With `part`, only those
    rows of each batch are made, for one host among several.
    """
    spool = Spool(lambda index: prepare(samples[index]))

    def load(index: int, rng: np.random.Generator) -> Example:
        example = augment(spool[index], rng, lambda: spool[int(rng.integers(len(samples)))])
        return {**example, "index": np.array(index, np.int32)}

    order = grain.MapDataset.range(len(samples)).seed(seed)
    examples = (order.shuffle() if shuffle else order).repeat().random_map(load)
    total = epochs * len(samples) if epochs else 2**40 * size

    def gather(number: int) -> Batch:
        first = (start + number) * size
        rows = [examples[index] for index in range(first, min(first + size, total))[part]]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    options = grain.ReadOptions(num_threads=min(cores(), 8), prefetch_buffer_size=8)
    return iter(
        grain.MapDataset.range(-(-total // size) - start).map(gather).to_iter_dataset(options)
    )
