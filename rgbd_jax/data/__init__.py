"""Finding, checking and feeding data. Only `pipeline` imports JAX, and only builds need TFDS."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submodules=["augmenting", "builders"],
    submod_attrs={
        "batching": ["batches"],
        "samples": ["Sample", "Split"],
        "synthetic.scenes": ["generate_scene"],
        "sources": ["open_splits"],
        "audit.surveys": ["Survey", "survey"],
    },
)
