"""How a model gets its pretrained backbone, and whether its weights file holds that."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp

from rgbd_jax import backbones
from rgbd_jax._util.notices import say_once
from rgbd_jax.models.spec import Spec
from rgbd_jax.weights.backbones import backbone_checksum, check_backbone
from rgbd_jax.weights.files import Variables

RANDOM = "random"  # The source that stands for no pretraining.


@dataclasses.dataclass(frozen=True)
class StoredBackbone:
    """Backbones that are filled before training, and are then stored with the rest of the net.

    Attributes:
        default: The usual source of their weights. With None, each backbone that the net has
            takes its own.
    """

    default: str | None = None

    def source(self, net: nn.Module, given: str | None) -> str | None:
        """Returns where this net's pretrained weights come from, if `given` was asked for."""
        chosen = given or (self.default and getattr(net, "backbone", self.default))
        return backbones.repository(chosen) if chosen in backbones.ARCHITECTURES else chosen

    def describe(self, spec: Spec, source: str | None) -> Spec:
        """Returns the description of the weights, with what prediction must load besides them."""
        return spec

    def relocate(self, spec: Spec, copy: str | Path | None) -> Spec:
        """Returns the description for predicting here, perhaps with a local `copy` of the file."""
        if copy is not None:
            say_once(copy, f"These {spec.model} weights hold their backbone, so {copy} is unused.")
        return spec

    def complete(self, spec: Spec, variables: Variables) -> Variables:
        """Adds any parameters of the backbone that the weights file leaves out."""
        return variables


@dataclasses.dataclass(frozen=True, kw_only=True)
class SeparateBackbone(StoredBackbone):
    """A frozen backbone that stays out of the weights file, which has its name and checksum.

    Attributes:
        key: Its name among the net's parameters.
        module: Builds it, for random weights.
        read: Returns its parameters, given the side of its inputs and a source.
    """

    key: str
    module: Callable[[], nn.Module]
    read: Callable[[int, str], Variables]

    def describe(self, spec: Spec, source: str | None) -> Spec:
        """Notes the backbone's source and checksum."""
        assert source is not None
        crc32 = None if source == RANDOM else backbone_checksum(source)
        if Path(source).expanduser().exists():
            source = str(Path(source).expanduser().absolute())
        return dataclasses.replace(spec, backbone=source, backbone_crc32=crc32)

    def relocate(self, spec: Spec, copy: str | Path | None) -> Spec:
        """Prefers the copy, and takes the usual source for a file that is on another machine."""
        stored = Path(spec.backbone or "")
        gone = stored.is_absolute() and not stored.exists()
        source = copy or (self.default if gone else spec.backbone)
        return dataclasses.replace(spec, backbone=str(source))

    def complete(self, spec: Spec, variables: Variables) -> Variables:
        """Adds the frozen backbone's parameters, which the weights file leaves out."""
        return variables | {"params": variables["params"] | {self.key: self.params(spec)}}

    def params(self, spec: Spec) -> Variables:
        """Returns the backbone's parameters, and raises InputError if its checksum is wrong."""
        assert spec.backbone is not None
        photo = jax.ShapeDtypeStruct((1, spec.size, spec.size, 3), jnp.float32)
        if spec.backbone_crc32 is None:
            return dict(self.module().lazy_init(jax.random.key(0), photo)["params"])
        params = self.read(spec.size, spec.backbone)
        check_backbone(spec.backbone, spec.backbone_crc32)
        return params
