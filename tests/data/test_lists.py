import pytest

from rgbd_jax import InputError
from rgbd_jax.data import open_splits
from rgbd_jax.data.benchmarks import BENCHMARKS
from rgbd_jax.data.discovery.names import fingerprint_names
from rgbd_jax.data.discovery.unlabelled import open_photos
from rgbd_jax.data.discovery.usual_splits import TEST_STEMS
from rgbd_jax.evaluation.sets import open_mask_sets
from tests.data.test_layouts import stems
from tests.support import write_set


def touch_set(root, names):
    for folder in ("RGB", "GT"):
        (root / folder).mkdir(parents=True)
        for name in names:
            (root / folder / f"{name}.png").touch()
    return root


@pytest.mark.parametrize(
    "name",
    ["{}.csv", "{}.TSV", "{}list.txt", "{}_list.txt", "{}Set.txt", "list{}.txt", "{}list01.txt"],
)
def test_lists_by_any_usual_name(tmp_path, name):
    (touch_set(tmp_path, "abc") / name.format("Train")).write_text("a\nb")
    (tmp_path / name.format("test")).write_text("c")
    assert stems(open_splits(tmp_path)) == {"train": ["a", "b"], "test": ["c"]}


@pytest.mark.parametrize(
    "text",
    [
        "name\n1\n2\n",
        "File name;Label\r\n1.png;3\r\n2.png;3\r\n;\r\n",
        'sep=,\nMy scenes,\n\n"label","image_path"\n"a, b","RGB/1.png"\n"c","RGB/2.png"',
        ",stem\n2,1\n3,2\n",
        "id\tfilename\n3\t1\n4\t2\n",
        "# Chosen in May\n1,cat\n2,dog\n",
        "cat|1\ndog|2\n",
    ],
)
def test_lists_as_spreadsheets_save_them(tmp_path, text):
    (touch_set(tmp_path, "1234") / "train.csv").write_bytes(text.encode())
    assert stems(open_splits(tmp_path)) == {"train": ["1", "2"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_gives_the_encoding(tmp_path, encoding):
    (touch_set(tmp_path, ["é", "b"]) / "train.txt").write_text("\ufeffé\r\n", encoding)
    assert stems(open_splits(tmp_path)) == {"train": ["é"]}


def test_a_scene_is_never_taken_for_a_header_or_cut_at_its_comma(tmp_path):
    (touch_set(tmp_path, ["image", "a, b", "a", "#1"]) / "train.txt").write_text("image\na, b\n#1")
    assert stems(open_splits(tmp_path)) == {"train": ["#1", "a, b", "image"]}


def test_a_missing_first_scene_is_not_taken_for_a_header(tmp_path):
    (touch_set(tmp_path, "ab") / "train.csv").write_text("gone\na")
    assert "'gone'" in open_splits(tmp_path)[0].problems[0]


@pytest.mark.parametrize(
    ("data", "cause"), [(b"1,3\n2,4", "several columns"), (b"caf\xe9", "not UTF-8")]
)
def test_a_list_that_cannot_be_understood_is_refused(tmp_path, data, cause):
    (touch_set(tmp_path, "1234") / "train.csv").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        open_splits(tmp_path)


def test_a_header_gives_the_roles_of_paths(tmp_path):
    write_set(tmp_path, "a", ("x/{}.jpg", "y/{}.png", "z/{}.png"))
    (tmp_path / "train.csv").write_text("n,mask_path,image,depth\n1,z/a.png,x/a.jpg,y/a.png")
    files = open_splits(tmp_path)[0].samples[0].files
    assert [name[-7:] for name in files] == ["x/a.jpg", "y/a.png", "z/a.png"]


def test_paths_between_spaces_keep_their_commas(tmp_path):
    write_set(tmp_path, ["a, b"])
    (tmp_path / "train.lst").write_text("RGB/a, b.jpg depth/a, b.png GT/a, b.png")
    assert stems(open_splits(tmp_path)) == {"train": ["a, b"]}


def test_trainval_is_the_training_split_but_for_what_val_names(tmp_path):
    (touch_set(tmp_path, "abc") / "trainval.txt").write_text("a\nb")
    (tmp_path / "test.txt").write_text("c")
    assert stems(open_splits(tmp_path)) == {"train": ["a", "b"], "test": ["c"]}
    (tmp_path / "val.txt").write_text("b")
    assert stems(open_splits(tmp_path)) == {"train": ["a"], "val": ["b"], "test": ["c"]}


@pytest.mark.parametrize("name", ["holdout.txt", "split.csv", "test.xlsx", "lists/train.json"])
def test_a_list_that_is_not_applied_is_named(tmp_path, name, caplog):
    (touch_set(tmp_path, "ab") / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("a")
    assert stems(open_splits(tmp_path)) == {None: ["a", "b"]}
    assert name in caplog.text


@pytest.mark.parametrize("key", TEST_STEMS)
def test_the_stored_test_stems_are_the_usual_ones(key):
    assert fingerprint_names(TEST_STEMS[key]) == BENCHMARKS[key].fingerprints["test"]


def test_a_whole_benchmark_is_divided_but_predicted_whole(tmp_path, caplog):
    names = [f"{n:06}_left" for n in range(1, 2004)]
    root = touch_set(tmp_path / "NJU2K", names)
    parts = stems(open_splits(root))
    assert (len(parts["train"]), len(parts["test"])) == (1503, 500)
    assert parts["test"][:2] == ["000008_left", "000013_left"]
    assert [len(masks.scenes) for masks in open_mask_sets(root)] == [500]
    assert [len(masks.scenes) for masks in open_mask_sets(root / "GT")] == [500]
    assert len(open_photos(root, None).samples) == 2003
    assert stems(open_splits(root.rename(tmp_path / "my_rig"))) == {None: names}
    assert "not divided" in caplog.text


@pytest.mark.parametrize("key", TEST_STEMS)
def test_the_usual_stems_are_divided_in_any_folder(shared, tmp_path, key):
    parts = {p: (shared / f"splits/{key}_{p}.txt").read_text().split() for p in ("train", "test")}
    found = stems(open_splits(touch_set(tmp_path / "data", parts["train"] + parts["test"])))
    assert found == {part: sorted(names) for part, names in parts.items()}


def test_a_column_that_names_another_split_is_refused(tmp_path):
    path = touch_set(tmp_path, "ab") / "train.csv"
    path.write_text("name,split\na,train\nb,train")
    assert stems(open_splits(tmp_path)) == {"train": ["a", "b"]}
    path.write_text("name,split\na,train\nb,validation")
    with pytest.raises(InputError, match="marks some rows as val under 'split'"):
        open_splits(tmp_path)
