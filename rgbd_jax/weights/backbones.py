"""Reading pretrained weights, from Hugging Face by name or from a local file."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from flax import traverse_util
from jaxtyping import Float

from rgbd_jax.errors import InputError
from rgbd_jax.weights.checksums import checksum
from rgbd_jax.weights.files import Variables, open_tensors

VGG16_REPOSITORY = "timm/vgg16.tv_in1k"
RESNET18_REPOSITORY = "timm/resnet18.a1_in1k"
RESNET50_REPOSITORY = "timm/resnet50.a1_in1k"
DINOV2_REPOSITORY = "facebook/dinov2-small"
_FILE = "model.safetensors"
# Where each block's convolutions sit in the `features` list of torchvision and timm.
_VGG16_POSITIONS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
VGG16_LAYERS = {
    f"conv_{level}_{index}": f"features.{position}"
    for level, positions in enumerate(_VGG16_POSITIONS, 1)
    for index, position in enumerate(positions, 1)
}

_Read = Callable[[str, int], np.ndarray]


class _Release(NamedTuple):
    revision: str
    crc32: int


# Another revision needs another name: stored weights refer to their backbone by this one.
_RELEASES = {
    VGG16_REPOSITORY: _Release("b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", 789304342),
    RESNET18_REPOSITORY: _Release("491b427b45c94c7fb0e78b5474cc919aff584bbf", 633136937),
    RESNET50_REPOSITORY: _Release("767268603ca0cb0bfe326fa87277f19c419566ef", 2386863911),
    DINOV2_REPOSITORY: _Release("ed25f3a31f01632728cabb09d1542f84ab7b0056", 3612509976),
}


def _release(backbone: str) -> _Release | None:
    """Returns what a default backbone is pinned to, or None for a user's own."""
    return None if Path(backbone).exists() else _RELEASES.get(backbone)


def locate(backbone: str) -> Path:
    """Finds a backbone's file, and downloads it if need be.

    Args:
        backbone: A Hugging Face name, or a safetensors file or its folder.

    Returns:
        The path of the safetensors file.
    """
    path = Path(backbone).expanduser()
    if path.is_dir():
        return path / _FILE
    if path.exists() or path.suffix in (".safetensors", ".pth", ".pt") or backbone.count("/") != 1:
        return path

    import huggingface_hub

    revision = release.revision if (release := _release(backbone)) else None
    cached = huggingface_hub.try_to_load_from_cache(backbone, _FILE, revision=revision)
    try:
        if not isinstance(cached, str):
            cached = huggingface_hub.hf_hub_download(backbone, _FILE, revision=revision)
    except Exception as error:  # The HTTP client's errors differ between releases.
        raise InputError(
            f"Could not download {backbone} from Hugging Face ({type(error).__name__}). Check the "
            "name and the network, or get its model.safetensors elsewhere and pass that file as "
            "the backbone."
        ) from error
    return Path(cached)


@contextlib.contextmanager
def _reader(backbone: str, kind: str, usual: str) -> Iterator[_Read]:
    """Yields a function from a tensor's name and rank to its values in float32."""
    path = locate(backbone)
    with open_tensors(path) as tensors:
        names = set(tensors.keys())

        def read(name: str, rank: int) -> np.ndarray:
            if name not in names or len(tensors.get_slice(name).get_shape()) != rank:
                raise InputError(f"{path} is not {kind}: it has no fitting {name}. Use {usual}.")
            return tensors.get_tensor(name).astype(np.float32, copy=False)

        yield read


def backbone_checksum(backbone: str) -> int:
    """Computes a checksum of a backbone's tensors, whatever else its file holds.

    Args:
        backbone: A Hugging Face name, or a safetensors file or its folder.

    Returns:
        The CRC-32 of the tensors.

    Raises:
        InputError: If a default backbone's download is not what was published.
    """
    path = locate(backbone)
    with open_tensors(path) as tensors:
        found = checksum({name: tensors.get_tensor(name) for name in tensors.keys()})  # noqa: SIM118
    if (release := _release(backbone)) and found != release.crc32:
        raise InputError(  # The hub's cache would only restore a link to the same file.
            f"{path.resolve()} is damaged: it is not the published {backbone}. Delete it to have "
            "it downloaded again, or pass a whole copy as the backbone."
        )
    return found


def check_backbone(backbone: str, expected: int) -> None:
    """Raises InputError unless a backbone is the one that some weights were trained on.

    Args:
        backbone: A Hugging Face name, or a safetensors file or its folder.
        expected: The checksum that was stored with those weights.
    """
    if backbone_checksum(backbone) != expected:
        raise InputError(
            f"{locate(backbone)} is damaged, or is not the backbone that these weights were "
            "trained on. Pass a whole copy as the backbone, or delete it if it was downloaded."
        )


def check_download(backbone: str) -> None:
    """Raises InputError if a default backbone's download is not what was published.

    Args:
        backbone: A Hugging Face name or a path. A user's own backbone is not checked.
    """
    if _release(backbone):
        backbone_checksum(backbone)


def fitting_copy(value: np.ndarray, shape: tuple[int, ...], name: str, origin: str) -> np.ndarray:
    """Copies a pretrained array, or raises InputError if the net needs another shape.

    Args:
        value: The pretrained array.
        shape: The shape of the variable that it is to replace.
        name: That variable's name, for the error message.
        origin: The source of the array, for the error message.

    Returns:
        A contiguous copy.
    """
    if value.shape != shape:
        raise InputError(
            f"{origin} does not fit: its {name} is {value.shape} and the net's {shape}. Leave the "
            "net's width at its default, use weights of the net's size, or start from the "
            "backbone 'random'."
        )
    return np.array(value, order="C")


def implant(
    variables: Variables, layers: Variables, chosen: Callable[[tuple[str, ...]], bool], origin: str
) -> Variables:
    """Replaces single layers of a net by pretrained ones. `backbones.load` fills whole backbones.

    Args:
        variables: The net's variables.
        layers: Pretrained parameters, by the last two keys of their paths in the net.
        chosen: Tells from a parameter's path whether to replace it.
        origin: The source of the layers, for the error message.

    Returns:
        The variables with a copy in place of each chosen parameter.
    """

    def replace(path: tuple[Any, ...], value: Any) -> Any:
        if not chosen(path):
            return value
        return fitting_copy(layers[path[-2]][path[-1]], value.shape, "/".join(path[-2:]), origin)

    return {**variables, "params": traverse_util.path_aware_map(replace, variables["params"])}


def _convolution(read: _Read, layer: str) -> Float[np.ndarray, "h w c out"]:
    return read(f"{layer}.weight", 4).transpose(2, 3, 1, 0)


def _norm(read: _Read, layer: str) -> Variables:
    return {"scale": read(f"{layer}.weight", 1), "bias": read(f"{layer}.bias", 1)}


def vgg16_params(backbone: str = VGG16_REPOSITORY) -> Variables:
    """Reads VGG-16's convolutions from weights in torchvision's and timm's layout.

    Args:
        backbone: A Hugging Face name, or a safetensors file or its folder.

    Returns:
        The `params` of `nets.VGG16`.
    """
    check_download(backbone)
    with _reader(backbone, "VGG-16 without batch norm", VGG16_REPOSITORY) as read:
        return {
            name: {"kernel": _convolution(read, layer), "bias": read(f"{layer}.bias", 1)}
            for name, layer in VGG16_LAYERS.items()
        }


def vgg16_dense_params(backbone: str = VGG16_REPOSITORY) -> Variables:
    """Reads VGG-16's two hidden dense layers from weights in timm's layout.

    Args:
        backbone: A Hugging Face name, or a safetensors file or its folder.

    Returns:
        The parameters of `fc6` and `fc7`. `fc6` reads 7x7 features with the channels last.
    """
    check_download(backbone)
    with _reader(backbone, "timm's VGG-16 with its dense layers", VGG16_REPOSITORY) as read:
        return {
            name: {
                "kernel": _as_matrix(read(f"pre_logits.{stored}.weight", 4)),
                "bias": read(f"pre_logits.{stored}.bias", 1),
            }
            for name, stored in (("fc6", "fc1"), ("fc7", "fc2"))
        }


def resnet_variables(units: Iterable[tuple[tuple[str, ...], str, str]], backbone: str) -> Variables:
    """Reads a ResNet from weights in torchvision's and timm's layout.

    Args:
        units: The path of each `ConvBlock`, with the file's names for its convolution and norm.
        backbone: A Hugging Face name, or a safetensors file or its folder.

    Returns:
        The `params` and `batch_stats`. The original's convolutions have no bias, so ours are 0.
    """
    check_download(backbone)
    flat = {}
    with _reader(backbone, "a ResNet in timm's layout", RESNET50_REPOSITORY) as read:
        for path, convolution, norm in units:
            kernel = _convolution(read, convolution)
            flat["params", *path] = {
                "conv": {"kernel": kernel, "bias": np.zeros(kernel.shape[3], np.float32)},
                "norm": _norm(read, norm),
            }
            flat["batch_stats", *path] = {
                "norm": {name: read(f"{norm}.running_{name}", 1) for name in ("mean", "var")}
            }
    return traverse_util.unflatten_dict(flat)


def _as_matrix(kernel: Float[np.ndarray, "out c h w"]) -> Float[np.ndarray, "h*w*c out"]:
    return cv2.transpose(kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1))


def dinov2_params(grid: tuple[int, int], backbone: str = DINOV2_REPOSITORY) -> Variables:
    """Reads DINOv2 from weights in the layout of Transformers.

    Args:
        grid: The rows and columns of patches to which the positions are resized.
        backbone: A Hugging Face name, or a safetensors file or its folder.

    Returns:
        The `params` of `nets.DINOv2`.
    """
    with _reader(backbone, "DINOv2 in the layout of Transformers", DINOV2_REPOSITORY) as read:

        def dense(*names: str) -> Variables:
            weights = np.concatenate([read(f"{name}.weight", 2) for name in names])
            bias = np.concatenate([read(f"{name}.bias", 1) for name in names])
            return {"kernel": cv2.transpose(weights), "bias": bias}

        def block(at: str) -> Variables:
            parts = (f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))
            return {
                "attention_norm": _norm(read, f"{at}.norm1"),
                "qkv": dense(*parts),
                "projection": dense(f"{at}.attention.output.dense"),
                "attention_scale": read(f"{at}.layer_scale1.lambda1", 1),
                "mlp_norm": _norm(read, f"{at}.norm2"),
                "expand": dense(f"{at}.mlp.fc1"),
                "contract": dense(f"{at}.mlp.fc2"),
                "mlp_scale": read(f"{at}.layer_scale2.lambda1", 1),
            }

        positions = read("embeddings.position_embeddings", 3)[0]
        side = math.isqrt(len(positions) - 1)
        planes = positions[1:].T.reshape(-1, side, side)
        embedding = "embeddings.patch_embeddings.projection"
        return {
            "embedding": {
                "kernel": _as_matrix(read(f"{embedding}.weight", 4)),
                "bias": read(f"{embedding}.bias", 1),
            },
            # OpenCV's bicubic is PyTorch's; JAX's has another kernel.
            "positions": np.dstack(
                [cv2.resize(plane, grid[::-1], interpolation=cv2.INTER_CUBIC) for plane in planes]
            ),
            "summary": read("embeddings.cls_token", 3)[0, 0] + positions[0],
            **{f"block_{index + 1}": block(f"encoder.layer.{index}") for index in range(12)},
            "norm": _norm(read, "layernorm"),
        }
