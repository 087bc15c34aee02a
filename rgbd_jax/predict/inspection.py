"""Looking inside a net: its side maps, and what each of its modules returns."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax import traverse_util
from jaxtyping import Float32

from rgbd_jax.errors import InputError
from rgbd_jax.models.base import Model, as_prediction
from rgbd_jax.weights.files import Variables


@dataclasses.dataclass(frozen=True)
class Inspection:
    """What a net computed for one photo. Each array has the net's size, and no batch axis.

    Attributes:
        logits: The final map before its sigmoid.
        sides: The logits of the other supervised maps, by name.
        features: What each module returned, by its path: an array, or several as it gave them.
    """

    logits: Float32[np.ndarray, "h w 1"]
    sides: dict[str, Float32[np.ndarray, "_ _ _"]]
    features: dict[str, Any]


def inspect_net(
    model: Model,
    net: nn.Module,
    variables: Variables,
    inputs: Sequence[Any],
    paths: Sequence[str] | None,
) -> Inspection:
    """Runs a net on a batch of one, and keeps the outputs of the modules at some `paths`."""

    def run(variables: Variables, *inputs: Any) -> tuple[Any, ...]:
        out, state = model.apply(
            net, variables, *inputs, capture_intermediates=True, mutable=["intermediates"]
        )
        calls = traverse_util.flatten_dict(state["intermediates"])
        found = {"/".join(key[:-1]): each[-1] for key, each in calls.items() if len(key) > 1}
        shallow = [path for path in found if path.count("/") < 2]
        if unknown := [path for path in paths or () if path not in found]:
            raise InputError(f"The net has no module '{unknown[0]}'. It has {', '.join(shallow)}.")
        out = as_prediction(out)
        return out.logits, out.sides, {path: found[path] for path in paths or shallow}

    paths = [paths] if isinstance(paths, str) else paths
    outputs = jax.device_get(jax.jit(run)(variables, *inputs))
    return Inspection(*jax.tree.map(lambda x: x[0] if x.shape[:1] == (1,) else x, outputs))
