"""The stages of Depth+ for one photo, as in Figs. 2-4 of the 2020 paper."""

import cv2
import numpy as np
from jaxtyping import Shaped, UInt8

from rgbd_jax.images.pixels import resize, to_uint8
from rgbd_jax.report.sheets import sheet
from rgbd_jax.transfer.estimation import Estimate

_EXEMPLARS_SHOWN = 6


def stage_sheet(name: str, shape: tuple[int, ...], result: Estimate) -> UInt8[np.ndarray, "h w 3"]:
    """Shows the photo's own stages, then the nearest exemplars and the flow to each."""
    scene, exemplars = result.scene, result.exemplars[:_EXEMPLARS_SHOWN]
    boxes = scene.rgb.copy()
    for index in sorted(range(len(scene.boxes)), key=lambda index: index == result.chosen):
        top, left, bottom, right = map(int, scene.boxes[index])
        colour, width = ((255, 0, 0), 4) if index == result.chosen else ((255, 255, 0), 1)
        cv2.rectangle(boxes, (left, top), (right - 1, bottom - 1), colour, width)
    own = {
        "photo": scene.rgb,
        "proposals; red is chosen (Eq. 8)": boxes,
        "cS (Eq. 7)": result.saliency,
        "Depth- (Eq. 6)": result.depth_minus,
        "second round (Eq. 9)": result.fine_depth.clip(0, 1),
        "Depth+ (Eq. 11)": result.depth_plus,
    }
    rows = {
        name: list(own.values()),
        "Nearest exemplars: " + ", ".join(each.name for each in exemplars): [
            e.rgb for e in exemplars
        ],
        "Their depth; near is bright": [each.depth for each in exemplars],
        "Their masks": [each.mask for each in exemplars],
        "SIFT flow to each: hue is direction, and saturation is length": [
            _flow_picture(flow) for flow in result.flows[:_EXEMPLARS_SHOWN]
        ],
    }
    size = tuple(max(round(256 * side / max(shape[:2])), 1) for side in shape[:2])
    return sheet(
        list(own), ((caption, [resize(p, size) for p in row]) for caption, row in rows.items())
    )


def _flow_picture(flow: Shaped[np.ndarray, "h w 2"]) -> UInt8[np.ndarray, "h w 3"]:
    rows, columns = np.moveaxis(flow, -1, 0).astype(np.float32)
    hue = np.degrees(np.arctan2(rows, columns)) % 360
    saturation = np.minimum(np.hypot(rows, columns) / (len(flow) / 4), 1)
    return to_uint8(
        cv2.cvtColor(np.dstack([hue, saturation, np.ones_like(hue)]), cv2.COLOR_HSV2RGB)
    )
