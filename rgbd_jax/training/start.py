"""What a run starts from: its first variables, and its samples as examples."""

import logging
from pathlib import Path

import jax

from rgbd_jax.data.examples import Example
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import InputError, about
from rgbd_jax.models.depth_sources import Prepare
from rgbd_jax.models.pretraining import RANDOM
from rgbd_jax.models.spec import Spec
from rgbd_jax.training.plan import Plan
from rgbd_jax.weights.backbones import check_backbone
from rgbd_jax.weights.files import Variables, read_weights, weights_path

log = logging.getLogger(__name__)


def first_variables(plan: Plan) -> Variables:
    """Returns the weights of `--init`, or else random ones around the backbone's."""
    config, model = plan.config, plan.model
    if config.init is None:
        variables = model.initial_variables(plan.spec, plan.seed, plan.net)
        is_random = config.backbone == RANDOM
        return variables if is_random else model.load_backbone(variables, config.backbone)
    variables, stored = read_weights(weights_path(config.init))
    found, wanted = (
        jax.tree.map(lambda leaf: leaf.shape, tree) for tree in (variables, plan.variable_shapes)
    )
    if (stored["model"], found) != (plan.spec.model, wanted):
        raise InputError(
            f"The weights to start from ({config.init}) are of {stored['model']} with "
            f"{stored['options']}. Give --model {stored['model']} and the same settings, or other "
            "weights as --init."
        )
    if plan.spec.backbone is None and config.backbone not in (None, RANDOM):
        log.info(
            f"The backbones start from {config.init}; {config.backbone} gives only their shape."
        )
    if not Spec.from_stored(stored, Path(config.init)).suits(plan.spec.size):
        log.warning(
            f"The weights to start from are for {stored['size']} px and fail at {plan.spec.size}, "
            "so a short run will end worse than they are. Keep the size within a factor of 2."
        )
    if (crc32 := stored.get("backbone_crc32")) is not None:
        check_backbone(str(plan.spec.backbone), crc32)
    return variables


def prepare_sample(prepare: Prepare, sample: Sample) -> Example:
    """Reads and prepares a sample, naming its photo in any error."""
    frame = sample.read()
    with about(f"{sample.files[0]}:"):
        return prepare(frame, sample.near)
