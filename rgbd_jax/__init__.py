"""RGB-D salient object detection in JAX and Flax."""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submodules=["backbones", "data", "images", "metrics", "nets", "transfer", "weights"],
    submod_attrs={
        "errors": ["InputError"],
        "predict.detection": ["Detection"],
        "predict.predictor": ["Predictor", "load"],
    },
)
