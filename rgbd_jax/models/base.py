"""The terms in which a model describes itself to the one training loop and to prediction."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rgbd_jax.data.augmenting import Augment
from rgbd_jax.data.samples import Sample
from rgbd_jax.data.spool import Example
from rgbd_jax.errors import InputError
from rgbd_jax.images.depth import Near
from rgbd_jax.images.frames import Frame
from rgbd_jax.models.spec import Spec
from rgbd_jax.weights.files import Variables

if TYPE_CHECKING:  # Prediction starts sooner without them.
    import optax

    from rgbd_jax.transfer.database import Database

Batch = Mapping[str, Any]
Prepare = Callable[[Frame, Near | None], Example]
KeyPath = tuple[Any, ...]
_LARGEST = 2048


@dataclasses.dataclass(frozen=True)
class Stage:
    """A stretch of training with an optimiser of its own.

    Attributes:
        net: The module that runs.
        part: The key of that module's variables among the model's, or None if it is the model.
        epochs: Its length. `--steps` scales all stages alike.
        loss: Of the net's output and the batch, whose `mask` is by then in [0, 1].
        schedule: The learning rate, given the recipe's base rate and the stage's steps.
        optimizer: The optimiser, given that schedule.
        frozen: Tells which of the net's parameters stay as they are.
        inputs: The net's arguments from a batch and a precision, if they are not the model's.
    """

    name: str
    net: nn.Module
    part: str | None
    epochs: int
    loss: Callable[[Any, Batch], Float[Array, ""]]
    schedule: Callable[[float, int], "optax.Schedule"]
    optimizer: Callable[["optax.Schedule"], "optax.GradientTransformation"]
    frozen: Callable[[KeyPath], bool] = lambda path: False
    inputs: Callable[[Batch, Any], tuple[Any, ...]] | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """A way to train a net.

    Attributes:
        needs_polarity: Whether the weights will have seen near = high alone.
        steps: The default length, if that is not the stages' epochs.
        least_steps: A floor under the epochs, for small sets.
        init: The weights that it starts from by default.
        extend: Adds made-up samples to the real ones.
    """

    stages: Callable[[Any], list[Stage]]
    rate: float
    augment: Augment
    needs_polarity: bool
    batch: int = 4
    steps: int | None = None
    least_steps: int = 0
    init: str | None = None
    extend: Callable[[Sequence[Sample]], Sequence[Sample]] = lambda samples: samples


@dataclasses.dataclass(frozen=True)
class Model:
    """A net with all that goes round it. The methods suit one that takes a photo and depth.

    Attributes:
        recipes: By name; the first is the default.
        backbone: The default source of pretrained weights, if it has any.
        size, stride: The default side of its inputs, and what any side must be a multiple of.
        demo: The side and the steps of the demo.
        demo_share: The share of the demo's scenes that it takes.
        needs_depth: Whether it cannot predict from a photo alone.
        transfers: Whether it always needs an exemplar database.
        refines: Whether its maps are fitted to the edges of the full-size photo.
        finds_nothing: Whether it leaves a scene without an object empty, so that a long photo
            can be shown to it in parts.
        convolves_much: Whether the CPU's kernels save prediction more time than they take to load.
    """

    net: type[nn.Module]
    recipes: Mapping[str, Recipe]
    backbone: str | None
    size: int = 224
    stride: int = 16
    demo: tuple[int, int] = (48, 80)
    demo_share: float = 1
    needs_depth: bool = True
    transfers: bool = False
    refines: bool = False
    finds_nothing: bool = False
    convolves_much: bool = True

    def check_size(self, size: int) -> None:
        """Raises InputError unless the net takes pictures of this side."""
        if size % self.stride or not 0 < size <= _LARGEST:
            raise InputError(
                f"--size must be a multiple of {self.stride}, the encoder's stride, up to "
                f"{_LARGEST}; got {size}."
            )

    def inputs(self, batch: Batch, dtype: Any = jnp.float32) -> tuple[Any, ...]:
        """Returns the arguments of the net, from a batch of prepared examples."""
        return (batch["rgb"] / 255).astype(dtype), batch["depth"].astype(dtype)

    def blank(self, spec: Spec) -> Example:
        """Returns a small training example, from which the variables' shapes follow."""
        shape = (self.stride, self.stride)
        return {"rgb": np.zeros((*shape, 3), np.uint8), "depth": np.zeros((*shape, 1), np.float32)}

    def preparer(self, spec: Spec, database: "Database | None", *, training: bool) -> Prepare:
        """Returns what turns a frame into an example. For `training`, it caches its slow parts."""
        if not spec.depth_plus:
            return spec.preprocess
        from rgbd_jax.transfer.cache import cached_maps, compute_maps

        assert database is not None
        maps = cached_maps if training else compute_maps
        return lambda frame, _: spec.preprocess(
            dataclasses.replace(frame, depth=maps(frame.rgb, database).depth_plus), "bright"
        )

    def load_backbone(self, variables: Variables, backbone: str) -> Variables:
        """Puts pretrained weights in place of random ones."""
        return variables

    def describe_backbone(self, spec: Spec, backbone: str) -> Spec:
        """Notes in `spec` what prediction must load besides the trained variables."""
        return spec

    def complete(self, spec: Spec, variables: Variables) -> Variables:
        """Adds those to the trained variables."""
        return variables

    def initial_variables(self, spec: Spec, seed: int) -> Variables:
        """Returns random variables, without running the net."""
        key, net = jax.random.key(seed, impl="rbg"), self.net(**spec.options)
        return dict(net.lazy_init(key, *self._blank_inputs(spec), train=False))

    def variable_shapes(self, spec: Spec) -> Variables:
        """Returns the shapes of the trained variables."""
        net = self.net(**spec.options)
        init = jax.tree_util.Partial(net.init, train=False)
        return dict(
            jax.eval_shape(lambda *a: init(jax.random.key(0), *a), *self._blank_inputs(spec))
        )

    def _blank_inputs(self, spec: Spec) -> tuple[Any, ...]:
        return jax.eval_shape(self.inputs, {k: v[None] for k, v in self.blank(spec).items()})
