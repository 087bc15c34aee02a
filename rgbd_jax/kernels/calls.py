"""Running compiled code on all cores from within an XLA program, with no Python in between.

XLA calls a handler with an `XLA_FFI_CallFrame`, as in jaxlib's `xla/ffi/api/c_api.h`. Only the
leading fields are read, and `support` lists the versions that have them there. A call's first
operand is an int32 array whose first entry is the number of workers.

Each helper thread has a seat, through which it gets jobs. It stays for a moment after one, since
starting a thread on a sleeping core for every layer would leave it idle for much of each.
"""

import ctypes
import mmap
from collections.abc import Iterator
from typing import Any

import jax
import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from rgbd_jax.kernels.machine import (
    Maps,
    compiled,
    fetch_add,
    read_int,
    read_word,
    swap_if,
    write_int,
)

_ARGUMENTS, _RESULTS = 72, 112  # Offsets in a call frame of its two lists of buffers.
_METADATA, _FLOAT32 = 1, 11  # XLA_FFI_Extension_Metadata and XLA_FFI_DataType_F32.
_ABI_MINOR = 3
_NEXT_WORKER, _NEXT_ITEM, _DONE, _LEFT = 8, 16, 32, 40  # In a job, which starts with its frame.
_VACANT, _IDLE, _BUSY = range(3)  # A seat holds one of these, or a job's address.
_SEATS, _SEAT = 256, 64  # Their number, and the bytes of each: a cache line.
_PATIENCE = 2000  # Turns that an idle helper waits: about a millisecond.

ROUTINE = types.intp(types.intp)
_create: Any = types.ExternalFunction("pthread_create", types.int32(*[types.intp] * 4))
_detach: Any = types.ExternalFunction("pthread_detach", types.int32(types.intp))
_yield: Any = types.ExternalFunction("sched_yield", types.int32())
_advise: Any = types.ExternalFunction("madvise", types.int32(types.intp, types.intp, types.int32))
_HUGE_PAGES, _HUGE_PAGE = getattr(mmap, "MADV_HUGEPAGE", 0), 2**21


@compiled
def _buffer(job: int, which: int, index: int) -> Maps:
    buffer = read_word(read_word(read_word(job) + which) + 8 * index)
    sides = read_word(buffer + 40)
    shape = (0, 0, 0, 0)
    if read_word(buffer + 32) == 4:
        shape = read_word(sides), read_word(sides + 8), read_word(sides + 16), read_word(sides + 24)
    itemsize = 4 if read_int(buffer + 16) == _FLOAT32 else 2
    return Maps(read_word(buffer + 24), shape[0], shape[1], shape[2], shape[3], itemsize)


@compiled
def operand(job: int, index: int) -> Maps:
    """Returns an operand after the settings. Its sides are 0 unless it has four."""
    return _buffer(job, _ARGUMENTS, index + 1)


@compiled
def result(job: int, index: int) -> Maps:
    """Returns a result, which is yet to be written."""
    return _buffer(job, _RESULTS, index)


@compiled
def setting(job: int, index: int) -> Any:
    """Returns an entry of the first operand."""
    return np.int64(read_int(_buffer(job, _ARGUMENTS, 0).address + 4 * index))


@compiled
def worker_number(job: int) -> int:
    """Returns a number that no other worker on this job gets."""
    return fetch_add(job + _NEXT_WORKER, 1)


@compiled
def items(job: int, phase: int, count: int) -> Iterator[int]:
    """Yields this worker's part of `range(count)`, for phase 0 or 1, as fast as it takes them."""
    while True:
        item = fetch_add(job + _NEXT_ITEM + 8 * phase, 1)
        if item >= count:
            return
        yield item


@compiled
def wait_for(job: int, mine: int, total: int) -> None:
    """Reports `mine` items as done, and returns once `total` are."""
    fetch_add(job + _DONE, mine)
    while fetch_add(job + _DONE, 0) < total:
        _yield()


def _address_of(symbol: str) -> Any:
    """An address is linked by name, since Numba caches no code that has one built in."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        kind = ir.FunctionType(cgutils.intp_t, [cgutils.intp_t])
        function = cgutils.get_or_insert_function(builder.module, kind, symbol)
        return builder.ptrtoint(function, cgutils.intp_t)

    return numba.extending.intrinsic(lambda context: (types.intp(), generate))


_seats, _helper = _address_of("rgbd_jax_seats"), _address_of("rgbd_jax_helper")
_work: Any = types.ExternalFunction("rgbd_jax_worker", ROUTINE)


def _help(seat: int) -> int:
    waited = 0
    while waited < _PATIENCE or not swap_if(seat, _IDLE, _VACANT):
        job, waited = fetch_add(seat, 0), waited + 1
        if job == _IDLE:
            _yield()
        elif swap_if(seat, job, _BUSY):
            _work(job)
            swap_if(seat, _BUSY, _IDLE)
            fetch_add(job + _LEFT, 1)
            waited = 0
    return 0


@compiled
def _recruit(job: int, wanted: int) -> int:
    """Hands the job to idle helpers or new ones, and returns how many took it."""
    found, thread = 0, np.zeros(1, np.int64)
    for seat in range(_seats(), _seats() + _SEATS * _SEAT, _SEAT):
        if found == wanted:
            break
        if swap_if(seat, _IDLE, job):
            found += 1
        elif swap_if(seat, _VACANT, job):
            if _create(np.int64(thread.ctypes.data), 0, _helper(), seat):
                swap_if(seat, job, _VACANT)
                break  # The others take its items.
            _detach(thread[0])
            found += 1
    return found


def _handle(frame: int) -> int:
    extension = read_word(frame + 8)
    if extension and read_int(extension + 8) == _METADATA:
        version = read_word(extension + 24) + 8
        write_int(version + 16, 0)
        write_int(version + 20, _ABI_MINOR)
        return 0
    counters = np.zeros(6, np.int64)
    counters[0], job = frame, np.int64(counters.ctypes.data)
    out = result(job, 1)
    size = out.batch * out.height * out.width * out.channels * out.itemsize
    if _HUGE_PAGES and size >= _HUGE_PAGE:  # As NumPy does: fresh memory faults in far sooner.
        _advise(out.address - out.address % 4096, size, _HUGE_PAGES)
    helpers = _recruit(job, setting(job, 0) - 1)
    _work(job)
    for seat in range(_seats(), _seats() + _SEATS * _SEAT, _SEAT):
        if read_word(seat) == job and swap_if(seat, job, _IDLE):  # Its helper came too late.
            helpers -= 1
    while fetch_add(job + _LEFT, 0) < helpers:
        _yield()
    return counters[0] - frame  # No error. Reading `counters` keeps it allocated until here.


def register(name: str, worker: Any) -> Any:
    """Makes `jax.ffi.ffi_call(name, ...)` run `worker(job)` on each of some threads.

    The caller must keep the compiled code that this returns.
    """
    routine = numba.cfunc(ROUTINE, cache=True, error_model="numpy")(worker)
    binding.add_symbol("rgbd_jax_worker", routine.address)
    helper: Any = numba.cfunc(ROUTINE, cache=True)(_help)
    binding.add_symbol("rgbd_jax_helper", helper.address)
    allocate = ctypes.CDLL(None).calloc  # Never freed: a helper may outlive the interpreter.
    allocate.restype = ctypes.c_void_p
    binding.add_symbol("rgbd_jax_seats", allocate(ctypes.c_size_t(_SEATS), ctypes.c_size_t(_SEAT)))
    handler: Any = numba.cfunc(ROUTINE, cache=True)(_handle)
    pointer = ctypes.cast(handler.address, ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p))
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(pointer), platform="cpu")
    return routine, helper, handler
