import cv2
import numpy as np

from rgbd_jax.images.edges import cut_out, refine
from rgbd_jax.images.pixels import resize

DISC = cv2.circle(np.zeros((400, 600), np.uint8), (290, 205), 131, 1, cv2.FILLED).astype(bool)


def test_refining_moves_an_edge_onto_the_photos():
    rgb = np.where(DISC[..., None], (200, 60, 60), (60, 130, 60)).astype(
        np.uint8
    )  # Equally bright.
    logits = 12 * resize(np.float32(DISC), (40, 40)) - 6
    plain, refined = (
        ((each > 0) != DISC).sum() for each in (resize(logits, DISC.shape), refine(logits, rgb))
    )
    assert refined < plain / 10


def test_refining_finds_nothing_in_texture():
    rgb = np.random.default_rng(0).integers(256, size=(90, 70, 3), dtype=np.uint8)
    np.testing.assert_allclose(refine(np.full((28, 28), -5, np.float32), rgb), -5, atol=0.05)


def test_a_cut_out_has_no_dark_rim_and_keeps_no_background():
    share = cv2.GaussianBlur(np.float32(DISC), (0, 0), 2)
    alpha, colour = np.rint(255 * share).astype(np.uint8), np.array([250, 200, 40])
    rgb = np.rint(share[..., None] * colour).astype(np.uint8)  # On black.
    rgb[:20], rgb[200, 300] = (0, 0, 255), (1, 2, 3)
    result = cut_out(rgb, alpha)
    np.testing.assert_array_equal(result[..., 3], alpha)
    np.testing.assert_array_equal(result[alpha == 255, :3], rgb[alpha == 255])
    assert np.abs(result[alpha < 255, :3] - colour).max() < 25
