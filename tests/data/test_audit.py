"""The audit's tables, and the use of duplicate groups in splits."""

import shutil

import pandas as pd
from PIL import ImageOps

import texcore as tc
from tests.support.commands import invoke_command


def test_audit_reports_duplicates_across_classes_and_splits(make_images, tmp_path):
    root = make_images(
        f"{partition}/{label}/{n}.png" for partition in ("train", "val", "test") for label in "ab" for n in range(3)
    )
    shutil.copy(root / "train/a/0.png", root / "train/b/=same.png")
    ImageOps.mirror(tc.read_image(root / "train/a/1.png")).save(root / "val/a/mirror.png")
    (root / "test/b/broken.jpg").write_bytes(b"no")
    assert "across classes: 1; across splits: 1" in invoke_command("data", "audit", root, "-o", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/duplicates.csv").drop(columns="label").to_numpy().tolist() == [
        ["train/a/0.png", 1, True, True, False],
        ["train/b/=same.png", 1, True, True, False],
        ["train/a/1.png", 2, False, False, True],
        ["val/a/mirror.png", 2, False, False, True],
    ]
    assert pd.read_csv(tmp_path / "out/unreadable.csv")["id"].tolist() == ["test/b/broken.jpg"]
    assert pd.read_csv(tmp_path / "out/classes.csv").to_numpy().tolist() == [["a", 10, 9], ["b", 10, 10]]


def test_directory_splits_keep_near_duplicates_together(image_directory):
    for path in sorted(image_directory.glob("*/*.png")):
        ImageOps.flip(tc.read_image(path)).resize((80, 64)).save(path.with_suffix(".jpg"))
    dataset = tc.load_dataset(image_directory)
    for train, test in dataset.splits:
        assert not {id_[:3] for id_ in dataset.ids[train]} & {id_[:3] for id_ in dataset.ids[test]}
