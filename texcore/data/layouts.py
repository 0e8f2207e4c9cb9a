"""Reading classes and partitions from the names of directories."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from texcore.data.groups import GROUP_BY_REMEDY, ClassPath, LayoutError
from texcore.data.splits import Partition
from texcore.errors import format_truncated_list

#: The components of a directory's path, relative to the data set's root.
type Directory = tuple[str, ...]

_PARTITIONS = {
    **dict.fromkeys(["train", "training", "trainval"], Partition.TRAIN),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev", "development"], Partition.VALIDATION),
    **dict.fromkeys(["eval", "evaluation", "holdout", "heldout"], Partition.EVALUATION),
    **dict.fromkeys(["test", "testing"], Partition.TEST),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PARTITION_SUFFIX = re.compile(r"(dataset|set|data|images)$")
#: Names such as 01, s3, sample_a and tileB, which number a class's specimens.
_NUMBERED_NAME = re.compile(r"\d|(^|[\W_])([A-Za-z]|[IVX]+)$|[a-z][A-Z]$")
_BATCH_NAME = re.compile(r"(fold|split|batch|part|set|day|session|run|site)[\W_]*(\d+|[a-z])", re.IGNORECASE)
_TABLE_REMEDY = "give a label table with the columns file, label and, if needed, group and split"


class Location(NamedTuple):
    """What a directory's path says about the images in it."""

    class_path: ClassPath
    partition: Partition | None = None


def parse_partition(name: str) -> Partition | None:
    """Return the partition that ``name`` denotes, as do "Train", "test_set", "seg_train" and "val2017"."""
    words = _WORD.findall(re.sub(r"(?i)(hold|held)[\W_]out", "holdout", name))
    stems = {_PARTITION_SUFFIX.sub("", word.lower()) for word in words}
    partitions = {_PARTITIONS[stem] for stem in stems if stem in _PARTITIONS}
    if not partitions or (len(partitions) > 1 and Partition.TEST in partitions):
        return None
    return min(partitions)


def normalize_name(name: str) -> str:
    """Return ``name`` without differences of letter case, white space, Unicode form or a spreadsheet's ".0"."""
    text = " ".join(unicodedata.normalize("NFC", name).casefold().split())
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


def format_label_variants(labels: Iterable[str]) -> str:
    """Return a sentence that names the ``labels`` that are spellings of one name, or an empty string."""
    spellings = defaultdict[str, list[str]](list)
    for label in sorted(set(labels)):
        spellings[normalize_name(label)].append(repr(label))
    if not (variants := [" and ".join(names) for names in spellings.values() if len(names) > 1]):
        return ""
    return (
        f"These labels may be one class or several: {format_truncated_list(variants)}. Spell them alike if they are "
        "one class, or make them differ in more than letter case and spacing."
    )


def locate_directories(root: Path, examples: Mapping[Directory, Path]) -> dict[Directory, Location]:
    """Return the location of each directory that contains images. ``examples`` has one image of each."""
    _check_depth(examples, 1)
    if _is_partition_level(root, examples, 0):
        _check_depth(examples, 2)
        locations = _locate_below_partitions(root, examples)
    elif _is_partition_level(root, examples, 1):
        locations = {path: Location((path[0], path[2:]), parse_partition(path[1])) for path in examples}
    else:
        locations = {path: Location((path[0], path[1:])) for path in examples}
    if message := format_label_variants(location.class_path[0] for location in locations.values()):
        raise LayoutError(f"{root}: {message}")
    return locations


def check_class_level(root: Path, class_paths: Collection[ClassPath]) -> None:
    """Raise ``LayoutError`` if the subdirectories could equally be the classes, as in CONDITION/CLASS/image."""
    labels = sorted({label for label, _ in class_paths})
    pairs = {
        (label, normalize_name(directories[0]), directories[0]) for label, directories in class_paths if directories
    }
    class_counts = Counter(key for _, key, _ in pairs)
    shared_names = sorted({name for _, key, name in pairs if class_counts[key] > 1})
    if not all(map(_BATCH_NAME.fullmatch, labels)):
        shared_names = [name for name in shared_names if not _NUMBERED_NAME.search(name)]
    if len(shared_names) > 1 and 2 * len(shared_names) >= len(class_counts):
        raise LayoutError(
            f"{root} can be read in two ways: the classes are {format_truncated_list(labels)} (CLASS/SPECIMEN/image), "
            f"or they are {format_truncated_list(shared_names)} (CONDITION/CLASS/image). For the second, put the class "
            f"directories first, or {_TABLE_REMEDY}. For the first: {GROUP_BY_REMEDY}"
        )


def count_enclosing_directories(directories: Collection[Directory]) -> int:
    """Return the number of leading components that all ``directories`` share, leaving each at least one."""
    count = 0
    while all(len(path) > count + 1 for path in directories) and len({path[count] for path in directories}) == 1:
        count += 1
    return count


def _check_depth(examples: Mapping[Directory, Path], min_depth: int) -> None:
    if paths := [example for path, example in examples.items() if len(path) < min_depth]:
        raise LayoutError(
            f"Some images are in no class directory, so have no label, such as {format_truncated_list(paths)}. "
            f"Move them, or {_TABLE_REMEDY}."
        )


def _is_partition_level(root: Path, directories: Collection[Directory], level: int) -> bool:
    """Return whether the directories at ``level`` are partitions. Classes may have names such as "toy_train"."""
    partitions = {name: parse_partition(name) for name in {path[level] for path in directories if len(path) > level}}
    if len(set(partitions.values()) - {None}) < 2:
        return False
    others = sorted(
        {"/".join(path[: level + 1]) for path in directories if len(path) <= level or not partitions[path[level]]}
    )
    if not others:
        return True
    names = sorted(name for name, partition in partitions.items() if partition)
    children = {(path[level], path[-1]) for path in directories if len(path) > level + 1 and path[level] in names}
    has_shared_children = len(children) > len({child for _, child in children})
    if has_shared_children or sum(name.lower() in _PARTITIONS for name in names) > 1:
        raise LayoutError(
            f"{root} can be read in two ways: {format_truncated_list(names)} look like the training and test "
            f"directories, but there are also images in {format_truncated_list(others)}, so they may be "
            f"{'specimens' if level else 'classes'}. Move those images into one of them or out of the data set, or "
            f"{_TABLE_REMEDY}."
        )
    return False


def _locate_below_partitions(root: Path, directories: Collection[Directory]) -> dict[Directory, Location]:
    """Locate PARTITION/.../CLASS/...: the classes are the names that the partitions have in common."""
    members = defaultdict[str, list[Directory]](list)
    for path in directories:
        members[path[0]].append(path)
    names = sorted(members, key=lambda name: (parse_partition(name), name))
    levels = {name: count_enclosing_directories(members[name]) for name in names}
    candidates = [{normalize_name(path[levels[name]]) for path in members[name]} for name in names]
    components = {path: [normalize_name(name) for name in path] for path in directories}

    def count_matches(classes: set[str]) -> int:
        return sum(not classes.isdisjoint(keys[1:]) for keys in components.values())

    classes = max(candidates, key=count_matches)  # the training directory's, in a tie
    if any(all(classes.isdisjoint(components[path][1:]) for path in members[name]) for name in names):
        listings = (
            f"{name} has {format_truncated_list(sorted(keys), 3)}" for name, keys in zip(names, candidates, strict=True)
        )
        raise LayoutError(
            f"{root}: the partitions have no class in common, so these directories may be classes or specimens: "
            f"{'; '.join(listings)}. Use the layout PARTITION/CLASS/image, or {_TABLE_REMEDY}."
        )
    locations = {}
    for name in names:
        matches = {path: _find_class_level(components[path], classes) for path in members[name]}
        usual_level = Counter(filter(None, matches.values())).most_common(1)[0][0]
        for path, match in matches.items():
            level = match or min(usual_level, len(path) - 1)
            locations[path] = Location((path[level], path[level + 1 :]), parse_partition(name))
    return locations


def _find_class_level(components: list[str], classes: Collection[str]) -> int | None:
    return next((level for level in range(1, len(components)) if components[level] in classes), None)
