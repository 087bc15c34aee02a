"""`bpgnet-lite`: a small head, trained on cached features of a frozen DINOv2."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from rgbd_jax._util.caching import cached
from rgbd_jax.data.augmenting import choose_by_depth, flips, vary_depth
from rgbd_jax.data.examples import Example
from rgbd_jax.data.samples import Sample
from rgbd_jax.data.synthetic.composites import backdrops, crowds
from rgbd_jax.images.depth import Near
from rgbd_jax.images.frames import Frame
from rgbd_jax.models.base import Batch, Model, Recipe, Stage
from rgbd_jax.models.depth_sources import OptionalDepth, Prepare
from rgbd_jax.models.optimisers import adamw, one_cycle
from rgbd_jax.models.pretraining import SeparateBackbone
from rgbd_jax.models.refiners import FittedToEdges
from rgbd_jax.models.spec import Spec
from rgbd_jax.nets.dinov2 import PATCH, DINOv2
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.nets.inference import for_inference, narrow_dense
from rgbd_jax.nets.lite import STRIDE, BPGNetLite, GatedPrediction
from rgbd_jax.nets.losses import bce_iou_loss, cross_entropy
from rgbd_jax.weights.backbones import DINOV2_REPOSITORY, dinov2_params
from rgbd_jax.weights.checksums import checksum
from rgbd_jax.weights.files import Variables

_FEATURES_VERSION = 1  # Raise it whenever `_encode` gives other values.
_CHANNELS = DINOv2.width * len(DINOv2.taps)
_DROPOUT = 0.1  # Of the features' channels.


def _loss(out: GatedPrediction, batch: Batch) -> Float[Array, ""]:
    def side(name: str, weights: Array | None = None) -> Array:
        logits = out.sides[name]
        return bce_iou_loss(
            logits, jax.image.resize(batch["mask"], logits.shape, "linear"), weights
        )

    gate = (cross_entropy(out.gate_logit, batch["sound"]) * batch["rated"]).mean()
    sides = 0.5 * side("side") + 0.5 * side("coarse") + 0.2 * side("refined", batch["sound"])
    return bce_iou_loss(out.logits, batch["mask"]) + sides + 0.5 * gate


def _stages(net: BPGNetLite) -> list[Stage]:
    return [Stage("head", net, None, 8, _loss, one_cycle, functools.partial(adamw, decay=0.1))]


def _augment(
    example: Example, rng: np.random.Generator, other: Callable[[], Example], rivals: bool = False
) -> Example:
    example = flips()(example, rng, other)
    example = (choose_by_depth(example, rng) if rivals else None) or vary_depth(example, rng, other)
    example.pop("layers", None)
    kept = (rng.random(_CHANNELS) > _DROPOUT) / np.float32(1 - _DROPOUT)
    return example | {"feature_scale": example["feature_scale"] * kept}


def _extend(samples: Sequence[Sample], rivals: bool = False) -> list[Sample]:
    return [*samples, *backdrops(samples, every=8), *(crowds(samples, every=5) if rivals else ())]


@jax.jit
def _encode(params: Variables, rgb: UInt8[Array, "s s 3"]) -> dict[str, Array]:
    """Returns a photo's features in 8 bits, with a scale for each channel."""
    features: Any = DINOv2().apply({"params": params}, rgb[None] / 255)[0]
    scale = jnp.maximum(jnp.abs(features).max((0, 1)), 1e-6) / 127
    return {"features": jnp.rint(features / scale).astype(jnp.int8), "feature_scale": scale}


_ENCODER = SeparateBackbone(
    DINOV2_REPOSITORY,
    key="encoder",
    module=DINOv2,
    read=lambda size, source: dinov2_params((size // PATCH,) * 2, source),
)


class _Lite(Model):
    def inputs(self, batch: Batch, dtype: Any = jnp.float32) -> tuple[Any, ...]:
        if "features" not in batch:
            return super().inputs(batch, dtype)
        features = batch["features"] * batch["feature_scale"][:, None, None]
        return *super().inputs(batch, dtype), features.astype(dtype)

    def blank(self, spec: Spec) -> Example:
        features = np.zeros((spec.size // PATCH, spec.size // PATCH, _CHANNELS), np.int8)
        scale = np.ones(_CHANNELS, np.float32)
        return super().blank(spec) | {"features": features, "feature_scale": scale}

    def blank_for_prediction(self, spec: Spec) -> Example:
        return super().blank(spec)

    def apply(self, net: Any, variables: Variables, *inputs: Any, **options: Any) -> Any:
        with fast_paths(False):  # It convolves too little to win back the kernels' loading time.
            return super().apply(net, variables, *inputs, **options)

    def preparer(self, spec: Spec, database: Any, *, training: bool) -> Prepare:
        preprocess = super().preparer(spec, database, training=training)
        if not training:
            return preprocess
        params = _ENCODER.params(spec)
        folder = f"features/{_FEATURES_VERSION}-{checksum(params):08x}"
        params = jax.device_put(narrow_dense(params))

        def prepare(frame: Frame, near: Near | None) -> Example:
            example = preprocess(frame, near)
            rgb = example["rgb"]
            return example | cached(
                folder, rgb, lambda: jax.device_get(_encode(params, rgb)), compress=False
            )

        return prepare


_FAST = Recipe(
    stages=_stages, rate=2e-3, augment=_augment, needs_polarity=False, batch=16, extend=_extend
)
_TUNE = dataclasses.replace(
    _FAST,
    rate=3e-4,
    batch=8,
    least_steps=200,
    init="shipped",
    augment=functools.partial(_augment, rivals=True),
    extend=functools.partial(_extend, rivals=True),
)
LITE = _Lite(
    BPGNetLite,
    {"tune": _TUNE, "fast": _FAST},
    _ENCODER,
    size=364,
    stride=STRIDE,
    demo=(140, 200),
    depth=OptionalDepth(),
    refiner=FittedToEdges(),
    simplify=for_inference,
)
