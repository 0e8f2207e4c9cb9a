"""Resolving a name or path to a data set."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from PIL import Image, ImageOps

from texcore.cache import hash_values
from texcore.data.benchmarks import BENCHMARKS
from texcore.data.dataset import Dataset
from texcore.data.demo import DEMO_SETS, load_demo
from texcore.data.directories import find_images, load_directory
from texcore.data.download import fetch
from texcore.data.groups import NONE, GroupBy, LayoutError
from texcore.data.images import convert_to_srgb
from texcore.data.intensity import IntensityScale
from texcore.data.labels import Columns, load_label_table
from texcore.data.samples import has_wide_mode
from texcore.data.splits import StratifiedFolds
from texcore.data.stimuli import MANIFEST, load_stimuli
from texcore.data.tables import TABLE_SUFFIXES
from texcore.errors import TexcoreError, check_choice, format_suggestion
from texcore.files import get_cache_directory, write_atomically

#: A mapping has the key ``source`` and any options of :func:`load_dataset`.
DataSource = Dataset | str | os.PathLike[str] | Mapping[str, Any]

_NAMES = [*BENCHMARKS, *DEMO_SETS]
_COLUMN_OPTIONS = ["file_column", "label_column", "group_column", "split_column"]
_MAPPING_KEYS = ["source", "download", "seed", "group_by", *_COLUMN_OPTIONS, "intensity_range"]


@runtime_checkable
class HasDataset(Protocol):
    """A result that contains a data set, such as a ``StimulusSet``."""

    @property
    def dataset(self) -> Dataset: ...


type ImageSource = DataSource | HasDataset | Image.Image


def load_dataset(
    source: DataSource | HasDataset,
    *,
    download: bool = False,
    seed: int | None = None,
    group_by: GroupBy | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    split_column: str | None = None,
    intensity_range: tuple[float, float] | None = None,
) -> Dataset:
    """Load a benchmark, a demo set, a directory of class directories, a label table or a saved stimulus set.

    Parameters
    ----------
    source : str, path, mapping or Dataset
        A case-insensitive name, a directory, or a CSV, TSV or Excel table. A name takes precedence, so write ``./fmd``
        for a directory called ``fmd``. A mapping has the key ``source`` and any of the options below, which take
        precedence over the arguments.
    download : bool, default False
        Fetch a missing benchmark.
    seed : int, optional
        The seed of the cross-validation folds. By default 0, or the seed that a ``Dataset`` already has.
    group_by : int or str, optional
        What identifies a specimen, in place of the directory layout: "none"; a directory level, where 1 is
        ``CLASS/SPECIMEN/image``; a column of the table; or a regular expression that captures it from each id.
        Copies and a table's ``group`` column always count.
    file_column, label_column : str, optional
        The table's columns of paths, relative to the table, and of classes. By default "file" and "label".
    group_column, split_column : str, optional
        The table's columns of groups and of train, val or test. By default "group" and "split", if it has them.
        "none" ignores the column.
    intensity_range : (float, float), optional
        The values that decode as black and white in files of more than 8 bits. By default it is found from the files.

    Returns
    -------
    Dataset
        With (n,) ``ids`` and ``labels``, and ``splits``, a list of (train, test) row indices.

    Raises
    ------
    NotAvailableError
        If a benchmark is missing or incomplete.
    TexcoreError
        If the directories can be read in two ways, or the table has faulty rows.

    Examples
    --------
    >>> import texcore as tc
    >>> dataset = tc.load_dataset("demo")
    >>> dataset
    Dataset('demo', 192 images, 12 classes)
    >>> [len(test) for train, test in dataset.splits]
    [48, 48, 48, 48]
    """
    columns = Columns(file_column, label_column, group_column, split_column)
    if isinstance(source, Mapping):
        values = download, seed, group_by, file_column, label_column, group_column, split_column, intensity_range
        options: dict[str, Any] = dict(zip(_MAPPING_KEYS[1:], values, strict=True))
        return load_dataset(**options | _validate_mapping(source))
    dataset = _load_source(source, download, group_by, columns)
    if intensity_range is not None:
        dataset = replace(dataset, intensity=IntensityScale(dataset.paths, intensity_range))
    return dataset if seed is None else dataset.with_seed(seed)


def get_source_name(source: DataSource) -> str:
    """Return the name or path in ``source``, without loading it."""
    if isinstance(source, Mapping):
        return get_source_name(_validate_mapping(source)["source"])
    return source.name if isinstance(source, Dataset) else str(source)


def _validate_mapping(source: Mapping[str, Any]) -> dict[str, Any]:
    for key in source:
        check_choice("data set option", key, _MAPPING_KEYS)
    if "source" not in source:
        raise TexcoreError(f"A data set mapping must have the key 'source'; got {dict(source)}.")
    # YAML reads a column name such as 2024 as a number.
    return {key: str(value) if key in _COLUMN_OPTIONS and value is not None else value for key, value in source.items()}


def _load_source(source: object, download: bool, group_by: GroupBy | None, columns: Columns) -> Dataset:
    if isinstance(source, Dataset | HasDataset):
        _reject_options("a loaded data set", group_by, columns)
        return source if isinstance(source, Dataset) else source.dataset
    if not isinstance(source, str | os.PathLike):
        raise TexcoreError(f"A data set must be a name, a directory, a label table or a Dataset; got {source!r:.80}.")
    if isinstance(source, str) and (name := source.lower()) in _NAMES:
        _reject_options(f"{name}, which has its own protocol", group_by, columns)
        if name in DEMO_SETS:
            return load_demo(name)
        return fetch(name) if download else BENCHMARKS[name].load()
    path = Path(source).expanduser().absolute()
    if _is_table(path):
        name = f"{path.stem} (table)" if path.stem.lower() in _NAMES else path.stem
        return load_label_table(path, name, columns, group_by)
    if source == "" or not path.is_dir():
        message = f"{str(source)!r} is neither a directory nor a data set nor a label table."
        if not path.exists():
            message += f" {path} does not exist."
        if not path.suffix:
            message += f" {format_suggestion(source, _NAMES)}"
        raise TexcoreError(message)
    name = Path(os.path.normpath(path)).name
    name = f"{name} (folder)" if name.lower() in _NAMES else name
    if (path / MANIFEST).is_file():
        _reject_options(f"the stimulus set {source}, which keeps its source's groups", group_by, columns)
        return load_stimuli(path, name)
    _reject_options(f"the directory {source}", None, columns)
    return load_directory(path, name, group_by)


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()


def _reject_options(description: str, group_by: GroupBy | None, columns: Columns) -> None:
    if not columns.is_default:
        raise TexcoreError(f"Column names apply only to a label table; got {description}.")
    if group_by is not None:
        raise TexcoreError(f"group_by applies only to a directory or a label table; got {description}.")


def load_images(sources: ImageSource | Iterable[ImageSource]) -> Dataset:
    """Load unlabelled images from files, PIL images and directories of any depth, or load one data set or table.

    If ``sources`` is a single directory, ids are relative to it. Otherwise they are the paths as given, and the
    indices of PIL images. A repeated path keeps its row, with ``#index`` after its id.
    """
    items: list[Any] = [sources]
    if isinstance(sources, Iterable) and not isinstance(sources, str | Mapping):
        items = list(sources)
    if len(items) == 1 and _is_dataset_source(items[0]):
        return load_dataset_or_images(items[0])
    images: dict[str, Path] = {}
    for index, item in enumerate(items):
        if isinstance(item, Image.Image):
            images[str(index)] = _save_in_cache(item)
        elif not isinstance(item, str | os.PathLike):
            raise TexcoreError(f"Images must be paths or PIL images, or one data set; got a {type(item).__name__}.")
        elif not (path := Path(item).expanduser()).exists():
            raise TexcoreError(f"There is no file or directory {item}.")
        elif path.is_dir():
            prefix = f"{path.as_posix()}/" if len(items) > 1 else ""
            images |= {prefix + id_: file for id_, file in find_images(path).items()}
        else:
            images[f"{path.as_posix()}#{index}" if path.as_posix() in images else path.as_posix()] = path
    if not images:
        raise TexcoreError(f"There are no images in {', '.join(map(str, items)) or 'an empty list'}.")
    return load_files(list(images), list(images.values()))


def load_dataset_or_images(source: ImageSource | Iterable[ImageSource], **options: Any) -> Dataset:
    """Load images for work that needs no labels: as a data set if they are one, or else with empty labels.

    ``options`` are those of :func:`load_dataset`. For a directory whose layout is ambiguous, or a list of images,
    only ``intensity_range`` applies.
    """
    is_image_file = isinstance(source, str | os.PathLike) and Path(source).is_file() and not _is_table(Path(source))
    if isinstance(source, Dataset | HasDataset | Mapping | str | os.PathLike) and not is_image_file:
        try:
            return load_dataset(source, **options)
        except LayoutError:
            if isinstance(source, Mapping):
                return load_dataset_or_images(**options | _validate_mapping(source))
            if _is_dataset_source(source):
                options["group_by"] = NONE
                return load_dataset(source, **options)
    return load_dataset(load_images(source), intensity_range=options.get("intensity_range"))


def _is_dataset_source(item: object) -> bool:
    if not isinstance(item, str | os.PathLike):
        return isinstance(item, Dataset | HasDataset | Mapping)
    path = Path(item).expanduser()
    return _is_table(path) or (str(item).lower() in _NAMES and not path.exists())


def _save_in_cache(image: Image.Image) -> Path:
    """Return a file of ``image``, named by its content, so that workers can read it and results are cached.

    Samples of more than 8 bits are kept, so that one intensity range serves all the images.
    """
    is_wide = has_wide_mode(image)
    converted = ImageOps.exif_transpose(image) if is_wide else convert_to_srgb(image)
    path = get_cache_directory() / "images" / f"{hash_values(np.asarray(converted))}.{'tif' if is_wide else 'png'}"
    with write_atomically(path) as temporary_path:
        converted.save(temporary_path, "TIFF" if is_wide else "PNG", compress_level=1)
    return path


def load_files(ids: Sequence[str], paths: Sequence[Path]) -> Dataset:
    """Return a data set of ``paths`` with empty labels."""
    return Dataset("images", np.array(ids, dtype=str), np.full(len(ids), ""), tuple(paths), StratifiedFolds(5))
