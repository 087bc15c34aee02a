"""ImageNet weights, from Hugging Face by name or from a local file."""

import contextlib
import math
from collections.abc import Callable, Iterator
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
DINOV2_REPOSITORY = "facebook/dinov2-small"
_FILE = "model.safetensors"
# Where each block's convolutions sit in the `features` list of torchvision and timm.
_VGG16_LAYERS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))

_Read = Callable[[str, int], np.ndarray]


class _Release(NamedTuple):
    revision: str
    crc32: int


# Another revision needs another name: stored weights refer to their backbone by this one.
_RELEASES = {
    VGG16_REPOSITORY: _Release("b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", 789304342),
    DINOV2_REPOSITORY: _Release("ed25f3a31f01632728cabb09d1542f84ab7b0056", 3612509976),
}


def _release(backbone: str) -> _Release | None:
    """Returns what a default backbone is pinned to, or None for a user's own."""
    return None if Path(backbone).exists() else _RELEASES.get(backbone)


def locate(backbone: str) -> Path:
    """Returns the safetensors file that a path or a Hugging Face name stands for."""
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
            "--backbone."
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
    """Returns a checksum of a backbone's tensors, whatever else its file holds.

    Raises InputError if a default backbone's download is not what was published.
    """
    path = locate(backbone)
    with open_tensors(path) as tensors:
        found = checksum({name: tensors.get_tensor(name) for name in tensors.keys()})  # noqa: SIM118
    if (release := _release(backbone)) and found != release.crc32:
        raise InputError(  # The hub's cache would only restore a link to the same file.
            f"{path.resolve()} is damaged: it is not the published {backbone}. Delete it to have "
            "it downloaded again, or pass a whole copy as --backbone."
        )
    return found


def check_backbone(backbone: str, expected: int) -> None:
    """Raises InputError unless a backbone has the checksum that was stored with some weights."""
    if backbone_checksum(backbone) != expected:
        raise InputError(
            f"{locate(backbone)} is damaged, or is not the backbone that these weights were "
            "trained on. Pass a whole copy as --backbone, or delete it if it was downloaded."
        )


def implant(
    variables: Variables, layers: Variables, chosen: Callable[[tuple[str, ...]], bool], origin: str
) -> Variables:
    """Replaces each `chosen` parameter by a copy of the one in `layers` with its last two keys."""

    def replace(path: tuple[Any, ...], value: Any) -> Any:
        if not chosen(path):
            return value
        if (pretrained := layers[path[-2]][path[-1]]).shape != value.shape:
            raise InputError(
                f"{origin} does not fit: its {'/'.join(path[-2:])} is {pretrained.shape} and the "
                f"net's {value.shape}. Leave --width at 64, or pass --backbone random."
            )
        return np.array(pretrained, order="C")

    return {**variables, "params": traverse_util.path_aware_map(replace, variables["params"])}


def _vgg16_reader(backbone: str, kind: str) -> contextlib.AbstractContextManager[_Read]:
    """Checks the default. DINOv2 is checked by its model, which needs the checksum anyway."""
    if _release(backbone):
        backbone_checksum(backbone)
    return _reader(backbone, kind, VGG16_REPOSITORY)


def vgg16_params(backbone: str = VGG16_REPOSITORY) -> Variables:
    """Returns the `params` of `nets.VGG16` from weights in torchvision's and timm's layout."""
    with _vgg16_reader(backbone, "VGG-16 without batch norm") as read:
        return {
            f"conv_{level}_{index}": {
                "kernel": read(f"features.{position}.weight", 4).transpose(2, 3, 1, 0),
                "bias": read(f"features.{position}.bias", 1),
            }
            for level, positions in enumerate(_VGG16_LAYERS, 1)
            for index, position in enumerate(positions, 1)
        }


def vgg16_dense_params(backbone: str = VGG16_REPOSITORY) -> Variables:
    """Returns `fc6` and `fc7` from timm's layout. `fc6` reads 7x7 features, channels last."""
    with _vgg16_reader(backbone, "timm's VGG-16 with its dense layers") as read:
        return {
            name: {
                "kernel": _as_matrix(read(f"pre_logits.{stored}.weight", 4)),
                "bias": read(f"pre_logits.{stored}.bias", 1),
            }
            for name, stored in (("fc6", "fc1"), ("fc7", "fc2"))
        }


def _as_matrix(kernel: Float[np.ndarray, "out c h w"]) -> Float[np.ndarray, "h*w*c out"]:
    return cv2.transpose(kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1))


def dinov2_params(grid: tuple[int, int], backbone: str = DINOV2_REPOSITORY) -> Variables:
    """Returns the `params` of `nets.DINOv2`, for images of `grid` rows and columns of patches."""
    with _reader(backbone, "DINOv2 in the layout of Transformers", DINOV2_REPOSITORY) as read:

        def dense(*names: str) -> Variables:
            weights = np.concatenate([read(f"{name}.weight", 2) for name in names])
            bias = np.concatenate([read(f"{name}.bias", 1) for name in names])
            return {"kernel": cv2.transpose(weights), "bias": bias}

        def norm(name: str) -> Variables:
            return {"scale": read(f"{name}.weight", 1), "bias": read(f"{name}.bias", 1)}

        def block(at: str) -> Variables:
            parts = (f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))
            return {
                "attention_norm": norm(f"{at}.norm1"),
                "qkv": dense(*parts),
                "projection": dense(f"{at}.attention.output.dense"),
                "attention_scale": read(f"{at}.layer_scale1.lambda1", 1),
                "mlp_norm": norm(f"{at}.norm2"),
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
            "norm": norm("layernorm"),
        }
