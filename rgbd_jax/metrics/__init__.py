"""Scores saliency maps against masks. It works on NumPy arrays and never imports JAX."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "image": ["CURVES", "SCORES", "ImageScores", "measure"],
        "statistics": ["confidence_intervals", "paired_test"],
        "summary": ["Summary", "score", "summarise"],
        "truth": ["Truth"],
    },
)
