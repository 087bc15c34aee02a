"""The Bi-directional Progressive Guidance Network (Algorithm 1 of the paper)."""

import flax.linen as nn
from jaxtyping import Array, Float

from rgbd_jax.errors import InputError
from rgbd_jax.nets.fusion import FPM, Fusion
from rgbd_jax.nets.guidance_net import (
    DGRNet,
    GuidanceNet,
    GuidanceOptions,
    ModuleFactory,
    RGDNet,
    build,
)
from rgbd_jax.nets.layers import Prediction, resize_like

_HALVES: dict[str, type[GuidanceNet]] = {"rgd": RGDNet, "dgr": DGRNet}


class BPGNet(GuidanceOptions):
    """RGDNet and DGRNet, fused by FPM.

    Colour and depth are in [0, 1], depth with near = high, and their height and width are
    multiples of 16. The result's `logits` is S_pre of Eq. 14, and its sides are the maps of the two
    halves: `rgd/side_1`, `dgr/coarse` and so on. The variables under `rgd` and `dgr` are those of
    an RGDNet and a DGRNet.

    Attributes:
        fusion: A mode of `FPM`, or a module class that takes FPM's place and is called like it.
        backbone: The architecture of the four encoders, a key of `backbones.ARCHITECTURES`.
    """

    fusion: Fusion | ModuleFactory = "fpm"
    backbone: str = "vgg16"

    @nn.compact
    def __call__(
        self, rgb: Float[Array, "b h w 3"], depth: Float[Array, "b h w 1"], *, train: bool
    ) -> Prediction:
        features = []
        sides: dict[str, Array] = {}
        for part in _HALVES:
            enhanced, out = self.half(part).copy(name=part).enhance(rgb, depth, train=train)
            features.append(enhanced)
            maps = {"side_1": out.logits, **out.sides}
            sides |= {f"{part}/{key}": logits for key, logits in maps.items()}
        if isinstance(self.fusion, str):
            fuse: nn.Module = FPM(self.fusion, name="fpm")
        else:
            fuse = build(self.fusion, "fusion", name="fpm")
        return Prediction(resize_like(fuse(*features, train=train), rgb), sides)

    @nn.nowrap
    def half(self, part: str) -> GuidanceNet:
        """Returns one half as a net of its own.

        Args:
            part: `rgd` or `dgr`, which is also the key of that half's variables.

        Returns:
            An unbound RGDNet or DGRNet with this net's fields.
        """
        if part not in _HALVES:
            raise InputError(f"part must be 'rgd' or 'dgr'; got {part!r}.")
        return _HALVES[part](self.gca, self.afe, self.cfe, self.width, self.backbone, parent=None)
