"""Estimates a photo's depth (Depth+) from similar RGB-D exemplars. It never imports JAX."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "indexing": ["Exemplar", "open_database"],
        "contrast": ["describe_scene"],
        "database": ["Database"],
        "estimation": ["Estimate", "estimate"],
        "flow": ["FlowSettings", "sift_flow"],
        "scene": ["Scene", "analyse"],
        "settings": ["Settings"],
        "sift": ["dense_sift"],
        "superpixels": ["Superpixels", "slic"],
        "weighting": ["spatial_weighting"],
    },
)
