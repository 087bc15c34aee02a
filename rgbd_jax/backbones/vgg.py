"""VGG-16 as a backbone."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from rgbd_jax.backbones.base import Backbone, Between
from rgbd_jax.nets.vgg import VGG16
from rgbd_jax.weights.backbones import VGG16_LAYERS, VGG16_REPOSITORY, vgg16_params
from rgbd_jax.weights.files import Variables


class VGG16Backbone(Backbone, VGG16):  # type: ignore[misc]  # It has the call of a Backbone.
    """The five blocks of `nets.VGG16`, with the same variables and the same field `channels`."""

    strides = (1, 2, 4, 8, 16)
    repository = VGG16_REPOSITORY

    @property
    def widths(self) -> tuple[int, ...]:
        return self.channels

    def _levels(
        self, x: Float[Array, "b h w _"], between: Between, train: bool
    ) -> list[Float[Array, "b _ _ _"]]:
        features = []
        for index in range(len(self.strides)):
            features.append(x := between(index, self.block(index + 1, x)))
        return features

    @classmethod
    def matches_params(cls, params: Mapping[str, Any]) -> bool:
        return params.keys() == VGG16_LAYERS.keys()

    @classmethod
    def matches_tensors(cls, names: Collection[str]) -> bool:
        found = {name for name in names if name.startswith("features.") and name.endswith("weight")}
        return found == {f"{layer}.weight" for layer in VGG16_LAYERS.values()}

    @classmethod
    def read(cls, source: str, params: Mapping[str, Any]) -> Variables:
        """Gives each input channel after the third the mean of the three colours' kernels."""
        layers = vgg16_params(source)
        stem = layers["conv_1_1"]["kernel"]
        further = params["conv_1_1"]["kernel"].shape[2] - stem.shape[2]
        layers["conv_1_1"]["kernel"] = np.concatenate(
            [stem, *[stem.mean(2, keepdims=True)] * further], 2
        )
        return {"params": layers}
