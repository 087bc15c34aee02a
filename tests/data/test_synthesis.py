import numpy as np

from rgbd_jax.data.augmenting import choose_by_depth, vary_depth
from rgbd_jax.data.synthetic.composites import backdrops, crowds
from rgbd_jax.data.synthetic.scenes import scene_splits
from rgbd_jax.images.frames import Frame
from rgbd_jax.models import Spec

SAMPLES = scene_splits()[0].samples[:48:4]
SPEC = Spec("bpgnet-lite", {}, 112, False)


def test_drawn_depth_is_sometimes_absent_or_false_and_never_a_copy_of_the_mask():
    rng = np.random.default_rng(0)
    examples = [SPEC.preprocess(Frame((f := s.read()).rgb, None, f.mask), None) for s in SAMPLES]
    drawn = [
        vary_depth(examples[i % 12], rng, lambda i=i: examples[i % 12 - 1]) for i in range(200)
    ]
    assert {(float(e["rated"]), float(e["sound"])) for e in drawn} == {(0, 0), (1, 0), (1, 1)}
    assert all(bool(np.ptp(e["depth"])) == e["rated"] and e["depth"].min() >= 0 for e in drawn)
    sound = [np.corrcoef(e["depth"].ravel(), e["mask"].ravel())[0, 1] for e in drawn if e["sound"]]
    low, high, most = np.percentile(sound, [10, 90, 100])
    assert low < 0.1 and 0.6 < high <= most < 0.995, "from no help at all to a clear step"


def test_rivals_that_leave_the_mask_stand_behind_it():
    rng, steps = np.random.default_rng(0), []
    for sample in crowds(SAMPLES, every=1):
        chosen = choose_by_depth(SPEC.preprocess(sample.read(), None), rng)
        if chosen and (rivals := (chosen["layers"] > 0) & (chosen["mask"] == 0)).sum() > 50:
            steps.append(
                chosen["depth"][chosen["mask"] > 0].mean() - chosen["depth"][rivals].mean()
            )
    assert len(steps) > 3 and min(steps) > 0.05


def test_backdrops_are_repeatable_and_empty():
    for sample in backdrops(SAMPLES, every=3):
        np.testing.assert_array_equal(sample.read().rgb, sample.read().rgb)
        assert not sample.read().mask.any()
