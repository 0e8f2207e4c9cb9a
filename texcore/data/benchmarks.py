"""The benchmark data sets: their sources, directory layouts and official splits."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from texcore.data.dataset import Dataset
from texcore.data.directories import create_dataset, find_images
from texcore.data.splits import ListedSplits, StratifiedFolds, split_batik, split_by_sample
from texcore.errors import NotAvailableError, NotDownloadedError, format_truncated_list
from texcore.files import get_data_directory

HUB_PREFIX = "hf://datasets/"


@dataclass(frozen=True)
class Benchmark:
    """A public data set.

    Attributes
    ----------
    read : callable
        Takes ``name`` and the located ``marker_path``, and returns the validated data set.
    archive_root : str
        The top-level directory of the archive, which the user may have kept or stripped.
    marker_path : str
        A directory that the data set contains, relative to ``archive_root``.
    url : str
        The archive, or ``HUB_PREFIX`` followed by a Hugging Face repository.
    megabytes : int, optional
        The approximate size on disk, if known.
    revision : str
        The commit to download, for a data set on the hub.
    shared_directory : str, optional
        The directory name in ``TEXCORE_DATA``, for benchmarks that share one archive. The default is ``name``.
    """

    name: str
    title: str
    read: Callable[[str, Path], Dataset]
    archive_root: str
    marker_path: str
    url: str
    credit: str
    images: int
    classes: int
    checksum: str | None = None
    megabytes: int | None = None
    revision: str = "main"
    shared_directory: str | None = None

    @property
    def on_hub(self) -> bool:
        return self.url.startswith(HUB_PREFIX)

    @property
    def directory(self) -> Path:
        return get_data_directory() / (self.shared_directory or self.name)

    def load(self, directory: Path | None = None) -> Dataset:
        """Return the complete benchmark, or raise ``NotAvailableError`` with the missing part."""
        directory = directory or self.directory
        for path in (directory / self.archive_root / self.marker_path, directory / self.marker_path):
            if path.is_dir():
                return self.read(self.name, path)
        raise NotDownloadedError(self.name)


def _create_incomplete_error(name: str, reason: str) -> NotAvailableError:
    remedy = "Fetch it again, or load its directory by path to use the existing files"
    return NotAvailableError(f"{name} is incomplete or altered: {reason}. {remedy}")


def _find_complete_images(name: str, root: Path, directory_count: int, image_count: int) -> dict[str, Path]:
    """Return the images below ``root``, which must be ``directory_count`` directories of ``image_count`` each."""
    images = find_images(root)
    counts = Counter(id_.rpartition("/")[0] for id_ in images)
    if mismatches := [f"{directory} has {count}" for directory, count in counts.items() if count != image_count]:
        reason = f"each directory must have {image_count} images, but {format_truncated_list(mismatches)}"
        raise _create_incomplete_error(name, reason)
    if len(counts) != directory_count:
        raise _create_incomplete_error(name, f"it has {len(counts)} of {directory_count} image directories")
    return images


def _read_rows(name: str, path: Path) -> list[list[str]]:
    """Return the whitespace-separated fields of each non-empty line."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise _create_incomplete_error(name, f"{path.parent.name}/{path.name} is missing or unreadable") from error
    return [fields for line in text.splitlines() if (fields := line.split())]


def _read_fmd(name: str, root: Path) -> Dataset:
    images = _find_complete_images(name, root, directory_count=10, image_count=100)
    return create_dataset(name, images, StratifiedFolds(10, repeats=10, grouped=False))


def _read_kth(name: str, root: Path) -> Dataset:
    images = _find_complete_images(name, root.parent, directory_count=44, image_count=108)
    return create_dataset(name, images, split_by_sample, sources=np.array([id_.rpartition("/")[0] for id_ in images]))


def _read_dtd(name: str, root: Path) -> Dataset:
    images = _find_complete_images(name, root, directory_count=47, image_count=120)
    split_ids = []
    for number in range(1, 11):
        paths = [root.parent / "labels" / f"{partition}{number}.txt" for partition in ("train", "val", "test")]
        train, validation, test = ([fields[0] for fields in _read_rows(name, path)] for path in paths)
        if sorted(train + validation + test) != list(images) or len(test) != 1880:
            raise _create_incomplete_error(name, f"labels/{{train,val,test}}{number}.txt do not name each image once")
        split_ids.append((train + validation, test))
    return create_dataset(name, images, ListedSplits(split_ids))


def _read_batik(name: str, root: Path) -> Dataset:
    """Two of the 2,599 files are unreadable, and may not be detected as images."""
    dataset = create_dataset(name, {id_: path for id_, path in find_images(root).items() if "/" in id_}, split_batik)
    if (class_count := len(dataset.classes)) != 38 or not 2597 <= len(dataset) <= 2599:
        raise _create_incomplete_error(name, f"it has {len(dataset)} images in {class_count} classes, not 2,599 in 38")
    return dataset


def _read_outex_list(name: str, path: Path, row_count: int) -> dict[str, str]:
    """Map the first field to the second, for each line after the count line."""
    rows = _read_rows(name, path)[1:]
    entries = {fields[0]: fields[1] for fields in rows if len(fields) > 1}
    if not len(rows) == len(entries) == row_count:
        reason = f"{path.parent.name}/{path.name} must have a count line, then {row_count} lines of a name and a class"
        raise _create_incomplete_error(name, reason)
    return entries


def _read_outex(name: str, root: Path, *, problems: int, classes: int, train: int, test: int) -> Dataset:
    labels: dict[str, str] = {}
    split_ids = []
    for problem in (root / f"{number:03}" for number in range(problems)):
        class_names = {code: label for label, code in _read_outex_list(name, problem / "classes.txt", classes).items()}
        split = _read_outex_list(name, problem / "train.txt", train), _read_outex_list(name, problem / "test.txt", test)
        for codes in split:
            if unknown_codes := sorted(set(codes.values()).difference(class_names)):
                reason = f"{problem.name}/classes.txt has no class {format_truncated_list(unknown_codes)}"
                raise _create_incomplete_error(name, reason)
            labels |= {id_: class_names[code] for id_, code in codes.items()}
        split_ids.append(split)
    ids = sorted(labels)
    paths = tuple(root / "images" / id_ for id_ in ids)
    if missing_count := sum(not path.is_file() for path in paths):
        raise _create_incomplete_error(name, f"{missing_count} of its {len(ids)} images are missing")
    return Dataset(name, np.array(ids), np.array([labels[id_] for id_ in ids]), paths, ListedSplits(split_ids))


def _create_outex(suite: int, problems: int, classes: int, train: int, test: int) -> Benchmark:
    """All arguments after ``suite`` are counts; ``train`` and ``test`` count the images of one problem."""
    return Benchmark(
        name=f"outex{suite}",
        title=f"Outex{suite}",
        read=partial(_read_outex, problems=problems, classes=classes, train=train, test=test),
        shared_directory="outex",
        archive_root="Outex",
        marker_path=f"Outex_TC_{suite:05}",
        url="http://scg-turing.ifsc.usp.br/data/bases/Outex.zip",
        credit="Ojala et al. 2002",
        images=train + problems * test,
        classes=classes,
    )


_BENCHMARK_LIST = (
    _create_outex(10, problems=1, classes=24, train=480, test=3840),
    _create_outex(11, problems=1, classes=24, train=480, test=480),
    _create_outex(12, problems=2, classes=24, train=480, test=4320),
    _create_outex(13, problems=1, classes=68, train=680, test=680),
    _create_outex(14, problems=1, classes=68, train=680, test=1360),
    Benchmark(
        name="dtd",
        title="DTD",
        read=_read_dtd,
        archive_root="dtd",
        marker_path="images",
        url="https://www.robots.ox.ac.uk/~vgg/data/dtd/download/dtd-r1.0.1.tar.gz",
        checksum="sha256:e42855a52a4950a3b59612834602aa253914755c95b0cff9ead6d07395f8e205",
        credit="Cimpoi et al. 2014",
        images=5640,
        classes=47,
        megabytes=600,
    ),
    Benchmark(
        name="fmd",
        title="FMD",
        read=_read_fmd,
        archive_root="FMD",
        marker_path="image",
        url="https://people.csail.mit.edu/celiu/CVPR2010/FMD/FMD.zip",
        checksum="sha256:254475ddb37bf0fe1383ff9ea61eb71042db33af1f9a9aa8747391a72135b8f8",
        credit="Sharan, Rosenholtz and Adelson",
        images=1000,
        classes=10,
        megabytes=50,
    ),
    Benchmark(
        name="kth-tips2-b",
        title="KTH-TIPS2-b",
        read=_read_kth,
        archive_root="KTH-TIPS2-b",
        marker_path="aluminium_foil",
        url="https://www.csc.kth.se/cvap/databases/kth-tips/kth-tips2-b_col_200x200.tar",
        checksum="md5:00470a104a57f5a5be22cc8a0f234c4e",
        credit="Mallikarjuna, Fritz, Tavakoli Targhi, Hayman, Caputo and Eklundh",
        images=4752,
        classes=11,
        megabytes=400,
    ),
    Benchmark(
        name="batik",
        title="Batik-Indonesia",
        read=_read_batik,
        archive_root="Batik-Indonesia",
        marker_path="",
        url=f"{HUB_PREFIX}muhammadsalmanalfaridzi/Batik-Indonesia",
        credit="Muhammad Salman Al Faridzi",
        images=2599,
        classes=38,
        revision="54c0f51374c8dbc245d9753b36f071aa52f6ec25",
    ),
)
BENCHMARKS = {benchmark.name: benchmark for benchmark in _BENCHMARK_LIST}


def dataset_title(name: str) -> str:
    """Return the name of a benchmark as the literature spells it.

    Parameters
    ----------
    name : str
        The name of a data set.

    Returns
    -------
    str
        The title, or ``name`` if it is not a key of ``BENCHMARKS``.

    Examples
    --------
    >>> from texcore.data import dataset_title
    >>> dataset_title("kth-tips2-b"), dataset_title("demo")
    ('KTH-TIPS2-b', 'demo')
    """
    return BENCHMARKS[name].title if name in BENCHMARKS else name
