"""The default backbones are fetched at one revision, and must be what was published."""

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from rgbd_jax.backbones import ARCHITECTURES
from rgbd_jax.errors import InputError
from rgbd_jax.training.config import TrainingConfig
from rgbd_jax.training.plan import Plan
from rgbd_jax.weights import backbones

VGG, DINO = "timm/vgg16.tv_in1k", "facebook/dinov2-small"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves a tiny VGG-16 under any name, and notes the revisions that are asked for."""
    layers = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
    parts = {"weight": np.ones((1, 1, 3, 3), "f"), "bias": np.ones(1, "f")}
    tensors = {f"features.{n}.{name}": value for n in layers for name, value in parts.items()}
    safetensors.numpy.save_file(tensors, blob := tmp_path / "blob")
    (link := tmp_path / "model.safetensors").symlink_to(blob)
    revisions = []
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda *_, revision: revisions.append(revision)
    )
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *_, revision: revisions.append(revision) or link
    )
    return revisions


@pytest.mark.parametrize(
    ("name", "commit"),
    [
        (VGG, "b8d8aa2d"),
        (DINO, "ed25f3a3"),
        ("timm/resnet18.a1_in1k", "491b427b"),
        ("timm/resnet50.a1_in1k", "76726860"),
    ],
)
def test_a_default_is_pinned(hub, name, commit):
    backbones.locate(name)
    assert [(len(revision), revision[:8]) for revision in hub] == [(40, commit)] * 2


@pytest.mark.parametrize(
    "use",
    [
        backbones.vgg16_params,
        backbones.vgg16_dense_params,
        lambda: ARCHITECTURES["resnet18"].read("timm/resnet18.a1_in1k", {}),
        lambda: ARCHITECTURES["dinov2"].read(DINO, {}),
        lambda: Plan.of(TrainingConfig(model="bpgnet-lite", recipe="fast")).with_origins(None),
    ],
)
def test_a_changed_download_is_refused_by_the_file_to_delete(hub, use):
    with pytest.raises(InputError, match="blob is damaged"):
        use()


def test_a_users_own_vgg_is_allowed(hub, tmp_path):
    for backbone in ("someone/vgg16", str(tmp_path / "model.safetensors")):
        assert len(backbones.vgg16_params(backbone)) == 13
    assert hub == [None, None]
