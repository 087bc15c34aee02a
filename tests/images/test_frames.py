import struct
import zlib

import cv2
import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image, ImageOps

from rgbd_jax import InputError
from rgbd_jax.images import read_frame, read_mask, read_photo
from rgbd_jax.images.copies import find_copies, signature
from tests.support import save, scene

RGB, DEPTH, MASK = scene(0)
OBJECT = MASK > 0
PHOTOS = {
    "rgba.png": lambda path: save(path, np.dstack([RGB, np.full_like(MASK, 255)])),
    "cmyk.tif": lambda path: save(path, Image.fromarray(RGB).convert("CMYK")),
    "16-bit.png": lambda path: cv2.imwrite(str(path), RGB[..., ::-1].astype(np.uint16) * 257),
    "16-bit.tif": lambda path: cv2.imwrite(str(path), RGB[..., ::-1].astype(np.uint16) * 257),
    "8 bits in 16.png": lambda path: cv2.imwrite(str(path), RGB[..., ::-1].astype(np.uint16)),
    "planar.tif": lambda path: tifffile.imwrite(
        path,
        RGB.transpose(2, 0, 1).astype(np.uint16) * 257,
        photometric="rgb",
        planarconfig="separate",
    ),
    "lossless.webp": lambda path: save(path, RGB, lossless=True),
    "misnamed.jpg": lambda path: save(path, RGB, format="PNG"),
}


@pytest.mark.parametrize("name", PHOTOS)
def test_every_photo_format_gives_the_same_pixels(tmp_path, name):
    PHOTOS[name](tmp_path / name)
    np.testing.assert_array_equal(read_photo(tmp_path / name), RGB)


def test_a_cmyk_jpeg_keeps_its_colours(tmp_path):
    path = save(tmp_path / "p.jpg", Image.fromarray(RGB).convert("CMYK"), quality=100)
    np.testing.assert_allclose(read_photo(path).astype(int), RGB, atol=3)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_a_grey_photo_gets_three_channels(tmp_path, scale):
    path = save(tmp_path / "p.png", RGB[..., 0] * scale)
    np.testing.assert_array_equal(read_photo(path), RGB[..., [0, 0, 0]])


def palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    return image


MASKS = {
    "0-255.png": MASK,
    "0-1.png": MASK // 255,
    "0-1 16-bit.png": (MASK // 255).astype(np.uint16),
    "0-255 16-bit.png": MASK.astype(np.uint16),
    "0-65535.png": MASK.astype(np.uint16) * 257,
    "1-bit.png": OBJECT,
    "labelling tool.png": palette(OBJECT, [0, 0, 0, 128, 0, 0]),
    "white first.png": palette(~OBJECT, [255, 255, 255, 0, 0, 0]),
    "red on white palette.png": palette(OBJECT, [255, 255, 255, 255, 0, 0]),
    "black second.png": palette(~OBJECT, [255, 0, 0, 0, 0, 0]),
    "nearly opaque.png": np.dstack([MASK // 255, 255 - np.eye(48, 64, dtype=np.uint8)]),
    "rgb.png": np.dstack([MASK] * 3),
    "blue.png": np.dstack([0 * MASK, 0 * MASK, MASK]),
    "opaque rgba.png": np.dstack([MASK] * 3 + [np.full_like(MASK, 255)]),
    "black alpha.png": np.dstack([0 * MASK] * 3 + [MASK]),
    "white alpha.png": np.dstack([np.full_like(MASK, 255), MASK]),
    "cut-out.png": np.dstack([RGB, MASK]),
    "anti-aliased.png": np.where(OBJECT, 129, 0).astype(np.uint8) | cv2.blur(MASK, (3, 3)) // 2,
    "lossy.jpg": MASK,
}


@pytest.mark.parametrize("name", MASKS)
def test_every_mask_encoding_gives_the_same_mask(tmp_path, name):
    np.testing.assert_array_equal(read_mask(save(tmp_path / name, MASKS[name])), OBJECT)


@pytest.mark.parametrize(("value", "expected"), [(0, False), (1, True), (255, True)])
def test_empty_and_full_masks(tmp_path, value, expected):
    assert (read_mask(save(tmp_path / "m.png", np.full_like(MASK, value))) == expected).all()


def test_the_threshold_is_above_128(tmp_path):
    path = save(tmp_path / "m.png", np.array([[0, 128, 129, 255]], np.uint8))
    assert read_mask(path).tolist() == [[False, False, True, True]]


@pytest.mark.parametrize("pixels", [[0, 1, 2], [0, 1, 1, 255], [(255, 0, 0), (255, 255, 255)]])
def test_an_ambiguous_mask_is_refused(tmp_path, pixels):
    with pytest.raises(InputError, match=r"m\.png .* foreground is unclear"):
        read_mask(save(tmp_path / "m.png", np.array([pixels], np.uint8)))


def stored(pixels, tag):
    """Returns what a camera would store so that Pillow's own rule shows `pixels`."""
    image = Image.fromarray(pixels)
    image.getexif()[0x0112] = {6: 8, 8: 6}.get(tag, tag)
    return np.asarray(ImageOps.exif_transpose(image))


def write(path, pixels, tag, *, tagged=True):
    exif = Image.Exif()
    exif[0x0112] = tag
    return save(path, stored(pixels, tag), **({"exif": exif} if tagged else {}))


def assert_upright(frame):
    for actual, expected in ((frame.rgb, RGB), (frame.depth, DEPTH), (frame.mask, OBJECT)):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("extension", ["png", "tif"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_each_file_is_turned_by_its_own_tag(tmp_path, tag, extension):
    photo = write(tmp_path / f"p.{extension}", RGB, tag)
    depth = write(tmp_path / f"d.{extension}", DEPTH, 9 - tag)
    assert_upright(read_frame(photo, depth, write(tmp_path / f"m.{extension}", MASK, tag)))


@pytest.mark.parametrize("untagged", ["stored", "upright"])
@pytest.mark.parametrize("tag", range(2, 9))
def test_untagged_partners_follow_their_shapes_or_the_option(tmp_path, tag, untagged):
    turn = tag if untagged == "stored" else 1
    files = [write(tmp_path / "p.png", RGB, tag)]
    files += [
        write(tmp_path / f"{n}.png", p, turn, tagged=False) for n, p in (("d", DEPTH), ("m", MASK))
    ]
    if tag < 5:
        with pytest.raises(InputError, match=r"d\.png has no EXIF.*--untagged"):
            read_frame(*files)
    option = untagged if tag < 5 else None
    assert_upright(read_frame(*files, untagged=option))
    np.testing.assert_array_equal(read_mask(files[2], files[0], option), OBJECT)


def test_a_square_cannot_settle_a_quarter_turn(tmp_path):
    with pytest.raises(InputError, match="--untagged"):
        read_frame(
            write(tmp_path / "p.jpg", RGB[:, :48], 6), save(tmp_path / "d.png", DEPTH[:, :48])
        )


def test_smaller_and_square_depth_keep_their_size(tmp_path):
    for depth in (DEPTH[::2, ::2], DEPTH[:, :48]):
        frame = read_frame(save(tmp_path / "p.png", RGB), save(tmp_path / "d.png", depth))
        np.testing.assert_array_equal(frame.depth, depth)


def test_all_the_bad_files_of_a_scene_are_named(tmp_path):
    photo, mask = save(tmp_path / "p.jpg", RGB), tmp_path / "m.png"
    mask.write_bytes(b"")
    with pytest.raises(InputError, match=r"(?s)d\.png is 48x64.*turned by 90.*m\.png is empty"):
        read_frame(photo, save(tmp_path / "d.png", DEPTH.T), mask)
    photo.write_bytes(photo.read_bytes()[:-300])
    with pytest.raises(InputError, match=r"p\.jpg is truncated"):
        read_photo(photo)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [10_200, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    data = bytearray(save(path := tmp_path / "p.png", MASK).read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"p\.png is larger than the limit of 102 megapixels"):
        read_photo(path)


def test_copies_are_found_and_another_view_is_not(tmp_path):
    left, right, _ = skimage.data.stereo_motorcycle()
    small = read_photo(
        save(tmp_path / "c.jpg", Image.fromarray(left).resize((250, 160)), quality=40)
    )
    others = np.array(
        [
            signature(photo)
            for photo in (right, small, skimage.data.astronaut(), left[::5, ::-5].copy())
        ]
    )
    assert find_copies(signature(left)[None], others).tolist() == [[0, 1], [0, 3]]


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.jpg"])
@pytest.mark.parametrize("exif", [b"garbage, garbage", b"II*\0"])
def test_malformed_exif_counts_as_none(tmp_path, name, exif):
    rgb, _, mask = scene(0)
    clean = save(tmp_path / f"clean-{name}", rgb)
    photo = save(tmp_path / name, rgb, exif=b"Exif\0\0" + exif)
    np.testing.assert_array_equal(read_photo(photo), read_photo(clean))
    np.testing.assert_array_equal(read_mask(save(tmp_path / "m.png", mask), photo), mask > 0)
