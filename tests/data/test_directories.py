"""Loading a directory as a data set."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import texcore as tc
from texcore.data import format_split_summary
from texcore.data.loading import load_dataset_or_images, load_images


def test_hidden_files_system_files_and_link_cycles_are_ignored(image_directory, make_images):
    expected = tc.load_dataset(image_directory)
    make_images([".ipynb_checkpoints/1.png", "a/.ipynb_checkpoints/1.png", "__MACOSX/a/1.png", "a/._1.png"])
    for name in ("a/Thumbs.db", "a/notes.txt", ".DS_Store", "README"):
        (image_directory / name).write_text("text")
    (image_directory / "empty").mkdir()
    (image_directory / "a" / "loop").symlink_to(image_directory)
    assert tc.load_dataset(image_directory).describe() == expected.describe()
    assert expected.classes == ["a", "b", "c"]


def test_ids_are_sorted_and_normalized(make_images):
    dataset = tc.load_dataset(make_images(["b/2.png", "b/10.PNG", "e\u0301/1.png", "B c/1.JPG", "007/1.png"]))
    assert dataset.ids.tolist() == ["007/1.png", "B c/1.JPG", "b/10.PNG", "b/2.png", "é/1.png"]
    assert dataset.labels.tolist() == ["007", "B c", "b", "b", "é"]


def test_image_without_suffix_is_included(image_directory):
    (image_directory / "a/0.png").rename(image_directory / "a/download")
    assert "a/download" in tc.load_dataset(image_directory).ids


def test_enclosing_directories_are_stripped(make_images):
    root = make_images(["unzipped/set/a/1.png", "unzipped/set/b/1.png"])
    assert tc.load_dataset(root).ids.tolist() == ["a/1.png", "b/1.png"]


@pytest.mark.parametrize(
    ("partitions", "test_directory"),
    [(["Train", "valid", "TEST"], "TEST"), (["train", "val"], "val"), (["train", "test"], "test")],
)
def test_split_directories_define_the_split(make_images, partitions, test_directory):
    dataset = tc.load_dataset(make_images(f"{partition}/{label}/1.png" for partition in partitions for label in "ab"))
    ((train, test),) = dataset.splits
    assert dataset.classes == ["a", "b"]
    assert dataset.ids[test].tolist() == [f"{test_directory}/a/1.png", f"{test_directory}/b/1.png"]
    assert sorted([*train, *test]) == list(range(len(dataset)))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.png", "b/1.png", "stray.png"], "no class directory.*stray.png"),
        (["train/a/1.png", "test/1.png"], "no class directory.*1.png"),
        (["train/a/1.png", "test/a/1.png", "extra/a/1.png"], "also images in extra"),
    ],
)
def test_ambiguous_layout_error_names_cause(make_images, names, message):
    with pytest.raises(tc.TexcoreError, match=message):
        tc.load_dataset(make_images(names))


def test_unknown_name_and_empty_directory_are_rejected(tmp_path):
    with pytest.raises(tc.TexcoreError, match="Did you mean 'kth-tips2-b'"):
        tc.load_dataset("kth-tips2b")
    with pytest.raises(tc.TexcoreError, match="contains no images"):
        tc.load_dataset(tmp_path)


@pytest.mark.parametrize("name", ["my_images", "scans/v1.2", "labels.txt", "labels.csv"])
def test_error_for_missing_relative_path_has_absolute_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tc.TexcoreError) as error:
        tc.load_dataset(name)
    assert str(tmp_path / name) in str(error.value)


def test_directory_name_is_distinguished_from_benchmark(make_images):
    assert tc.load_dataset(make_images(["a/1.png"], "FMD")).name == "FMD (folder)"


def list_names(*directories, count=1):
    return [f"{directory}/{number}.png" for directory in directories for number in range(count)]


@pytest.mark.parametrize(
    ("training_template", "test_template"),
    [
        ("training_set/{}", "test_set/{}"),
        ("train/{}", "dev/{}"),
        ("train/{}", "eval/{}"),
        ("val/{}", "test/{}"),
        ("TrainData/{}", "Hold-Out/{}"),
        ("train2017/{}", "val2017/{}"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("{}/train", "{}/test"),
        ("train/{}", "test/daylight/{}"),
        ("train/{}/images", "test/{}/images"),
    ],
)
def test_partition_directories_are_not_classes(make_images, training_template, test_template):
    labels = ["brick", "grass", "gravel"]
    training_ids, test_ids = (list_names(*map(name.format, labels)) for name in (training_template, test_template))
    dataset = tc.load_dataset(make_images(training_ids + test_ids))
    ((train, test),) = dataset.splits
    assert (dataset.ids[train].tolist(), dataset.ids[test].tolist()) == (training_ids, test_ids)
    assert dataset.labels[train].tolist() == dataset.labels[test].tolist() == labels


@pytest.mark.parametrize(("nested", "flat"), [("test", "train"), ("train", "test")])
def test_classes_are_found_below_condition_directories(make_images, nested, flat):
    parents = [flat, f"{nested}/daylight", f"{nested}/lamp"]
    dataset = tc.load_dataset(make_images(f"{parent}/{label}/1.png" for parent in parents for label in ("ash", "oak")))
    assert dataset.labels.tolist() == ["ash", "oak"] * 3


def test_classes_may_be_named_like_partitions(make_images):
    labels = ["bullet_train", "car", "test_tube", "train"]
    assert tc.load_dataset(make_images(list_names(*labels))).classes == labels


@pytest.mark.parametrize(
    ("directories", "message"),
    [
        (["day/ash", "day/oak", "night/ash", "night/oak"], "two ways.*day, night.*ash, oak.*label table.*--group-by"),
        (["fold1/0", "fold1/1", "fold2/0", "fold2/1"], "two ways.*fold1, fold2.*0, 1"),
        (["ash/s1", "ash/s2", "oak"], r"two ways.*\(ash\).*\(oak\).*--group-by 1.*--group-by none"),
        (["Brick", "brick", "grass"], "'Brick' and 'brick'"),
        (["train/brick", "test/brick "], "'brick' and 'brick '"),
        (["training_set/a", "test_set/a", "unsure/a"], "two ways.*also images in unsure"),
        (["a/train", "a/test", "a/masks", "b/train"], "two ways.*also images in a/masks"),
        (["train/p1/a", "train/p2/a", "test/p3/a", "test/p4/a"], "no class in common.*p1, p2.*p3, p4.*label table"),
    ],
)
def test_layout_with_two_readings_is_refused_but_can_be_extracted(make_images, directories, message):
    root = make_images(names := list_names(*directories))
    with pytest.raises(tc.TexcoreError, match=message):
        tc.load_dataset(root)
    assert load_dataset_or_images(root).ids.tolist() == load_images(root).ids.tolist() == sorted(names)


@pytest.mark.parametrize(
    ("group_by", "group_count"),
    [(None, 4), (1, 4), ("2", 8), ("none", 16), (r"sample_(\w)", 2), (r"^(\w+)/.*/(\w+)/", 4)],
)
def test_group_by_overrides_specimen_directories(make_images, group_by, group_count):
    directories = map("/".join, product(["ash", "oak"], ["sample_a", "sample_b"], ["front", "back"]))
    dataset = tc.load_dataset(make_images(list_names(*directories, count=2)), group_by=group_by)
    assert len(set(dataset.groups)) == group_count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_by": 1}, "at most 0 level"),
        ({"group_by": "specimen"}, "captures the specimen"),
        ({"group_by": "(a"}, "valid regular expression"),
        ({"group_by": "([ab])/"}, "captures none in c/0.png"),
        ({"label_column": "material"}, "only to a label table"),
        ({"seed": -1}, "seed must be an integer"),
        ({"groupby": 1}, "Did you mean 'group_by'"),
    ],
)
def test_invalid_option_is_rejected(image_directory, options, message):
    with pytest.raises(tc.TexcoreError, match=message):
        tc.load_dataset({"source": image_directory, **options})


def test_class_without_images_is_named(image_directory):
    (image_directory / "linked").symlink_to(image_directory / "unmounted")
    for name in ("scans/1.dcm", "scans/2.pdf", "a/4.pdf", "a/notes.txt", "paper.pdf"):
        (image_directory / name).parent.mkdir(exist_ok=True)
        (image_directory / name).write_bytes(b"%PDF")
    reasons = tc.audit(image_directory).unreadable.set_index("id")["reason"]
    assert reasons.index.tolist() == ["a/4.pdf", "linked", "scans/"]
    assert "unmounted, which does not exist" in reasons["linked"]
    assert "only .dcm, .pdf files" in reasons["scans/"]
    summary = format_split_summary(tc.load_dataset(image_directory))
    assert all(id_ in summary for id_ in reasons.index)


def test_images_load_from_paths_pil_images_and_results(image_directory):
    dataset = tc.load_dataset(image_directory)
    images = load_images([dataset.image(1), dataset.paths[0], dataset.image(1)])
    assert images.ids.tolist() == ["0", dataset.paths[0].as_posix(), "2"]
    assert [images.image(row) for row in range(3)] == [dataset.image(row) for row in (1, 0, 1)]
    assert load_images(SimpleNamespace(dataset=dataset)) is dataset


def test_pil_images_of_16_bits_share_an_intensity_range():
    ramp = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    images = load_images([Image.fromarray(ramp), Image.fromarray(ramp // 2)])
    assert [np.max(images.image(row)) for row in range(2)] == pytest.approx([255, 127], abs=1)
