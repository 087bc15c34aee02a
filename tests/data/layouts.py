"""One small dataset, written in each of the layouts that circulate."""

from tests.support import write_set

TRAIN = ["10_01-00-02", "1_02-00-07", "2_03-00-31"]
TEST = ["3_01-00-59", "4_01-02-01"]
USUAL = ("RGB/{}.jpg", "depth/{}.png", "GT/{}.png")


def both(train, test, names=USUAL, test_names=None):
    write_set(train, TRAIN, names)
    write_set(test, TEST, test_names or names, seed=100)


def listed(root, names, extension, line="{0}"):
    both(root, root, names)
    for part, stems in (("train", TRAIN), ("test", TEST)):
        (root / f"{part}.{extension}").write_text(
            "".join(line.format(stem) + "\n" for stem in stems)
        )


def prefixed(part):
    return (f"{part}_images/{{}}.jpg", f"{part}_depth/{{}}.png", f"{part}_masks/{{}}.png")


def with_contours(root):
    both(root / "NLPR/trainset", root / "NLPR/testset")
    write_set(root / "NLPR/trainset", TRAIN, (None, None, "contour/{}.png"))


LAYOUTS = {
    "A": lambda root: both(root / "RGBD_for_train", root / "RGBD_for_test/NLPR"),
    "A2": lambda root: both(root / "TrainDataset", root / "TestDataset/NLPR"),
    "B": lambda root: both(root, root, prefixed("train"), prefixed("test")),
    "C": with_contours,
    "D": lambda root: listed(root / "NLPR", ("Image/{}.jpg", "Depth/{}.bmp", "Mask/{}.png"), "lst"),
    "D2": lambda root: both(root / "Train", root / "Test"),
    "E": lambda root: both(root / "train", root / "test", ("{}.jpg", "{}_depth.png", "{}_gt.png")),
    "F": lambda root: listed(
        root,
        ("one/{}.jpg", "two/{}_d.png", "three/{}_x.png"),
        "lst",
        "one/{0}.jpg two/{0}_d.png three/{0}_x.png",
    ),
    "G": lambda root: listed(root, ("rgb/{}.jpg", "depth/{}.jpg", "gt/{}.jpg"), "txt"),
    "H": lambda root: listed(root / "images", ("{}.jpg", "{}.bmp", "{}.png"), "txt"),
}
