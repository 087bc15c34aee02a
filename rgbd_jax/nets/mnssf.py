"""Multiscale, nonlocal selective saliency fusion (section V-B), and the whole detector."""

from typing import Any, Literal, get_args

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from rgbd_jax.nets import regions
from rgbd_jax.nets.idsf import IDSF
from rgbd_jax.nets.layers import Dense, Prediction, logit, max_pool
from rgbd_jax.nets.meshes import keeping_batch
from rgbd_jax.nets.vgg import STRIDE, VGG16, scaled_channels

Windows = Literal["shared", "literal"]
CELLS = 7  # VGG-16's dense layers read 7x7 features.
_HE = nn.initializers.he_normal()


class MNSSF(nn.Module):
    """Eq. 18: a logit for each superpixel, from VGG-16's features of two windows around it.

    `d6` is the photo and then any saliency maps, all in [0, 1]. `labels` numbers the superpixels
    of all scales in one series below `slots`, and `chosen` picks some of them.

    Attributes:
        windows: `literal` runs VGG-16 on each window, enlarged to 224 px. `shared` runs its
            convolutions once, and cuts the windows from their output. The variables are the same.
        width: Every layer scales with it. At 64 the features are VGG-16's 4096.
    """

    windows: Windows = "shared"
    width: int = 64
    slots: int = 896

    @nn.compact
    def __call__(
        self,
        d6: Float[Array, "b h w 3+maps"],
        labels: Int[Array, "b h w scales"],
        chosen: Int[Array, "b n"] | None = None,
    ) -> Float[Array, "b n"]:
        if self.windows not in get_args(Windows):
            raise ValueError(f"windows must be one of {get_args(Windows)}; got {self.windows!r}.")
        boxes = jnp.stack(jax.vmap(regions.windows, (0, None))(labels, self.slots), 2)
        if chosen is not None:
            boxes = jnp.take_along_axis(boxes, chosen[..., None, None], 1)
        encoder = VGG16(scaled_channels(self.width), name="encoder")
        fc6, boxes = Dense(64 * self.width, _HE, name="fc6"), jax.lax.collapse(boxes, 1, 3)
        if self.is_initializing():
            x = fc6(jnp.zeros((*boxes.shape[:2], CELLS**2 * encoder(d6)[-1].shape[3])))
        elif self.windows == "shared":
            x = self._shared(encoder(d6)[-1], boxes, **fc6.variables["params"])
        else:
            x = fc6(jax.lax.collapse(self._literal(encoder, d6, boxes), 2))
        x = nn.relu(x).reshape(len(d6), -1, 2, x.shape[-1])
        x = nn.relu(Dense(64 * self.width, _HE, name="fc7")(x))
        x = jax.lax.collapse(x, 2, 4)  # The local features, then the non-local ones.
        for index, factor in enumerate((8, 4, 4, 2, 1), 1):
            x = nn.relu(Dense(factor * self.width, _HE, name=f"dense_{index}")(x))
        return Dense(1, name="dense_6")(x)[..., 0].astype(jnp.float32)

    @staticmethod
    def _shared(features: Array, boxes: Array, kernel: Array, bias: Array) -> Float[Array, "b n f"]:
        kernel = kernel.reshape(CELLS, CELLS, -1, len(bias))
        return jax.vmap(regions.project_crops, (0, 0, None))(features, boxes, kernel) + bias

    @staticmethod
    def _literal(encoder: VGG16, d6: Array, boxes: Array) -> Float[Array, "b n 7 7 c"]:
        unbound: Any
        unbound, variables = encoder.unbind()

        @jax.checkpoint
        def one_each(box: Float[Array, "b 4"]) -> Array:
            window = jax.vmap(regions.crop, (0, 0, None))(d6, box[:, None], 2 * STRIDE * CELLS)
            return max_pool(unbound.apply(variables, window[:, 0])[-1])

        return jax.lax.map(one_each, boxes.swapaxes(0, 1)).swapaxes(0, 1)


class TwoPhase(nn.Module):
    """IDSF, and then MNSSF on its maps, the coarse saliency and the photo.

    The scales' maps are averaged. With `chosen`, as in training, MNSSF rates only those
    superpixels, in the side `chosen`, and `logits` shows IDSF's map for the others.
    """

    windows: Windows = "shared"
    width: int = 64
    coarse_saliency: bool = True

    @nn.compact
    def __call__(
        self,
        rgb: Float[Array, "b h w 3"],
        coarse: Float[Array, "b h w 1"],
        cues: Float[Array, "b h w 3+3*maps"],
        labels: Int[Array, "b h w scales"],
        weighting: Float[Array, "b slots slots"],
        chosen: Int[Array, "b n"] | None = None,
        *,
        train: bool,
    ) -> Prediction:
        slots = weighting.shape[1]
        first = IDSF(self.width, name="idsf")(cues, labels, weighting, train=False)
        maps = nn.sigmoid(first.sides["weighted"]).astype(rgb.dtype)
        d6 = jnp.concatenate([rgb, maps, *([coarse] if self.coarse_saliency else [])], -1)
        logits = MNSSF(self.windows, self.width, slots, name="mnssf")(d6, labels, chosen)
        values, sides = nn.sigmoid(logits), {}
        if chosen is not None:
            values = _among_others(values, chosen, maps[..., :1], labels, slots)
            sides["chosen"] = logits
        return Prediction(logit(jax.vmap(regions.paint)(values[..., None], labels)), sides)


@keeping_batch
def _among_others(values: Array, chosen: Array, others: Array, labels: Array, slots: int) -> Array:
    """Returns `values` for the chosen superpixels, and the mean of `others` for the rest."""
    rest = jax.vmap(regions.average, (0, 0, None))(others, labels, slots)[..., 0]
    return jnp.put_along_axis(rest, chosen, values, 1, inplace=False)
