"""Pretrained encoders behind one interface: VGG-16, ResNet-18, ResNet-50 and DINOv2."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "base": ["Backbone"],
        "loading": ["find", "load"],
        "registry": ["ARCHITECTURES", "architecture_of", "create", "repository"],
    },
)
