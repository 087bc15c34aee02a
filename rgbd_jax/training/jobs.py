"""Which scenes a run trains on, validates on and is scored on."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import NamedTuple

from rgbd_jax.data.audit.surveys import Survey, check
from rgbd_jax.data.discovery.names import with_distinct_names
from rgbd_jax.data.samples import Split
from rgbd_jax.data.sources import choose_data, validation_splits
from rgbd_jax.models.registry import ModelLike
from rgbd_jax.training.config import TrainingConfig
from rgbd_jax.training.plan import Plan
from rgbd_jax.training.validation import check_apart, hold_out

log = logging.getLogger(__name__)


class Job(NamedTuple):
    """A plan with its data, none of which has been read yet."""

    plan: Plan
    training: Sequence[Split]
    testing: Sequence[Split]
    is_demo: bool


class Surveys(NamedTuple):
    """A job's scenes, once all their files have been checked."""

    training: list[Survey]
    validation: list[Survey]
    testing: list[Survey]


def open_job(config: TrainingConfig, model: ModelLike | None = None) -> Job:
    """Finds the data that a config names, and plans the run."""
    training, testing, demo = choose_data(
        config.data or [],
        config.test or [],
        config.untagged,
        depth_plus=bool(config.depth_plus),
        sample=config.sample,
        seed=config.seed or 0,
    )
    plan = Plan.of(config, model, demo=demo)
    if demo and not config.sample:
        share = plan.model.demo_share
        training[0], testing[0] = (
            dataclasses.replace(split, samples=split.samples[: round(share * len(split.samples))])
            for split in (training[0], testing[0])
        )
    return Job(plan, training, testing, demo)


def survey_job(job: Job, scored_later: Sequence[Survey] = ()) -> Surveys:
    """Reads every file, or raises one InputError for all that are wrong."""
    plan, config = job.plan, job.plan.config
    given = validation_splits(config.val, config.untagged) if isinstance(config.val, str) else []
    log.info(f"Data: training on {', '.join(split.name for split in job.training)}")
    splits = with_distinct_names([*job.training, *job.testing]) + given
    surveys = check(splits, config.near, roles=plan.roles, needs_polarity=plan.spec.needs_polarity)
    if any("depth" not in split.roles for split in splits):
        plan.model.depth.check_without_depth(plan.spec)
    first, second = len(job.training), len(job.training) + len(job.testing)
    trained_on, tested_on, validated_on = surveys[:first], surveys[first:second], surveys[second:]
    if isinstance(config.val, float):
        trained_on, validated_on = hold_out(trained_on, config.val)
        log.info(f"  {sum(len(found.facts) for found in validated_on)} are held out to validate on")
    check_apart(
        validated_on, trained_on, [*tested_on, *scored_later], choosing=bool(config.keep_best)
    )
    return Surveys(trained_on, validated_on, tested_on)
