"""Groups of dependent images: specimen directories, ``group_by``, and the union of several groupings."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from texcore.errors import TexcoreError, format_count, format_truncated_list

#: "none", a directory level below the class directory, a table column, or a regular expression on the id.
type GroupBy = int | str

#: An image's class, and the directories between its class directory and its file.
type ClassPath = tuple[str, tuple[str, ...]]

NONE = "none"
GROUP_BY_REMEDY = (
    'Pass group_by=1 (--group-by 1) to keep each subdirectory on one side of every split, or group_by="none" '
    "(--group-by none) if the images in a subdirectory are independent."
)


class LayoutError(TexcoreError):
    """The directories do not determine the images' classes, splits or specimens."""


def merge_groups(keys: np.ndarray, *other_keys: np.ndarray) -> np.ndarray:
    """Return (n,) keys of the connected components of rows that share a key in any one array.

    An empty string in ``other_keys`` joins no rows. A component's key is the smallest of its ``keys``.
    """
    if not other_keys:
        return keys
    from scipy.sparse import coo_array, csgraph

    names, nodes = np.unique(keys, return_inverse=True)
    edges = []
    for column in other_keys:
        rows = np.flatnonzero(column != "")
        _, first_indices, codes = np.unique(column[rows], return_index=True, return_inverse=True)
        edges.append(np.stack([nodes[rows], nodes[rows[first_indices[codes]]]]))
    starts, ends = np.concatenate(edges, axis=1)
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(names), len(names)))
    _, components = csgraph.connected_components(graph, directed=False)
    first_nodes = np.unique(components, return_index=True)[1]
    return np.asarray(names[first_nodes[components[nodes]]])


def find_specimen_level(class_paths: Collection[ClassPath], source: object) -> int | None:
    """Return the first level below the class directories at which each class has several directories, if any.

    Raises ``LayoutError`` if only some classes have several. ``source`` is the data set's path, for the message.
    """
    for level in range(1, max(len(directories) for _, directories in class_paths) + 1):
        counts = count_directories(class_paths, level)
        if max(counts.values()) < 2:
            continue
        if flat_classes := [label for label, count in counts.items() if count < 2]:
            nested_classes = [label for label, count in counts.items() if count >= 2]
            raise LayoutError(
                f"{source} can be read in two ways. Some classes have several subdirectories "
                f"({format_truncated_list(nested_classes)}) and others do not ({format_truncated_list(flat_classes)}), "
                "so a subdirectory may be one specimen (CLASS/SPECIMEN/image) or hold independent images. "
                + GROUP_BY_REMEDY.replace("1", str(level))
            )
        return level
    return None


def count_directories(class_paths: Collection[ClassPath], level: int) -> dict[str, int]:
    """Return the number of directories that each class has at ``level`` below its own."""
    prefixes = defaultdict[str, set[tuple[str, ...]]](set)
    for label, directories in class_paths:
        prefixes[label].update([directories[:level]] if len(directories) >= level else [])
    return {label: len(prefixes[label]) for label in sorted(prefixes)}


def compute_specimen_keys(
    ids: Sequence[str], class_paths: Sequence[ClassPath], group_by: GroupBy | None, source: object
) -> np.ndarray | None:
    """Return each image's specimen under ``group_by``, or under the directory layout if that is None.

    An image without a specimen has an empty key. The result is None if no image has one.
    """
    distinct_paths = set(class_paths)
    if group_by is None:
        level = find_specimen_level(distinct_paths, source)
    elif str(group_by).lower() == NONE:
        level = None
    elif re.fullmatch(r"-?\d+", str(group_by)):
        level = _validate_level(int(group_by), distinct_paths)
    else:
        return _match_ids(str(group_by), ids)
    if level is None:
        return None
    keys = {path: "/".join([path[0], *path[1][:level]]) if len(path[1]) >= level else "" for path in distinct_paths}
    return np.array([keys[path] for path in class_paths])


def _validate_level(level: int, class_paths: Collection[ClassPath]) -> int:
    if not 1 <= level <= (max_level := max(len(directories) for _, directories in class_paths)):
        raise TexcoreError(
            "group_by must be a directory level below the class directories, where 1 is CLASS/SPECIMEN/image; "
            f"got {level}, and the images are at most {format_count(max_level, 'level')} below them."
        )
    return level


def _match_ids(pattern: str, ids: Sequence[str]) -> np.ndarray:
    """Return the text that ``pattern`` captures in each of ``ids``."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise TexcoreError(f"group_by must be a valid regular expression; got {pattern}: {error}.") from error
    if not expression.groups:
        raise TexcoreError(
            'group_by must be "none", a directory level, a column of a label table, or a regular expression that '
            f"captures the specimen in parentheses, such as (plate\\d+)_; got {pattern}."
        )
    matches = [expression.search(id_) for id_ in ids]
    keys = ["/".join(filter(None, match.groups())) if match else "" for match in matches]
    if unmatched_ids := [id_ for id_, key in zip(ids, keys, strict=True) if not key]:
        raise TexcoreError(
            f"group_by must capture text in every id; got {pattern}, which captures none in "
            f"{format_truncated_list(unmatched_ids)}."
        )
    return np.array(keys)
