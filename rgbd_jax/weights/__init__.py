"""Pretrained backbones, weights files and training checkpoints."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "backbones": ["dinov2_params", "vgg16_dense_params", "vgg16_params"],
        "files": ["read_weights", "write_weights"],
    },
)
