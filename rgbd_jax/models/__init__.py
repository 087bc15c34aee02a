"""What can be trained: each model's net, inputs, losses and recipes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"registry": ["MODELS", "get_model"], "spec": ["Spec"]}
)
