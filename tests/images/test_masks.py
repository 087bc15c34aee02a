import cv2
import matplotlib.image
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rgbd_jax import InputError
from rgbd_jax.images import read_map, read_mask
from tests.support import save

ROWS, COLUMNS = np.indices((48, 64))
LEFT, RIGHT = (np.hypot(ROWS - 24, COLUMNS - column) < 11 for column in (21, 42))
OBJECT = LEFT | RIGHT  # Two discs that touch.
MASK = OBJECT * np.uint8(255)
OUTLINE = cv2.dilate(MASK, np.ones((5, 5), np.uint8)).astype(bool) & ~OBJECT
BORDER = np.pad(np.full((40, 56), 255, np.uint8), 4)
GREY = skimage.data.camera()[100:292:4, 150:406:4]
VOC = [0, 0, 0, 128, 0, 0, 0, 0, 64, *[0, 128, 0] * 252, 224, 224, 192]


def labels(left, right, outline=0, dtype=np.uint8):
    return np.select([LEFT, RIGHT, OUTLINE], [left, right, outline]).astype(dtype)


def palette(indices, colours, **info):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    image.info |= info
    return image


MASKS = {
    "0-255.png": MASK,
    "0-1.png": MASK // 255,
    "0-1 16-bit.png": (MASK // 255).astype(np.uint16),
    "0-255 16-bit.png": MASK.astype(np.uint16),
    "0-65535.png": MASK.astype(np.uint16) * 257,
    "1-bit.png": OBJECT,
    "nearly black.png": np.where(OBJECT, 252, 3).astype(np.uint8),
    "a stray pixel.png": np.maximum(MASK, (ROWS + COLUMNS == 0).view(np.uint8)),
    "instances.png": labels(1, 2),
    "spread instances.png": labels(48, 144),
    "stretched instances.png": labels(127, 255),
    "16-bit instances.png": labels(1000, 26001, dtype=np.uint16),
    "panoptic.tif": labels(7, 3_000_000, -1, np.int32),
    "float labels.tif": labels(1, 2, dtype=np.float32),
    "ignore outline.png": labels(1, 15, 255),
    "voc.png": palette(labels(1, 2, 255), VOC),
    "voc as rgb.png": palette(labels(1, 2, 255), VOC).convert("RGB"),
    "clear background.png": palette(labels(1, 2, 255), VOC, transparency=0),
    "dark and light classes.png": palette(labels(1, 2), [0, 0, 0, 255, 255, 0, 0, 0, 60]).convert(
        "RGB"
    ),
    "white outline.png": palette(labels(1, 2, 255), [*VOC[:-3], 255, 255, 255]),
    "0-255 with classes.png": palette(MASK, VOC),
    "unset palette.png": palette(labels(1, 2), [0] * 9),
    "white first.png": palette(~OBJECT, [255, 255, 255, 0, 0, 0]),
    "red on white palette.png": palette(OBJECT, [255, 255, 255, 255, 0, 0]),
    "black second.png": palette(~OBJECT, [255, 0, 0, 0, 0, 0]),
    "rgb.png": np.dstack([MASK] * 3),
    "blue.png": np.dstack([0 * MASK, 0 * MASK, MASK]),
    "nearly opaque.png": np.dstack([MASK // 255, 255 - np.eye(48, 64, dtype=np.uint8)]),
    **{f"flat alpha {a}.png": np.dstack([MASK, np.full_like(MASK, a)]) for a in (0, 40, 128, 255)},
    "clear border.png": np.dstack([MASK | ~BORDER, BORDER]),
    "labels in a clear border.png": np.dstack([labels(1, 2), BORDER]),
    "black alpha.png": np.dstack([0 * MASK] * 3 + [MASK]),
    "white alpha.png": np.dstack([np.full_like(MASK, 255), MASK]),
    "see-through paint.png": np.dstack([MASK, 0 * MASK, 0 * MASK, MASK // 3]),
    "cut-out.png": np.dstack([skimage.data.astronaut()[:480:10, :512:8], MASK]),
    "grey cut-out.png": np.dstack([GREY, MASK]),
    "striped cut-out.png": np.dstack([np.where(ROWS % 8 < 4, 10, 250).astype(np.uint8), MASK]),
    "anti-aliased.png": np.where(OBJECT, 129, 0).astype(np.uint8) | cv2.blur(MASK, (3, 3)) // 2,
    "lossy.jpg": MASK,
}


@pytest.mark.parametrize("name", MASKS)
def test_every_mask_encoding_gives_the_same_mask(tmp_path, name):
    np.testing.assert_array_equal(read_mask(save(tmp_path / name, MASKS[name])), OBJECT)
    np.testing.assert_array_equal(read_mask(Image.open(tmp_path / name)), OBJECT)


@given(st.lists(st.integers(17, 254), min_size=1, max_size=8), st.integers(1, 6))
def test_no_instance_is_lost_whatever_its_number_or_width(numbers, width):
    row = np.repeat([value for number in numbers for value in (0, 0, 0, number)], width)
    instances = np.tile(row, (9, 1)).astype(np.uint8)
    np.testing.assert_array_equal(read_mask(instances), instances > 0)


@given(st.floats(0.4, 6), st.sampled_from([1, 2]))
def test_a_soft_mask_keeps_the_rule_of_128(blur, enlarged):
    soft = cv2.GaussianBlur(MASK, (0, 0), blur).repeat(enlarged, 0).repeat(enlarged, 1)
    np.testing.assert_array_equal(read_mask(soft), soft > 128)


def test_a_thin_object_is_not_lost_in_its_outline():
    wire = np.pad(np.pad(np.full((2, 30), 7, np.uint8), 1, constant_values=255), 5)
    np.testing.assert_array_equal(read_mask(wire), wire == 7)


def test_the_threshold_is_above_128():
    assert read_mask(np.uint8([[0, 128, 129, 255]])).tolist() == [[False, False, True, True]]


@pytest.mark.parametrize("truth", [OBJECT, OBJECT & False])
def test_a_colour_mapped_mask_may_be_empty(tmp_path, truth):
    for colours in ("viridis", "magma", "hot"):
        matplotlib.image.imsave(tmp_path / f"{colours}.png", truth * labels(1, 2), cmap=colours)
    paths = [
        *tmp_path.iterdir(),
        save(tmp_path / "a.png", palette(truth, [255, 255, 255, 255, 0, 0])),
        save(tmp_path / "b.png", palette(truth, [0, 0, 255, 255, 255, 0])),
        save(tmp_path / "c.png", np.dstack([np.full_like(MASK, 255), truth * np.uint8(255)])),
    ]
    for path in paths:
        np.testing.assert_array_equal(read_mask(path), truth)


@pytest.mark.parametrize(("value", "expected"), [(0, False), (1, True), (255, True)])
def test_empty_and_full_masks(tmp_path, value, expected):
    assert (read_mask(save(tmp_path / "m.png", np.full_like(MASK, value))) == expected).all()


@pytest.mark.parametrize(
    "pixels",
    [
        labels(1, 255),
        labels(1, 2) + 1,
        cv2.blur(MASK, (5, 5)) // 3,
        cv2.blur(labels(60, 200), (3, 3)),
        np.dstack([np.full_like(MASK, 255), ~MASK, ~MASK]),
        np.full((48, 64, 3), (0, 0, 128), np.uint8),
        np.dstack([LEFT * np.uint8(255), MASK]),
        np.dstack([MASK, ~MASK]),
        palette(~OBJECT, [255, 255, 0, 0, 0, 255]),
        palette(labels(1, 2), [255, 255, 255, 255, 0, 0, 0, 0, 0]),
    ],
)
def test_an_unclear_mask_is_refused(tmp_path, pixels):
    with pytest.raises(InputError, match=r"m\.png .* foreground is unclear"):
        read_mask(save(tmp_path / "m.png", pixels))


def test_a_map_keeps_its_levels_whatever_its_alpha():
    soft = cv2.blur(MASK, (5, 5))
    for pixels in ([soft, np.full_like(soft, 128)], [soft, BORDER], [GREY, soft]):
        np.testing.assert_array_equal(read_map(np.dstack(pixels)), soft)


def test_a_command_says_once_how_it_read_label_maps(tmp_path, cli):
    for stem in "abc":
        save(tmp_path / f"maps/{stem}.png", MASK)
        save(tmp_path / f"masks/{stem}.png", labels(1, 2, 255))
    for _ in range(2):
        said = cli("eval", "--pred", tmp_path / "maps", "--gt", tmp_path / "masks").out
        assert said.count("is read as a label map") == said.count("'ignore' outline of 255") == 1
