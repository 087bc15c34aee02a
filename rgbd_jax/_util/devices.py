"""Choosing the faster precision for the device in use, and warning of an unused GPU."""

import functools
import logging
import os
import shutil

import jax

log = logging.getLogger(__name__)


@functools.cache
def prefers_bfloat16() -> bool:
    """Tells whether matrix products are faster in bfloat16 than in float32."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        from llvmlite import binding

        return bool(binding.get_host_cpu_features().get("avx512bf16"))
    return str(getattr(device, "compute_capability", "")).partition(".")[0] not in ("5", "6", "7")


def activation_precision() -> str:
    """Returns the faster precision for a net's activations.

    On a CPU that is float32 even with bfloat16 instructions: XLA converts around each other step.
    """
    return "bfloat16" if jax.default_backend() != "cpu" and prefers_bfloat16() else "float32"


def warn_of_unused_gpu() -> None:
    """Warns if JAX runs on the CPU beside an NVIDIA driver, unless the user chose the CPU."""
    ruled_out = jax.config.values["jax_platforms"] or os.environ.get("CUDA_VISIBLE_DEVICES") in (
        "",
        "-1",
    )
    if jax.default_backend() == "cpu" and shutil.which("nvidia-smi") and not ruled_out:
        log.warning(
            "This machine has an NVIDIA driver, but JAX runs on the CPU. To use the GPU, run "
            '`pip install "jax[cuda12]"`, which our extra `cuda12` also does.'
        )
