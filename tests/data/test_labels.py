"""Label tables."""

import unicodedata

import pytest

import texcore as tc
from texcore.data.loading import load_dataset_or_images, load_images

FILES = [f"images/{number}.png" for number in range(8)]


@pytest.fixture
def write_table(make_images):
    """Return a function that writes lines as a table beside the images ``FILES``."""
    root = make_images(FILES, "study")

    def write_lines(*lines, name="labels.csv"):
        (root / name).write_text("\n".join(lines), encoding="utf-8")
        return root / name

    return write_lines


def test_labels_stay_text_and_rows_are_sorted_by_id(write_table, tmp_path):
    path = write_table(
        "FILE;Label;Group",
        "images\\3.png;NA;g1",
        "./images/2.png; 007 ;G1",
        f"{tmp_path}/study/images/1.png;7;",
        "../study/images/4.png;None;",
    )
    dataset = tc.load_dataset(path)
    assert dataset.ids.tolist() == ["../study/images/4.png", *FILES[1:4]]
    assert dataset.labels.tolist() == ["None", "7", "007", "NA"]
    assert [file.resolve().name for file in dataset.paths] == ["4.png", "1.png", "2.png", "3.png"]
    assert (len(set(dataset.groups)), dataset.groups[2]) == (3, dataset.groups[3])
    tc.stimulus_set(dataset, "noise", size=32).save(tmp_path / "stimuli")
    assert tc.load_dataset(tmp_path / "stimuli").ids.tolist() == dataset.ids.tolist()


def test_options_and_mappings_name_other_columns(write_table):
    rows = [f"{file}\t{'ab'[n % 2]}\tp{n // 2}\t{'Test' if n > 5 else 'train'}" for n, file in enumerate(FILES)]
    path = write_table("path\tmaterial\tplate\tuse", *rows, name="plates.tsv")
    options = {"file_column": "path", "label_column": "Material", "group_column": "plate", "split_column": "use"}
    grid = tc.Grid([{"source": str(path), **options}], ["lbp"])
    for dataset in (tc.load_dataset(path, **options), grid.loaded["plates"]):
        assert dataset.labels.tolist() == list("abababab")
        assert len(set(dataset.groups)) == 4
        assert [rows.tolist() for rows in dataset.splits[0]] == [[0, 1, 2, 3, 4, 5], [6, 7]]
    assert len(set(tc.load_dataset(path, file_column="path", label_column="use", group_by="material").groups)) == 2
    with pytest.raises(tc.TexcoreError, match=r"no column 'label'.*--label-column"):
        tc.load_dataset(path, file_column="path")


def test_all_faulty_rows_are_named_together(write_table):
    path = write_table(
        "file,label,split",
        *(f"images/{row},train" for row in ["0.png,a", "0.png,a", "1.png,a", "1.png,b", "2.png,", "gone.png,B"]),
        ",a,train",
        "images/3.png,a,later",
        "images,a,test",
    )
    with pytest.raises(tc.TexcoreError) as error:
        tc.load_dataset(path)
    for text in (
        "Missing files: images/gone.png (row 7), images (row 10)",
        "Repeated rows: images/0.png (rows 2, 3)",
        "Conflicting labels: images/1.png ('a' in row 4, 'b' in row 5)",
        "No label in row 6",
        "No file in row 8",
        "'B' and 'b'",
        "got 'later' (row 9)",
    ):
        assert text in str(error.value)


def test_table_without_rows_is_rejected(write_table):
    with pytest.raises(tc.TexcoreError, match="only a header"):
        tc.load_dataset(write_table("file,label"))


@pytest.mark.parametrize(("options", "group_count"), [({"group_column": "split"}, 4), ({"split_column": "none"}, 8)])
def test_split_column_of_folds_can_be_grouped_or_ignored(write_table, options, group_count):
    path = write_table("file,label,split", *(f"{file},{'ab'[n % 2]},{n // 2}" for n, file in enumerate(FILES)))
    assert len(set(tc.load_dataset(path, **options).groups)) == group_count


def test_files_are_found_in_either_unicode_form(write_table, make_images):
    make_images([unicodedata.normalize("NFD", "grès/é.png"), "grès fin/è.png"], "study")
    path = write_table("file,label", "grès/é.png,grès", unicodedata.normalize("NFD", "grès fin/è.png,grès"))
    dataset = tc.load_dataset(path)
    assert dataset.classes == ["grès"]
    assert all(file.is_file() for file in dataset.paths)
    assert load_images(path).ids.tolist() == ["grès fin/è.png", "grès/é.png"]


def test_groups_are_the_union_of_column_directories_and_copies(make_images):
    ids = [f"{label}/s{specimen}/{n}.png" for label in "ab" for specimen in range(4) for n in range(2)]
    root = make_images(ids)
    (root / "b/s0/0.png").write_bytes((root / "a/s1/1.png").read_bytes())
    rows = [f"{id_},{id_[0]},{'batch' if id_ in ('a/s0/0.png', 'a/s1/0.png') else ''}" for id_ in ids]
    (root / "labels.csv").write_text("\n".join(["file,label,group", *rows]))
    groups = tc.audit(root / "labels.csv").groups
    assert groups["group"].tolist() == [1, 1, 1, 1, 2, 2, 3, 3, 1, 1, 4, 4, 5, 5, 6, 6]
    assert len(set(tc.load_dataset(root / "labels.csv").groups)) == 6
    assert len(set(tc.load_dataset(root / "labels.csv", group_by="none").groups)) == 14


def test_table_with_ambiguous_directories_can_be_extracted(make_images):
    root = make_images(ids := ["a/s1/0.png", "a/s2/0.png", "b/0.png"])
    (root / "labels.csv").write_text("\n".join(["file,label", *(f"{id_},{id_[0]}" for id_ in ids)]))
    with pytest.raises(tc.TexcoreError, match="two ways"):
        tc.load_dataset(root / "labels.csv")
    for load in (load_images, load_dataset_or_images):
        assert load(root / "labels.csv").labels.tolist() == list("aab")
