"""Benchmark layouts and splits. Loading decodes no image, so empty files replace unavailable ones."""

import shutil
from collections import Counter

import numpy as np
import pytest

import texcore as tc
from texcore.errors import NotDownloadedError
from texcore.files import get_data_directory


def create_empty_files(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_real_fmd_has_100_distinct_stratified_splits(real_data, monkeypatch):
    monkeypatch.setenv("TEXCORE_DATA", str(real_data))
    fmd = tc.load_dataset("FMD")
    assert (fmd.name, len(fmd), len(fmd.splits)) == ("fmd", 1000, 100)
    assert all(set(Counter(fmd.labels[test]).values()) == {10} for _, test in fmd.splits)
    assert len({tuple(test) for _, test in fmd.splits}) == 100


def test_missing_or_incomplete_benchmark_is_not_available():
    with pytest.raises(NotDownloadedError, match=r"^fmd is not downloaded; run `texcore data fetch fmd`$"):
        tc.load_dataset("fmd")
    root = get_data_directory() / "fmd"
    create_empty_files(
        root, [f"{kind}/c{c}/{n}.jpg" for kind in ("image", "mask") for c in range(10) for n in range(100)]
    )
    create_empty_files(root, ["image/c0/Thumbs.db", "image/c0/show.m"])
    assert len(tc.load_dataset("fmd")) == 1000
    (root / "image/c3/7.jpg").unlink()
    with pytest.raises(tc.NotAvailableError, match="c3 has 99"):
        tc.load_dataset("fmd")
    shutil.rmtree(root / "image/c3")
    with pytest.raises(tc.NotAvailableError, match="9 of 10"):
        tc.load_dataset("fmd")


def test_kth_tests_on_one_sample_at_a_time():
    materials = ["aluminium_foil", *(f"m{n}" for n in range(10))]
    names = [f"{m}/sample_{s}/{n}.png" for m in materials for s in "abcd" for n in range(108)]
    create_empty_files(get_data_directory() / "kth-tips2-b/KTH-TIPS2-b", [*names, "README.txt"])
    kth = tc.load_dataset("kth-tips2-b")
    for sample, (train, test) in zip("abcd", kth.splits, strict=True):
        assert (len(train), len(test)) == (3564, 1188)
        assert all(f"/sample_{sample}/" in id_ for id_ in kth.ids[test])
    assert len(set(kth.groups)) == 44


def test_dtd_trains_on_train_and_val():
    root = get_data_directory() / "dtd/dtd"
    names = np.array([f"c{c}/{n}.jpg" for c in range(47) for n in range(120)])
    create_empty_files(root / "images", [*names, "c0/.directory"])
    (root / "labels").mkdir()
    partitions = {n: np.random.RandomState(n).permutation(names).reshape(3, -1) for n in range(1, 11)}
    for number, lists in partitions.items():
        for partition, expected in zip(("train", "val", "test"), lists, strict=True):
            (root / f"labels/{partition}{number}.txt").write_text(
                "\r\n".join(expected) + "\r\n\r\n", encoding="utf-8-sig"
            )
    dtd = tc.load_dataset("dtd")
    for lists, (train, test) in zip(partitions.values(), dtd.splits, strict=True):
        assert (set(dtd.ids[train]), set(dtd.ids[test])) == (set(lists[:2].ravel()), set(lists[2]))
    shutil.copy(root / "labels/train4.txt", root / "labels/test4.txt")
    with pytest.raises(tc.NotAvailableError, match=r"4\.txt do not name each image once"):
        tc.load_dataset("dtd")


@pytest.mark.parametrize(("suite", "problems", "test_count"), [(10, 1, 3840), (12, 2, 4320)])
def test_outex_splits_match_official_lists(real_data, suite, problems, test_count):
    source, root = (base / f"outex/Outex_TC_000{suite}" for base in (real_data, get_data_directory()))
    for file in source.rglob("*.txt"):
        create_empty_files(root, [file.relative_to(source)])
        shutil.copyfile(file, root / file.relative_to(source))
    with pytest.raises(tc.NotAvailableError, match="images are missing"):
        tc.load_dataset(f"outex{suite}")
    create_empty_files(root, np.loadtxt(root / "images.txt", str, skiprows=1, usecols=0))
    outex = tc.load_dataset(f"outex{suite}")
    assert [(len(train), len(test)) for train, test in outex.splits] == [(480, test_count)] * problems
    for problem, (_, test) in enumerate(outex.splits):
        files, numbers = np.loadtxt(root / f"00{problem}/test.txt", str, skiprows=1).T
        classes = np.loadtxt(root / f"00{problem}/classes.txt", str, skiprows=1, usecols=0)
        expected = dict(zip(files, classes[numbers.astype(int)], strict=True))
        assert dict(zip(outex.ids[test], outex.labels[test], strict=True)) == expected


@pytest.mark.parametrize(
    ("suite", "classes", "train", "test"), [(11, 24, 480, 480), (13, 68, 680, 680), (14, 68, 680, 1360)]
)
def test_outex_list_lengths_are_validated(suite, classes, train, test):
    root = get_data_directory() / f"outex/Outex/Outex_TC_000{suite}"
    lines = [f"{n:06}.bmp {n % classes}" for n in range(train + test)]
    create_empty_files(root, ["000/classes.txt", *(f"images/{line.split()[0]}" for line in lines)])
    lists = {"classes": [f"t{c} {c} 1" for c in range(classes)], "train": lines[:train], "test": lines[train:]}
    for name, rows in lists.items():
        (root / f"000/{name}.txt").write_text("\n".join([str(len(rows)), *rows]))
    outex = tc.load_dataset(f"outex{suite}")
    assert (len(outex.classes), *map(len, outex.splits[0])) == (classes, train, test)
    (root / "000/test.txt").write_text("\n".join([str(test), *lines[train:-1]]))
    with pytest.raises(tc.NotAvailableError, match=r"000/test\.txt"):
        tc.load_dataset(f"outex{suite}")


def test_batik_counts_are_validated(tmp_path):
    root = tmp_path / "data/batik"
    for number in range(2599):
        (root / f"c{number % 38}").mkdir(parents=True, exist_ok=True)
        (root / f"c{number % 38}/{number}.jpg").touch()
    (root / "banner.png").touch()
    assert (len(dataset := tc.load_dataset("batik")), len(dataset.splits[0][1])) == (2599, 390)
    for path in root.glob("c0/*"):
        path.unlink()
    with pytest.raises(tc.NotAvailableError, match="2530 images in 37 classes"):
        tc.load_dataset("batik")
