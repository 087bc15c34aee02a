"""The stream of training batches, as a pure function of the seed and the step."""

from collections.abc import Callable, Iterator, Sequence

import grain
import numpy as np
from jaxtyping import Shaped

from rgbd_jax._util.parallel import cores
from rgbd_jax.data.augmenting import Augment
from rgbd_jax.data.samples import Sample
from rgbd_jax.data.spool import Example, Spool

Batch = dict[str, Shaped[np.ndarray, "b ..."]]


def batches(
    samples: Sequence[Sample],
    prepare: Callable[[Sample], Example],
    augment: Augment,
    *,
    size: int,
    seed: int,
    start: int = 0,
    part: slice = slice(None),
) -> Iterator[Batch]:
    """Yields batches without end, from batch number `start`, shuffled anew in each epoch.

    Each sample is prepared once. `index` says which samples a batch holds. With `part`, only those
    rows of each batch are made, for one host among several.
    """
    spool = Spool(lambda index: prepare(samples[index]))

    def load(index: int, rng: np.random.Generator) -> Example:
        example = augment(spool[index], rng, lambda: spool[int(rng.integers(len(samples)))])
        return {**example, "index": np.array(index, np.int32)}

    examples = grain.MapDataset.range(len(samples)).seed(seed).shuffle().repeat().random_map(load)

    def gather(number: int) -> Batch:
        rows = [examples[(start + number) * size + row] for row in range(size)[part]]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    options = grain.ReadOptions(num_threads=min(cores(), 8), prefetch_buffer_size=8)
    return iter(grain.MapDataset.range(2**40).map(gather).to_iter_dataset(options))
