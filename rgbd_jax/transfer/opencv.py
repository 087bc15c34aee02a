"""Access to OpenCV's contributed module, which holds SLIC and EdgeBoxes."""

from typing import Any

import cv2

from rgbd_jax.errors import InputError


def ximgproc() -> Any:
    """Returns `cv2.ximgproc`, or raises InputError with the usual reason for its absence."""
    module = getattr(cv2, "ximgproc", None)
    if not hasattr(module, "createEdgeBoxes"):
        raise InputError(
            "Depth+ needs cv2.ximgproc, which is missing: a second OpenCV wheel has overwritten "
            "opencv-contrib-python-headless. Run `pip uninstall opencv-python "
            "opencv-python-headless`, then `pip install --force-reinstall --no-deps "
            "opencv-contrib-python-headless`."
        )
    return module
