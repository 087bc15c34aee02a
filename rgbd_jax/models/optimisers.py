"""The optimisers and schedules that recipes share."""

from collections.abc import Callable
from typing import Any

import lazy_loader
from flax import traverse_util

from rgbd_jax.models.base import KeyPath

optax = lazy_loader.load("optax")  # Prediction starts sooner without it.


def sgd(schedule: Any, decay: float) -> Any:
    """Both papers' optimiser. As in PyTorch and Caffe, weight decay is added to the gradient."""
    return optax.chain(optax.add_decayed_weights(decay), optax.sgd(schedule, momentum=0.9))


def adamw(
    schedule: Any, decay: float = 1e-2, pretrained: Callable[[KeyPath], bool] = lambda _: False
) -> Any:
    """AdamW, with a twentieth of the rate for the parameters that are `pretrained`."""
    return optax.chain(optax.adamw(schedule, weight_decay=decay), slowing(0.05, pretrained))


def slowing(share: float, chosen: Callable[[KeyPath], bool]) -> Any:
    """Returns a transformation that scales the updates of the `chosen` parameters by `share`."""
    return optax.masked(
        optax.scale(share),
        lambda params: traverse_util.path_aware_map(lambda path, _: chosen(path), params),
    )


def one_cycle(rate: float, steps: int) -> Any:
    """Warms up for a tenth of the steps, and then follows a cosine down."""
    return optax.warmup_cosine_decay_schedule(rate / 25, rate, steps // 10, steps, rate / 1000)


def constant(rate: float, steps: int) -> Any:
    """Keeps the rate."""
    return optax.constant_schedule(rate)


def dropping(share: tuple[int, int]) -> Callable[[float, int], Any]:
    """Divides the rate by 10 after `share[0]` in `share[1]` of the steps."""
    return lambda rate, steps: optax.piecewise_constant_schedule(
        rate, {-(-steps * share[0] // share[1]): 0.1}
    )
