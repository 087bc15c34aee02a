"""ResNet-18 and ResNet-50 (He et al., 2016) as torchvision and timm have them."""

import functools
from collections.abc import Collection, Iterator, Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from rgbd_jax.backbones.base import Backbone, Between
from rgbd_jax.nets.layers import ConvBlock, standardise
from rgbd_jax.nets.meshes import keeping_batch
from rgbd_jax.weights.backbones import RESNET18_REPOSITORY, RESNET50_REPOSITORY, resnet_variables
from rgbd_jax.weights.files import Variables

_STEM = 64  # Channels. The first stage works at this width, and each later one at twice the last.
_TINY = 16  # Cells in a map, up to which the fast convolution's set-up costs more than it saves.


class Residual(nn.Module):
    """A few convolutions, of which the first 3x3 one has the stride, added to their input."""

    sizes: tuple[int, ...]
    inner: int
    features: int
    stride: int

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"], *, train: bool) -> Float[Array, "b _ _ _"]:
        y = x
        for index, size in enumerate(self.sizes):
            last = index == len(self.sizes) - 1
            y = ConvBlock(
                self.features if last else self.inner,
                size,
                stride=self.stride if index == self.sizes.index(3) else 1,
                relu=not last,
                gather=y.shape[1] * y.shape[2] <= _TINY,
                name=f"unit_{index + 1}",
            )(y, train=train)
        if y.shape[1:] != x.shape[1:]:
            shortcut = ConvBlock(self.features, 1, stride=self.stride, relu=False, name="shortcut")
            x = shortcut(x, train=train)
        return nn.relu(x + y)


class ResNet(Backbone):
    """The stem before its pooling, and then the four stages.

    Attributes:
        depths: The number of residual blocks in each stage.
        sizes: The kernel sizes within a block.
        expansion: A block's output width over its inner width.
    """

    depths: ClassVar[tuple[int, ...]]
    sizes: ClassVar[tuple[int, ...]]
    expansion: ClassVar[int]

    strides = (2, 4, 8, 16, 32)

    @property
    def widths(self) -> tuple[int, ...]:
        return _STEM, *(self.expansion * _STEM << stage for stage in range(len(self.depths)))

    @nn.compact
    def _levels(
        self, x: Float[Array, "b h w _"], between: Between, train: bool
    ) -> list[Float[Array, "b _ _ _"]]:
        x = ConvBlock(_STEM, 7, stride=2, name="stem")(standardise(x), train=train)
        features = [between(0, x)]
        x = _pool(features[0])
        for stage, depth in enumerate(self.depths, 1):
            width = self.widths[stage]
            for index in range(1, depth + 1):
                stride = 2 if index == 1 and stage > 1 else 1
                x = Residual(
                    self.sizes,
                    width // self.expansion,
                    width,
                    stride,
                    name=f"block_{stage}_{index}",
                )(x, train=train)
            features.append(x := between(stage, x))
        return features

    @classmethod
    def _units(cls) -> Iterator[tuple[tuple[str, ...], str, str]]:
        """Yields each `ConvBlock`'s path, and timm's names for its convolution and its norm."""
        yield ("stem",), "conv1", "bn1"
        for stage, depth in enumerate(cls.depths, 1):
            for index in range(depth):
                ours, theirs = f"block_{stage}_{index + 1}", f"layer{stage}.{index}"
                for unit in range(1, len(cls.sizes) + 1):
                    yield (ours, f"unit_{unit}"), f"{theirs}.conv{unit}", f"{theirs}.bn{unit}"
                if index == 0 and (stage > 1 or cls.expansion > 1):
                    yield (ours, "shortcut"), f"{theirs}.downsample.0", f"{theirs}.downsample.1"

    @classmethod
    def matches_params(cls, params: Mapping[str, Any]) -> bool:
        paths = [path for path, _, _ in cls._units()]
        return params.keys() == {path[0] for path in paths} and all(
            unit in params[block] for block, unit in paths[1:]
        )

    @classmethod
    def matches_tensors(cls, names: Collection[str]) -> bool:
        found = {name for name in names if name.endswith(".weight")} - {"fc.weight"}
        return found == {f"{layer}.weight" for _, *layers in cls._units() for layer in layers}

    @classmethod
    def read(cls, source: str, params: Mapping[str, Any]) -> Variables:
        return resnet_variables(cls._units(), source)


class ResNet18(ResNet):
    """ResNet-18, whose levels have 64, 64, 128, 256 and 512 channels."""

    depths, sizes, expansion = (2, 2, 2, 2), (3, 3), 1
    repository = RESNET18_REPOSITORY


class ResNet50(ResNet):
    """ResNet-50, whose levels have 64, 256, 512, 1024 and 2048 channels."""

    depths, sizes, expansion = (3, 4, 6, 3), (1, 3, 1), 4
    repository = RESNET50_REPOSITORY


@keeping_batch
def _pool(x: Float[Array, "b h w c"]) -> Float[Array, "b h/2 w/2 c"]:
    """Takes the maximum of 3x3 windows at stride 2. `nn.max_pool` has a slow gradient on a CPU."""
    for axis in (1, 2):
        cut = functools.partial(jax.lax.slice_in_dim, axis=axis)
        centre, after = cut(x, 0, None, 2), cut(x, 1, None, 2)
        # The first window has nothing before its centre, so it reads the cell after it twice.
        before = jnp.concatenate([cut(after, 0, 1), cut(after, 0, -1)], axis)
        x = jnp.maximum(centre, jnp.maximum(before, after))
    return x
