"""Reads photos, depth maps and masks from files, Pillow images and arrays. It never imports JAX."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "depth": ["Near", "normalise_depth"],
        "locations": ["File"],
        "frames": ["Frame", "read_depth", "read_frame", "read_map", "read_mask", "read_photo"],
        "pixels": ["resize", "to_uint8", "write_png"],
    },
)
