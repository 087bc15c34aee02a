"""ImageNet weights, from Hugging Face by name or from a local file."""

from pathlib import Path

import numpy as np

from rgbd_jax.errors import InputError
from rgbd_jax.weights.files import Variables, open_tensors

VGG16_REPOSITORY = "timm/vgg16.tv_in1k"
# Where each block's convolutions sit in the `features` list of torchvision and timm.
_VGG16_LAYERS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


def locate(backbone: str) -> Path:
    """Returns the safetensors file that a path or a Hugging Face name stands for."""
    path = Path(backbone).expanduser()
    if path.is_dir():
        return path / "model.safetensors"
    if path.exists() or path.suffix in (".safetensors", ".pth", ".pt") or backbone.count("/") != 1:
        return path

    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(backbone, "model.safetensors")
    try:
        if not isinstance(cached, str):
            cached = huggingface_hub.hf_hub_download(backbone, "model.safetensors")
    except Exception as error:  # The HTTP client's errors differ between releases.
        raise InputError(
            f"Could not download {backbone} from Hugging Face ({type(error).__name__}). Check the "
            "name and the network, or get its model.safetensors elsewhere and pass that file as "
            "--backbone."
        ) from error
    return Path(cached)


def vgg16_params(backbone: str = VGG16_REPOSITORY) -> Variables:
    """Returns the `params` of `nets.VGG16` from weights in torchvision's and timm's layout."""
    path, params = locate(backbone), {}
    with open_tensors(path) as tensors:
        for level, positions in enumerate(_VGG16_LAYERS, 1):
            for index, position in enumerate(positions, 1):
                names = [f"features.{position}.{kind}" for kind in ("weight", "bias")]
                if (
                    not set(names) <= set(tensors.keys())
                    or len(tensors.get_slice(names[0]).get_shape()) != 4
                ):
                    raise InputError(
                        f"{path} is not VGG-16 without batch norm: it has no convolution "
                        f"{names[0]}. Use {VGG16_REPOSITORY}."
                    )
                kernel, bias = (tensors.get_tensor(name).astype(np.float32) for name in names)
                params[f"conv_{level}_{index}"] = {
                    "kernel": kernel.transpose(2, 3, 1, 0),
                    "bias": bias,
                }
    return params
