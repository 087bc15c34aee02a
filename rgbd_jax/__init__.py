"""RGB-D salient object detection in JAX and Flax."""

import lazy_loader

from rgbd_jax._util import forks  # noqa: F401  It has to watch from the start.

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submodules=[
        "backbones",
        "data",
        "images",
        "metrics",
        "models",
        "nets",
        "runtime",
        "transfer",
        "weights",
    ],
    submod_attrs={
        "api.ablate": ["ablate"],
        "api.audit": ["audit"],
        "api.depth_plus": ["depth_plus"],
        "api.evaluate": ["evaluate"],
        "api.info": ["info"],
        "api.predict_files": ["predict_files"],
        "api.train": ["train"],
        "errors": ["InputError"],
        "predict.detection": ["Detection"],
        "predict.export": ["export"],
        "predict.inspection": ["Inspection"],
        "training.config": ["TrainingConfig"],
        "predict.predictor": ["Predictor", "load"],
    },
)
