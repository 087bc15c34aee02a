import struct
import zlib

import cv2
import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from rgbd_jax import InputError
from rgbd_jax.images import read_frame, read_mask, read_photo
from rgbd_jax.images.copies import find_copies, signature
from tests.support import save, scene

RGB, DEPTH, MASK = scene(0)
OBJECT = MASK > 0


def deep(maximum):
    return np.rint(RGB * (maximum / 255)).astype(np.uint16)


def notes(length):
    info = PngImagePlugin.PngInfo()
    info.add_text("history", "x" * length, zip=True)
    return info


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
    "12-bit.tif": lambda path: tifffile.imwrite(path, deep(4095), bitspersample=12),
    "16-bit cmyk.tif": lambda path: tifffile.imwrite(
        path, np.dstack([65535 - deep(65535), 0 * DEPTH]), photometric="separated"
    ),
    "10-bit.ppm": lambda path: path.write_bytes(
        b"P6\n# a comment 7\n64 48\n1023\n" + deep(1023).astype(">u2").tobytes()
    ),
    "text.ppm": lambda path: path.write_text(
        "P3 64 48 1023 " + " ".join(map(str, deep(1023).flat)) + "\n"
    ),
    "infrared.tif": lambda path: tifffile.imwrite(
        path, np.dstack([deep(65535), DEPTH]), photometric="rgb", extrasamples=["unspecified"]
    ),
    "premultiplied.tif": lambda path: tifffile.imwrite(
        path,
        np.dstack([deep(13107), 0 * DEPTH + 13107]),
        photometric="rgb",
        extrasamples=["assocalpha"],
    ),
    "notes.png": lambda path: save(path, RGB, pnginfo=notes(3_000_000)),
    "faded.png": lambda path: save(path, np.dstack([RGB, np.full_like(MASK, 100)])),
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


GREY = RGB[..., 0]


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_zero_is_white_where_the_header_says_so(tmp_path, scale):
    tifffile.imwrite(path := tmp_path / "p.tif", (255 - GREY) * scale, photometric="miniswhite")
    for source in (path, Image.open(path)):
        np.testing.assert_array_equal(read_photo(source), np.dstack([GREY] * 3))


@pytest.mark.parametrize("header", [b"P5 3 1 15 \0\5\17", b"P2 3 1 15 0 5 15\n"])
def test_a_low_maximum_is_white(tmp_path, header):
    (tmp_path / "p.pgm").write_bytes(header)
    assert read_photo(tmp_path / "p.pgm")[0, :, 0].tolist() == [0, 85, 255]


def test_a_deep_tiff_in_another_colour_space_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "p.tif", deep(65535), photometric="cielab")
    with pytest.raises(InputError, match=r"p\.tif is a 16-bit TIFF in CIELAB"):
        read_photo(tmp_path / "p.tif")


@pytest.mark.parametrize("mode", ["P", "1", "L", "LA", "RGBA", "CMYK", "I;16"])
@pytest.mark.parametrize("tag", [1, 3, 6])
@pytest.mark.parametrize("name", ["p.png", "p.tif"])
def test_a_pillow_image_is_read_as_its_file(tmp_path, name, mode, tag):
    image = Image.fromarray(GREY * np.uint16(257) if mode == "I;16" else RGB).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = tag
    path = save(tmp_path / ("p.jpg" if mode == "CMYK" else name), image, exif=exif)
    photo = read_photo(Image.open(path))
    np.testing.assert_array_equal(photo, read_photo(path))
    assert photo.shape == ((64, 48, 3) if tag == 6 else (48, 64, 3)) and photo.std() > 5


def test_what_transparency_hides_is_never_read(tmp_path):
    keyed = np.where(OBJECT[..., None], RGB, np.uint8([1, 2, 3]))
    sources = [
        save(tmp_path / "a.png", np.dstack([RGB, MASK])),
        save(tmp_path / "b.webp", np.dstack([RGB, MASK]), lossless=True, exact=True),
        save(tmp_path / "c.png", keyed, transparency=(1, 2, 3)),
        np.dstack([deep(65535), MASK * np.uint16(257)]),
    ]
    for frame in map(read_frame, sources):
        np.testing.assert_array_equal(frame.rgb, np.where(OBJECT[..., None], RGB, 128))
        np.testing.assert_array_equal(frame.alpha, MASK)
    with pytest.raises(InputError, match="wholly transparent"):
        read_photo(np.dstack([RGB, 0 * MASK]))


def test_only_a_profile_for_rgb_is_kept(tmp_path):
    srgb, lab = (
        ImageCms.ImageCmsProfile(ImageCms.createProfile(n)).tobytes() for n in ("sRGB", "LAB")
    )
    for name in ("p.jpg", "p.png", "p.tif", "p.webp"):
        assert read_frame(save(tmp_path / name, RGB, icc_profile=srgb)).profile == srgb
        assert read_frame(save(tmp_path / name, RGB, icc_profile=lab)).profile is None


@pytest.mark.parametrize("name", ["p.png", "p.tif", "p.webp", "p.gif"])
def test_further_frames_are_mentioned_once(tmp_path, name, cli):
    save(tmp_path / "set" / name, RGB, save_all=True, append_images=[Image.fromarray(255 - RGB)])
    save(tmp_path / "set/single.png", RGB[::-1])
    said = cli("audit", tmp_path / "set", "--out", tmp_path / "out").err
    assert said.count("Only the first is used") == said.count(f"{name} has several frames") == 1
    assert np.abs(read_photo(tmp_path / "set" / name) - RGB.astype(int)).mean() < 12


@pytest.mark.parametrize(("rows", "times"), [(36, 1), (47, 0)])
def test_another_aspect_ratio_is_mentioned_once(tmp_path, cli, rows, times):
    for stem in "ab":
        save(tmp_path / f"set/RGB/{stem}.png", RGB)
        save(tmp_path / f"set/depth/{stem}.png", DEPTH[:rows])
    said = cli("audit", tmp_path / "set", "--out", tmp_path / "out").err
    assert said.count(f"is 64x{rows} and its photo 64x48") == times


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
        with pytest.raises(InputError, match=r"d\.png has no EXIF.*untagged=.stored"):
            read_frame(*files)
    option = untagged if tag < 5 else None
    assert_upright(read_frame(*files, untagged=option))
    np.testing.assert_array_equal(read_mask(files[2], files[0], option), OBJECT)


def test_a_square_cannot_settle_a_quarter_turn(tmp_path):
    with pytest.raises(InputError, match='untagged="upright"'):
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
