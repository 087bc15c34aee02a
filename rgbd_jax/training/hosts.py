"""Data parallelism: every device holds the whole state, and takes some rows of each batch.

The first host leads. It alone reads and writes the run's folder, so no file system is shared.
"""

import contextlib
import dataclasses
import hashlib
import json
import logging
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rgbd_jax.errors import InputError, RunError, worded

log = logging.getLogger(__name__)


def join(coordinator: str, hosts: int | None, host: int | None) -> None:
    """Waits for the other hosts. It must come before any other use of JAX."""
    if not re.fullmatch(r".+:\d{1,5}", coordinator):
        raise InputError(f"--coordinator takes ADDRESS:PORT; got '{coordinator}'.")
    log.info(f"Waiting for all hosts at {coordinator}")
    # On CPUs, hosts find each other's transfers by a fingerprint that covers source locations, and
    # wait for ever if those differ. A cached program keeps the locations that it was compiled with.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        # JAX would otherwise listen on every interface, and keep SIGTERM to itself.
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(
            coordinator,
            hosts,
            host,
            coordinator_bind_address=coordinator,
            # Under a cluster's manager, JAX gives each process one GPU.
            cluster_detection_method=None if None in (hosts, host) else "deactivate",
        )
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"Could not join the hosts ({error}). Check --hosts, --host and that the port is free."
        ) from error
    on_any(False)  # The first exchange must find all hosts within seconds; later ones can wait.


def leave() -> None:
    """Lets the other hosts end while the leader goes on alone."""
    if jax.process_count() > 1:
        jax.distributed.shutdown()


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Makes a block fail on every host if it fails on one, so that none is left waiting."""
    try:
        yield
    except Exception:
        on_any(True)
        raise
    if on_any(False):
        raise RunError("Another host has failed. Its output gives the cause.")


def leads() -> bool:
    """Tells whether this is the host that keeps the run."""
    return jax.process_index() == 0


def from_leader(tree: Any) -> Any:
    """Returns the leader's values on every host. The others give arrays of the same shapes."""
    if jax.process_count() == 1:
        return tree
    return jax.tree.map(multihost_utils.broadcast_one_to_all, tree)


def on_any(flag: bool) -> bool:
    """Tells every host whether `flag` holds on any of them."""
    return flag if jax.process_count() == 1 else bool(multihost_utils.process_allgather(flag).any())


def check_agreed(description: Any) -> None:
    """Raises InputError on every host unless all were given the same job."""
    digest = np.frombuffer(hashlib.sha256(json.dumps(description).encode()).digest(), np.uint8)
    if on_any(bool((from_leader(digest) != digest).any())):
        raise InputError(
            "The hosts differ in their settings, data, versions or precision. Give each the same."
        )


def local_copy(tree: Any) -> Any:
    """Returns what the first local device holds of each array, without copying it."""
    return jax.tree.map(lambda array: array.addressable_data(0), tree)


@dataclasses.dataclass(frozen=True)
class Devices:
    """The devices that share batches of a given size."""

    mesh: Mesh
    batch: int

    @classmethod
    def for_batch(cls, batch: int) -> "Devices":
        """Takes as many devices as divide the batch. With several hosts, all of them must."""
        devices = sorted(jax.devices(), key=lambda device: device.process_index)
        count = max(n for n in range(1, len(devices) + 1) if batch % n == 0)
        if count < len(devices):
            remedy = f"Make --batch a multiple of {len(devices)}."
            if jax.process_count() > 1:
                raise InputError(f"A batch of {batch} cannot be shared by all devices. {remedy}")
            log.warning(
                f"A batch of {batch} uses {count} of {len(devices)} devices. {worded(remedy)}"
            )
        return cls(Mesh(np.array(devices[:count]), ("batch",)), batch)

    @property
    def rows(self) -> slice:
        """The rows of each batch that this host prepares."""
        mine = [d.process_index == jax.process_index() for d in self.mesh.devices]
        each = self.batch // len(mine)
        return slice(mine.index(True) * each, (mine.index(True) + sum(mine)) * each)

    @property
    def everywhere(self) -> NamedSharding:
        """A whole copy on each device."""
        return NamedSharding(self.mesh, PartitionSpec())

    def replicate(self, tree: Any) -> Any:
        """Puts a tree, which all hosts have, on every device."""
        if jax.process_count() == 1:
            return jax.device_put(tree, self.everywhere)
        return jax.make_array_from_process_local_data(self.everywhere, jax.device_get(tree))

    def share(self, rows: Any) -> Any:
        """Returns the whole batch, from this host's rows."""
        sharding = NamedSharding(self.mesh, PartitionSpec("batch"))
        return jax.make_array_from_process_local_data(sharding, rows)

    def __str__(self) -> str:
        first, count = self.mesh.devices[0], self.mesh.size
        hosts = f" on {jax.process_count()} hosts" * (jax.process_count() > 1)
        return f"{first.platform} ({first.device_kind})" + f" x {count}{hosts}" * (count > 1)
