"""Prepared examples, kept in a temporary file so that later epochs decode nothing."""

import tempfile
import threading
import weakref
from collections.abc import Callable

import numpy as np

from rgbd_jax._util.storage import cache_dir
from rgbd_jax.data.examples import Example


class Spool:
    """Calls `prepare` once for each index. Memory does not grow with the number of examples.

    The file has no name, so it goes with the process however that ends. Threads may share this.
    """

    def __init__(self, prepare: Callable[[int], Example]) -> None:
        cache_dir().mkdir(parents=True, exist_ok=True)
        self._prepare, self._lock = prepare, threading.Lock()
        self._file = tempfile.TemporaryFile(dir=cache_dir())  # noqa: SIM115
        self._places: dict[int, tuple[int, dict[str, tuple[tuple[int, ...], np.dtype]]]] = {}
        weakref.finalize(self, self._file.close)

    def __getitem__(self, index: int) -> Example:
        if index in self._places:
            offset, layout = self._places[index]
            example = {name: np.empty(*kind) for name, kind in layout.items()}
            with self._lock:
                self._file.seek(offset)
                for part in example.values():
                    self._file.readinto(part.data)
            return example
        example = self._prepare(index)
        with self._lock:
            offset = self._file.seek(0, 2)
            try:
                self._file.writelines(np.ascontiguousarray(part).data for part in example.values())
                self._file.flush()
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(cache_dir())) from error
            self._places[index] = offset, {k: (v.shape, v.dtype) for k, v in example.items()}
        return example
