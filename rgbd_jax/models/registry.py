"""The models by name."""

from rgbd_jax.errors import InputError
from rgbd_jax.models import bpgnet, lite, twophase
from rgbd_jax.models.base import Model

MODELS = {
    "bpgnet": bpgnet.BPGNET,
    "rgdnet": bpgnet.RGDNET,
    "dgrnet": bpgnet.DGRNET,
    "bpgnet-lite": lite.LITE,
    "idsf": twophase.FIRST_PHASE,
    "twophase": twophase.TWOPHASE,
}


def get_model(name: str) -> Model:
    """Returns a model, or raises InputError with the choices."""
    if name not in MODELS:
        raise InputError(f"There is no model '{name}'. Choose from {', '.join(MODELS)}.")
    return MODELS[name]
