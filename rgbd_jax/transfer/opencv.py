"""Access to OpenCV's contributed module, which holds SLIC and EdgeBoxes."""

from typing import Any

import cv2

from rgbd_jax.errors import InputError


def ximgproc() -> Any:
    """Returns `cv2.ximgproc`, or raises InputError with the usual reason for its absence."""
    module = getattr(cv2, "ximgproc", None)
    if not hasattr(module, "createEdgeBoxes"):
        raise InputError(
            "Depth+ needs cv2.ximgproc, which only OpenCV's contrib wheels have, and the one that "
            "was installed last is another. Run `pip uninstall -y opencv-python "
            "opencv-python-headless opencv-contrib-python opencv-contrib-python-headless`, then "
            "`pip install opencv-contrib-python-headless`, or `pip install opencv-contrib-python` "
            "if you need windows."
        )
    return module
