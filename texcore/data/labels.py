"""Loading a label table as a data set: a row for each image, with its file, label, and optional group and split."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from texcore.data.dataset import Dataset
from texcore.data.directories import create_id
from texcore.data.groups import NONE, ClassPath, GroupBy, compute_specimen_keys, count_directories
from texcore.data.layouts import count_enclosing_directories, format_label_variants, normalize_name, parse_partition
from texcore.data.splits import Partition, create_protocol
from texcore.data.tables import get_column, read_table
from texcore.errors import TexcoreError, format_truncated_list

_MAX_LISTED_COUNT = 10
#: These also identify the header, so that a table with other column names gets an error that names the option.
_COMMON_NAMES = ("filename", "file_name", "filepath", "path", "image", "image_id", "class", "category")


@dataclass(frozen=True)
class Columns:
    """The columns that the user named. None selects the default name, and "none" ignores an optional column."""

    file: str | None = None
    label: str | None = None
    group: str | None = None
    split: str | None = None

    @property
    def is_default(self) -> bool:
        return not any(astuple(self))


def load_label_table(path: Path, name: str, columns: Columns, group_by: GroupBy | None = None) -> Dataset:
    """Load the table at the absolute ``path``. The rows are sorted by id, and all faulty rows are reported together."""
    table = read_table(path, required=[columns.file or "file", columns.label or "label", *_COMMON_NAMES])
    files, labels = _get_cells(table, "file", columns.file), _get_cells(table, "label", columns.label)
    if table.empty:
        raise TexcoreError(f"{path} must have a row for each image; got only a header.")
    groups, splits = (
        _get_optional_cells(table, "group", columns.group),
        _get_optional_cells(table, "split", columns.split),
    )
    if not columns.split and columns.group and columns.group.casefold() == "split":
        splits = []
    group_columns = [groups] if groups else []
    if isinstance(group_by, str) and group_by.casefold() in set(map(str.casefold, table.columns)) - {NONE}:
        group_columns.append(_get_cells(table, "group", group_by))
        group_by = NONE

    ids = create_ids(files, path.parent)
    paths = resolve_paths(ids, path.parent)
    partitions = {cell: parse_partition(cell) for cell in set(splits)}
    row_numbers = table.index.tolist()
    problems = [
        _format_empty_cells("file", files, row_numbers),
        _format_missing_files(files, paths, row_numbers, path.parent),
        *_format_repeated_files(ids, labels, row_numbers),
        _format_empty_cells("label", labels, row_numbers),
        format_label_variants(labels),
        _format_unknown_splits(splits, partitions, row_numbers),
    ]
    if any(problems):
        raise TexcoreError("\n  ".join([f"{path} cannot be used:", *filter(None, problems)]))

    specimens = compute_specimen_keys(ids, _find_class_paths(ids, labels, group_by), group_by, path)
    group_keys = [_normalize_groups(cells) for cells in group_columns] + ([] if specimens is None else [specimens])
    order = sorted(range(len(ids)), key=ids.__getitem__)
    return Dataset(
        name,
        np.array(ids)[order],
        np.array(labels)[order],
        tuple(filter(None, (paths[row] for row in order))),
        create_protocol(
            {id_: partition for id_, cell in zip(ids, splits, strict=False) if (partition := partitions[cell])}
        ),
        group_keys=tuple(keys[order] for keys in group_keys),
        near_copies=True,
    )


def _get_cells(table: pd.DataFrame, role: str, name: str | None) -> list[str]:
    """Return the cells, in Unicode NFC, of the column ``name`` or else of the column ``role``."""
    try:
        cells = get_column(table, name or role).tolist()
    except TexcoreError as error:
        raise TexcoreError(f"{error} Name the column with {role}_column (--{role}-column).") from error
    return [cell if cell.isascii() else unicodedata.normalize("NFC", cell) for cell in cells]


def _get_optional_cells(table: pd.DataFrame, role: str, name: str | None) -> list[str]:
    """Return an empty list if the column is ignored, entirely empty, or absent and not named."""
    is_absent = name.casefold() == NONE if name else role not in map(str.casefold, table.columns)
    cells = [] if is_absent else _get_cells(table, role, name)
    return cells if any(cells) else []


def create_ids(files: Sequence[str], root: Path) -> list[str]:
    """Return each path normalized, with forward slashes, and relative to ``root`` if it lies below it."""
    prefix = f"{create_id(root.as_posix())}/"
    return [file and posixpath.normpath(file.replace("\\", "/")).removeprefix(prefix) for file in files]


def resolve_paths(ids: Sequence[str], root: Path) -> list[Path | None]:
    """Return each id's file, or None. Each directory is listed once, which is quicker than a query for each file."""

    @cache
    def list_directory(directory_id: str) -> tuple[Path, dict[str, os.DirEntry[str]]]:
        directory = root / directory_id
        if not directory.is_dir() and (name := posixpath.basename(directory_id)):
            parent, entries = list_directory(posixpath.dirname(directory_id))
            directory = parent / (entries[name].name if name in entries else name)  # its name may not be in NFC
        try:
            return directory, {create_id(entry.name): entry for entry in os.scandir(directory)}
        except (OSError, ValueError):
            return directory, {}

    def resolve_path(id_: str) -> Path | None:
        directory_id, separator, name = id_.rpartition("/")
        directory, entries = list_directory(directory_id or separator)
        if (entry := entries.get(name)) and not entry.is_symlink():
            return directory / entry.name if entry.is_file() else None
        path = directory / (entry.name if entry else name)  # a link, or another letter case on Windows or macOS
        return path if path.is_file() else None

    return list(map(resolve_path, ids))


def _format_rows(entries: Sequence[object]) -> str:
    return format_truncated_list(entries, _MAX_LISTED_COUNT)


def _format_empty_cells(role: str, cells: Sequence[str], row_numbers: Sequence[int]) -> str:
    if all(cells):
        return ""
    empty_rows = [number for number, cell in zip(row_numbers, cells, strict=True) if not cell]
    if len(empty_rows) == 1:
        return f"No {role} in row {empty_rows[0]}. Complete or remove it."
    return f"No {role} in rows {_format_rows(empty_rows)}. Complete or remove them."


def _format_missing_files(
    files: Sequence[str], paths: Sequence[Path | None], row_numbers: Sequence[int], root: Path
) -> str:
    rows = zip(files, paths, row_numbers, strict=True)
    if not (entries := [f"{file} (row {number})" for file, path, number in rows if file and path is None]):
        return ""
    return f"Missing files: {_format_rows(entries)}. Paths are relative to {root}, and include the file's extension."


def _format_repeated_files(ids: Sequence[str], labels: Sequence[str], row_numbers: Sequence[int]) -> list[str]:
    """Return a sentence for the files that are repeated with one label, and one for those with several."""
    if len(set(ids)) == len(ids):
        return []
    rows_by_id = defaultdict[str, list[int]](list)
    for row, id_ in enumerate(ids):
        rows_by_id[id_].append(row)
    repeats, conflicts = [], []
    for id_, rows in rows_by_id.items():
        if not id_ or len(rows) == 1:
            continue
        if len({labels[row] for row in rows}) == 1:
            repeats.append(f"{id_} (rows {format_truncated_list([row_numbers[row] for row in rows])})")
        else:
            entries = [f"{labels[row]!r} in row {row_numbers[row]}" for row in rows]
            conflicts.append(f"{id_} ({format_truncated_list(entries)})")
    sentences = {"Repeated rows": repeats, "Conflicting labels": conflicts}
    return [
        f"{kind}: {_format_rows(entries)}. Keep one row for each file."
        for kind, entries in sentences.items()
        if entries
    ]


def _format_unknown_splits(
    splits: Sequence[str], partitions: dict[str, Partition | None], row_numbers: Sequence[int]
) -> str:
    unknown_cells = sorted(cell for cell, partition in partitions.items() if partition is None)
    if not unknown_cells:
        return ""
    first_rows = dict(zip(reversed(splits), reversed(row_numbers), strict=True))
    entries = [f"{cell!r} (row {first_rows[cell]})" for cell in unknown_cells]
    return (
        f"split must be train, val or test; got {_format_rows(entries)}. If the column holds folds, name it in "
        'group_column (--group-column). To ignore it, pass split_column="none" (--split-column none).'
    )


def _normalize_groups(cells: Sequence[str]) -> np.ndarray:
    """Spellings of one name are one group: merging two groups cannot leak, and splitting one can."""
    keys = {cell: normalize_name(cell) for cell in set(cells)}
    return np.array([keys[cell] for cell in cells])


def _find_class_paths(ids: Sequence[str], labels: Sequence[str], group_by: GroupBy | None) -> list[ClassPath]:
    """Return each image's label, and its directories below the one that is named after that label.

    Without class directories, the directories count if each holds one class and each class has several, or if
    ``group_by`` is given. They are then not qualified by the label.
    """
    pairs = list(zip([id_.rpartition("/")[0] for id_ in ids], labels, strict=True))
    directories = {pair: tuple(pair[0].split("/")) if pair[0] else () for pair in set(pairs)}
    class_paths: dict[tuple[str, str], ClassPath] = {}
    for (text, label), directory in directories.items():
        names = [normalize_name(name) for name in directory]
        if (key := normalize_name(label)) in names:
            below = directory[names.index(key) + 1 :]
            class_paths[text, label] = label, below[1:] if below and parse_partition(below[0]) else below
    if len(class_paths) < len(directories):
        count = count_enclosing_directories(directories.values())
        class_paths = {pair: ("", directory[count:]) for pair, directory in directories.items()}
        if group_by is None:
            leaves = {(text, label): (label, (text,)) for text, label in directories}
            has_one_class_each = len({text for text, _ in leaves}) == len(leaves)
            is_nested = has_one_class_each and min(count_directories(leaves.values(), 1).values()) > 1
            class_paths = {pair: leaves[pair] if is_nested else ("", ()) for pair in directories}
    return [class_paths[pair] for pair in pairs]
