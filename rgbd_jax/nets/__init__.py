"""Pure Linen modules. Arrays are channels-last, and `train` is always passed by keyword."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "bpgnet": ["BPGNet"],
        "dinov2": ["DINOv2"],
        "fast": ["fast_paths"],
        "idsf": ["IDSF"],
        "inference": ["for_inference"],
        "lite": ["BPGNetLite"],
        "mnssf": ["MNSSF", "TwoPhase"],
        "fusion": ["FPM"],
        "guidance": ["AFE", "CFE", "GCA"],
        "guidance_net": ["DGRNet", "RGDNet"],
        "layers": ["Prediction"],
        "losses": ["bce_iou_loss", "supervised_loss"],
        "vgg": ["VGG16"],
    },
)
