"""The interface that every backbone has."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar

import flax.linen as nn
from jaxtyping import Array, Float

from rgbd_jax.nets.layers import check_images
from rgbd_jax.weights.files import Variables

Between = Callable[[int, Float[Array, "b h w c"]], Float[Array, "b h w c"]]


class Backbone(nn.Module):
    """An encoder that returns features by level, and can read its own pretrained weights.

    A backbone holds pretrained layers only, so a recipe may freeze or slow all of it.

    Attributes:
        strides: For each level, finest first, the pixels along one side of a cell. A level's side
            is the image's side divided by its stride, rounded up.
        multiple: The number that an image's height and width must be multiples of.
        repository: The Hugging Face name of the default weights.
        chained: Whether each level is computed from the features of the level before it.
    """

    strides: ClassVar[tuple[int, ...]]
    multiple: ClassVar[int] = 16
    repository: ClassVar[str]
    chained: ClassVar[bool] = True

    @property
    def widths(self) -> tuple[int, ...]:
        """The number of channels in each level, finest first."""
        raise NotImplementedError

    def __call__(
        self, x: Float[Array, "b h w _"], *, train: bool, between: Between | None = None
    ) -> list[Float[Array, "b _ _ _"]]:
        """Encodes a batch of images.

        Args:
            x: Images in [0, 1], with three channels or with one that is copied to three.
            train: Whether batch norm uses the batch's statistics and updates its own.
            between: A function of a level's index, from 0, and of its features. Its result takes
                their place, and the next level reads it if the backbone is `chained`. Create any
                module that it calls beforehand, or that module becomes part of the backbone.

        Returns:
            The features of each level, finest first, in the precision of `x`.
        """
        check_images(x, self.multiple)
        return self._levels(x, between or (lambda _, features: features), train)

    def _levels(
        self, x: Float[Array, "b h w _"], between: Between, train: bool
    ) -> list[Float[Array, "b _ _ _"]]:
        raise NotImplementedError

    @classmethod
    def matches_params(cls, params: Mapping[str, Any]) -> bool:
        """Tells from the keys of a tree whether it is the `params` of this architecture."""
        raise NotImplementedError

    @classmethod
    def matches_tensors(cls, names: Collection[str]) -> bool:
        """Tells from the names of a file's tensors whether it holds this architecture."""
        raise NotImplementedError

    @classmethod
    def read(cls, source: str, params: Mapping[str, Any]) -> Variables:
        """Reads pretrained variables.

        Args:
            source: A Hugging Face name, or a safetensors file or its folder.
            params: The parameters to be replaced. Only their shapes are used.

        Returns:
            The backbone's `params`, and its `batch_stats` if it has any.
        """
        raise NotImplementedError
