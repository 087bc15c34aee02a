"""The terms in which a model describes itself to the one training loop and to prediction."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float

from rgbd_jax import backbones
from rgbd_jax.data.augmenting import Augment
from rgbd_jax.data.examples import LARGEST_SIZE, Example
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import InputError
from rgbd_jax.models.depth_sources import Prepare, SensorDepth
from rgbd_jax.models.fields import build
from rgbd_jax.models.pretraining import StoredBackbone
from rgbd_jax.models.refiners import Bilinear
from rgbd_jax.models.spec import Spec
from rgbd_jax.nets.layers import Prediction
from rgbd_jax.weights.files import Variables

if TYPE_CHECKING:  # Prediction starts sooner without it.
    import optax

Batch = Mapping[str, Any]
KeyPath = tuple[Any, ...]


def as_prediction(out: Any) -> Prediction:
    """Returns a net's output as a `Prediction`, also if the net gave its logits alone."""
    return out if hasattr(out, "logits") else Prediction(out, {})


@dataclasses.dataclass(frozen=True)
class Stage:
    """A stretch of training with an optimiser of its own.

    Attributes:
        name: Its name in the logs.
        net: The module that runs.
        part: The key of that module's variables among the model's, or None if it is the model.
        epochs: Its length. `--steps` scales all stages alike.
        loss: Returns the loss, given the net's `Prediction` and the batch. The batch's `mask` is
            by then in [0, 1].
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
        stages: Returns the stages in which a net is trained.
        rate: The base learning rate.
        augment: Changes each example at random.
        batch: The default number of scenes in a step.
        needs_polarity: Whether the weights will have seen near = high alone.
        steps: The default length, if that is not the stages' epochs.
        least_steps: A floor under the epochs, for small sets.
        init: The weights that it starts from by default.
        extend: Adds made-up samples to the real ones.
        backbone_rate: The share of the learning rate that pretrained backbones get. 0 freezes them.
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
    backbone_rate: float = 1


@dataclasses.dataclass(frozen=True)
class Model:
    """A network with its preprocessing, losses and training recipes.

    The methods suit a net that takes a photo and depth. For other inputs, override `preparer`,
    `inputs` and `blank`.

    Attributes:
        net: The Linen module's class. Its fields are the model's settings.
        recipes: The ways to train it, by name. The first is the default.
        backbone: How it gets pretrained weights, or just their default source.
        size: The default side of its inputs.
        stride: What any side must be a multiple of.
        demo: The side and the steps of the demo.
        demo_share: The share of the demo's scenes that it takes.
        depth: Where its depth comes from.
        refiner: How its maps are brought to the size of the photo.
        simplify: Turns trained variables into ones that predict the same with less work.
    """

    net: type[nn.Module]
    recipes: Mapping[str, Recipe]
    backbone: StoredBackbone | str | None = None
    size: int = 224
    stride: int = 16
    demo: tuple[int, int] = (48, 80)
    demo_share: float = 1
    depth: SensorDepth = dataclasses.field(default_factory=SensorDepth)
    refiner: Bilinear = dataclasses.field(default_factory=Bilinear)
    simplify: Callable[[Variables], Variables] = dict

    @property
    def pretraining(self) -> StoredBackbone:
        """`backbone` as an object."""
        part = self.backbone
        return part if isinstance(part, StoredBackbone) else StoredBackbone(part)

    def check_size(self, size: int) -> None:
        """Raises InputError unless the net takes pictures of this side."""
        if size % self.stride or not 0 < size <= LARGEST_SIZE:
            multiple = f"a multiple of {self.stride}, the encoder's stride, " * (self.stride > 1)
            raise InputError(f"--size must be {multiple}from 1 to {LARGEST_SIZE}; got {size}.")

    def preparer(self, spec: Spec, database: Any, *, training: bool) -> Prepare:
        """Returns what turns a frame into an example.

        Args:
            spec: The description of the weights.
            database: The exemplars that the source of depth needs, or None.
            training: Whether each frame will come again, so that slow steps are worth caching.
        """
        return self.depth.preparer(spec, database, training=training)

    def inputs(self, batch: Batch, dtype: Any = jnp.float32) -> tuple[Any, ...]:
        """Returns the arguments of the net, from a batch of prepared examples."""
        return (batch["rgb"] / 255).astype(dtype), batch["depth"].astype(dtype)

    def blank(self, spec: Spec) -> Example:
        """Returns an empty training example, from which the shapes of the variables follow."""
        shape = (spec.size, spec.size)
        return {"rgb": np.zeros((*shape, 3), np.uint8), "depth": np.zeros((*shape, 1), np.float32)}

    def blank_for_prediction(self, spec: Spec) -> Example:
        """Returns an empty example with the shapes that prediction has, for counting and timing."""
        return self.blank(spec)

    def apply(self, net: nn.Module, variables: Variables, *inputs: Any, **options: Any) -> Any:
        """Runs the net for prediction. The `options` go to Flax's `apply`."""
        return net.apply(variables, *inputs, train=False, **options)

    def load_backbone(self, variables: Variables, backbone: str | None = None) -> Variables:
        """Returns the variables with pretrained weights in each of the net's backbones.

        Args:
            variables: Those of the net.
            backbone: A Hugging Face name or a file. By default each backbone takes its usual one.
        """
        return backbones.load(variables, backbone)

    def initial_variables(self, spec: Spec, seed: int, net: nn.Module | None = None) -> Variables:
        """Returns random variables for `net`, or for the one that `spec` describes."""
        net, key = net or build(self.net, spec.options), jax.random.key(seed, impl="rbg")
        kept = (
            list(self.shapes(spec, net)[1]) if self.simplify is dict else ["params", "batch_stats"]
        )
        return dict(net.lazy_init(key, *self._blank_inputs(spec), train=True, mutable=kept))

    def shapes(self, spec: Spec, net: nn.Module | None = None) -> tuple[Any, Variables]:
        """Returns the shapes of the net's output and of its variables, without running it."""
        net = net or build(self.net, spec.options)
        init = functools.partial(net.init_with_output, train=True)
        out, variables = jax.eval_shape(
            lambda *inputs: init(jax.random.key(0), *inputs), *self._blank_inputs(spec)
        )
        # What `sow` collects is not state. It comes in tuples, which grow at each call.
        return out, {
            kind: tree
            for kind, tree in variables.items()
            if not any(
                isinstance(leaf, tuple) for leaf in traverse_util.flatten_dict(tree).values()
            )
        }

    def predicted_shapes(self, spec: Spec, net: nn.Module, variables: Variables, batch: int) -> Any:
        """Returns the shapes of what the net predicts for a batch of some length."""
        inputs = self._blank_inputs(spec, batch)
        return jax.eval_shape(functools.partial(self.apply, net), variables, *inputs)

    def _blank_inputs(self, spec: Spec, batch: int = 1) -> tuple[Any, ...]:
        rows = {name: np.stack([part] * batch) for name, part in self.blank(spec).items()}
        return jax.eval_shape(self.inputs, rows)
