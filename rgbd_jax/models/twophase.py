"""The 2020 paper's detector, `twophase`, and its first net `idsf` as a model of its own."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rgbd_jax._util.notices import say_once
from rgbd_jax.data.augmenting import flips
from rgbd_jax.data.examples import Example
from rgbd_jax.errors import InputError
from rgbd_jax.models.base import Batch, KeyPath, Model, Recipe, Stage
from rgbd_jax.models.depth_plus import DepthPlus
from rgbd_jax.models.depth_sources import Prepare
from rgbd_jax.models.optimisers import adamw, constant, one_cycle, sgd
from rgbd_jax.models.spec import Spec
from rgbd_jax.nets import regions
from rgbd_jax.nets.idsf import IDSF
from rgbd_jax.nets.inference import for_inference
from rgbd_jax.nets.layers import Prediction
from rgbd_jax.nets.losses import cross_entropy
from rgbd_jax.nets.mnssf import MNSSF, TwoPhase
from rgbd_jax.weights.backbones import VGG16_REPOSITORY, implant, vgg16_dense_params
from rgbd_jax.weights.files import Variables

if TYPE_CHECKING:
    from rgbd_jax.transfer.database import Database

CHOSEN = 32  # Superpixels of each photo that a step of MNSSF learns from.


def _idsf_inputs(batch: Batch, dtype: Any) -> tuple[Any, ...]:
    return (batch["cues"] / 255).astype(dtype), batch["labels"], batch["weighting"]


def _idsf_loss(out: Prediction, batch: Batch) -> Float[Array, ""]:
    return sum(
        (cross_entropy(out.sides[k], batch["mask"]).mean() for k in ("raw", "weighted")),
        jnp.zeros(()),
    )


def _mnssf_loss(out: Prediction, batch: Batch) -> Float[Array, ""]:
    shares = jax.vmap(regions.average, (0, 0, None))(batch["mask"], batch["labels"], MNSSF.slots)
    truth = jnp.take_along_axis(shares[..., 0], batch["chosen"], 1) > 0.5
    return (cross_entropy(out.sides["chosen"], truth) * batch["importance"]).mean()


def _stages(net: Any, schedule: Any, optimizer: Any, frozen: tuple[str, ...]) -> list[Stage]:
    def first(part: str | None, epochs: int) -> Stage:
        idsf = IDSF(net.width)
        return Stage(
            "idsf", idsf, part, epochs, _idsf_loss, schedule, optimizer, inputs=_idsf_inputs
        )

    def is_frozen(path: KeyPath) -> bool:
        return path[0] == "idsf" or path[1] in frozen

    if isinstance(net, IDSF):
        return [first(None, 10)]
    return [
        first("idsf", 3),
        Stage("mnssf", net, None, 6, _mnssf_loss, schedule, optimizer, is_frozen),
    ]


def _augment(example: Example, rng: np.random.Generator, other: Callable[[], Example]) -> Example:
    """Mirrors, and draws superpixels: half of them anywhere, and half at the object.

    `importance` undoes that bias, so that the loss estimates the mean over the whole photo.
    """
    example = flips()(example, rng, other)
    labels, size = example["labels"], len(example["labels"])
    near = cv2.blur(example["mask"].astype(np.float32), (size // 8,) * 2) + 1e-3
    areas = np.bincount(labels.ravel()) / labels.size
    focus = np.bincount(labels.ravel(), np.broadcast_to(near[..., None], labels.shape).ravel())
    chances = (areas + focus / focus.sum()) / 2
    chosen = rng.choice(len(chances), CHOSEN, p=chances).astype(np.int32)
    return example | {"chosen": chosen, "importance": (areas[chosen] / chances[chosen]).astype("f")}


@dataclasses.dataclass(frozen=True)
class Cues(DepthPlus):
    """The contrast of a sensor's depth and of the transferred maps, as IDSF takes it.

    Attributes:
        sources: The one or two maps whose contrast IDSF fuses.
    """

    sources: tuple[Literal["depth", "depth-plus", "depth-minus", "cs"], ...] = (
        "depth",
        "depth-plus",
    )

    def describe(self, spec: Spec) -> Spec:
        """Notes the sources."""
        if not 1 <= len(set(self.sources)) == len(self.sources) <= 2:
            raise InputError(f"--sources takes one map or two different ones; got {self.sources}.")
        return dataclasses.replace(spec, sources=self.sources)

    def reads(self, spec: Spec) -> bool:
        """Tells whether a sensor's depth is among the sources."""
        return "depth" in spec.sources

    def check_without_depth(self, spec: Spec) -> None:
        """Says once that Depth+ takes the sensor's place."""
        if self.reads(spec):
            say_once("Depth+ alone", f"No depth was given: {spec.model} runs on Depth+ alone.")

    def preparer(self, spec: Spec, exemplars: "Database", *, training: bool) -> Prepare:
        """Returns what computes a frame's cues and superpixels."""
        from rgbd_jax.models.cues import cue_example

        return functools.partial(cue_example, spec, exemplars, MNSSF.slots, training)


class _OnCues(Model):
    def inputs(self, batch: Batch, dtype: Any = jnp.float32) -> tuple[Any, ...]:
        if issubclass(self.net, IDSF):
            return _idsf_inputs(batch, dtype)
        pictures = ((batch[name] / 255).astype(dtype) for name in ("rgb", "coarse"))
        return *pictures, *_idsf_inputs(batch, dtype), batch.get("chosen")

    def blank(self, spec: Spec) -> Example:
        return _blank(spec, 16, 1)

    def blank_for_prediction(self, spec: Spec) -> Example:
        return _blank(spec, spec.size, MNSSF.slots)

    def load_backbone(self, variables: Variables, backbone: str | None = None) -> Variables:
        """MNSSF takes VGG-16's two dense layers as well."""
        if issubclass(self.net, IDSF):
            return variables
        source = backbone or VGG16_REPOSITORY
        variables, layers = super().load_backbone(variables, source), vgg16_dense_params(source)
        return implant(variables, layers, lambda path: path[-2] in layers, source)


def _blank(spec: Spec, size: int, slots: int) -> Example:
    channels = {"rgb": 3, "coarse": 1, "cues": 3 + 3 * len(spec.sources), "labels": 2}
    pictures = {name: np.zeros((size, size, count), np.uint8) for name, count in channels.items()}
    labels = pictures["labels"].astype(np.uint16)
    return pictures | {"labels": labels, "weighting": np.zeros((slots, slots), np.float16)}


def _pretrained(path: KeyPath) -> bool:
    return "encoder" in path and "conv_1_1" not in path


_PAPER = functools.partial(
    _stages, schedule=constant, optimizer=functools.partial(sgd, decay=5e-3), frozen=()
)
_FAST = functools.partial(
    _stages,
    schedule=one_cycle,
    optimizer=functools.partial(adamw, pretrained=_pretrained),
    frozen=("fc6", "fc7"),
)
_RECIPES = {
    "paper": Recipe(stages=_PAPER, rate=1e-3, augment=_augment, needs_polarity=False, steps=50_000),
    "fast": Recipe(stages=_FAST, rate=1e-3, augment=_augment, needs_polarity=False),
}
TWOPHASE = _OnCues(
    TwoPhase,
    _RECIPES,
    VGG16_REPOSITORY,
    demo=(112, 90),
    demo_share=0.25,
    depth=Cues(),
    simplify=for_inference,
)
FIRST_PHASE = dataclasses.replace(TWOPHASE, net=IDSF, backbone=None, demo=(112, 300))
