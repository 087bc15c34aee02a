"""BPGNet's losses (Eqs. 15-18). They take logits, and compute in float32."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from rgbd_jax.nets.layers import Prediction, check_maps, resize_like

SIDE_WEIGHTS = {"side": 1.0, "coarse": 0.5, "refined": 0.2}  # 1, lambda1 and lambda2 of Eq. 16.


def cross_entropy(logits: Float[Array, "*shape"], labels: Float[Array, "*shape"]) -> Array:
    """Binary cross-entropy, unreduced."""
    return jax.nn.softplus(logits) - logits * labels


def bce_iou_loss(
    logits: Float[Array, "b _ _ 1"],
    mask: Float[Array, "b h w 1"],
    weights: Float[Array, " b"] | None = None,
) -> Float[Array, ""]:
    """Eq. 15: binary cross-entropy plus 1 - IoU, on logits resized to the mask.

    The mask is boolean, or floats in [0, 1]. The IoU is taken per image, with 1 added above and
    below so that an empty mask has one. `weights` scales each image's loss.
    """
    mask = mask.astype(jnp.float32) if mask.dtype == bool else mask
    check_maps(logits, mask)
    logits = resize_like(logits.astype(jnp.float32), mask)
    chex.assert_equal_shape([logits, mask])
    saliency = jax.nn.sigmoid(logits)
    overlap = (saliency * mask).sum((1, 2, 3))
    union = (saliency + mask).sum((1, 2, 3)) - overlap
    entropy = cross_entropy(logits, mask)
    losses = entropy.mean((1, 2, 3)) + 1 - (overlap + 1) / (union + 1)
    return (losses if weights is None else losses * weights).mean()


def supervised_loss(out: Prediction, mask: Float[Array, "b h w 1"]) -> Float[Array, ""]:
    """Eq. 16 for RGDNet's maps, Eq. 17 for DGRNet's and Eq. 18 for BPGNet's."""
    total = bce_iou_loss(out.logits, mask)
    for name, logits in out.sides.items():
        kind = name.rpartition("/")[2].partition("_")[0]
        total += SIDE_WEIGHTS[kind] * bce_iou_loss(logits, mask)
    return total
