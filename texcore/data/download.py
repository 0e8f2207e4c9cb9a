"""Downloading a benchmark atomically: its directory is either complete and verified, or absent."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from texcore.data.benchmarks import BENCHMARKS, HUB_PREFIX, Benchmark
from texcore.data.dataset import Dataset
from texcore.data.retry import classify_error
from texcore.errors import NotAvailableError, TexcoreError, check_choice
from texcore.files import get_data_directory

if TYPE_CHECKING:
    from texcore.data.transfer import Downloader

MAX_UNPACKED_BYTES = 20 * 2**30


def fetch(name: str, *, url: str | None = None, checksum: str | None = None, unverified: bool = False) -> Dataset:
    """Download and unpack a benchmark into ``TEXCORE_DATA``, unless it is already present.

    Transient errors are retried, and the next call resumes an interrupted download.

    Parameters
    ----------
    name : str
        A key of ``BENCHMARKS``, in any case.
    url : str, optional
        A mirror of the official archive, or of the Hugging Face hub.
    checksum : str, optional
        ``sha256:HEX``, in place of the known checksum.
    unverified : bool, default False
        Accept an archive for which no checksum is known.

    Returns
    -------
    Dataset
        The complete benchmark.

    Raises
    ------
    NotAvailableError
        If the download fails, or its content is incomplete or cannot be verified.

    Examples
    --------
    >>> from texcore.data import fetch
    >>> fetch("fmd")  # doctest: +SKIP
    Dataset('fmd', 1000 images, 10 classes)
    >>> fetch("fdm")
    Traceback (most recent call last):
    texcore.errors.TexcoreError: Unknown benchmark 'fdm'. Did you mean 'fmd'?
    """
    check_choice("benchmark", name := name.lower(), BENCHMARKS)
    benchmark = BENCHMARKS[name]
    target = benchmark.directory
    if any(target.glob("*")):
        try:
            return benchmark.load()
        except NotAvailableError as error:
            remedy = f"To fetch it, first move {target.name}/ out of the data directory"
            raise NotAvailableError(f"{error}. {remedy}") from error
    checksum = checksum or benchmark.checksum
    if not checksum and not unverified and not benchmark.on_hub:
        remedy = f"run `texcore data fetch {name} --unverified`"
        raise NotAvailableError(f"{name} is not downloaded, and its archive has no known checksum; {remedy}")
    if checksum and ":" in checksum:
        check_choice("checksum algorithm", checksum.lower().partition(":")[0], ("md5", "sha1", "sha256", "sha512"))
    with open_downloader(target.name, url or benchmark.url) as downloader:
        if not any(target.glob("*")):  # another process may have finished while this one waited for the lock
            if benchmark.on_hub:
                repository = benchmark.url.removeprefix(HUB_PREFIX)
                directory = downloader.download_repository(repository, benchmark.revision, url)
                benchmark.load(directory)
            else:
                directory = _extract_benchmark(benchmark, downloader.download_file(url or benchmark.url, checksum))
            if target.is_dir():
                target.rmdir()
            directory.replace(target)
    return benchmark.load()


@contextmanager
def open_downloader(name: str, url: str) -> Iterator["Downloader"]:
    """Lock the staging directory of the data set ``name``, and delete it only if the block succeeds.

    An ``OSError`` in the block becomes a ``NotAvailableError`` that names ``url`` and the cause.
    """
    from filelock import FileLock

    from texcore.data.transfer import Downloader

    staging_directory = get_data_directory() / ".downloads" / name
    downloader = Downloader(staging_directory)
    try:
        staging_directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{staging_directory}.lock"), downloader.session:
            staging_directory.mkdir(exist_ok=True)
            yield downloader
            shutil.rmtree(staging_directory, ignore_errors=True)
    except OSError as error:
        cause = classify_error(error).description
        raise NotAvailableError(f"{name} could not be downloaded from {url}: {cause}") from error


def _extract_benchmark(benchmark: Benchmark, archive: Path) -> Path:
    """Return the validated content of ``archive``. Delete an invalid archive, so that the next call replaces it."""
    output_directory = archive.with_name("extracted")
    shutil.rmtree(output_directory, ignore_errors=True)  # left by an interrupted extraction
    try:
        _unpack_archive(benchmark, archive, output_directory)
        benchmark.load(output_directory)
    except TexcoreError:
        shutil.rmtree(archive.parent)
        raise
    return output_directory


def _unpack_archive(benchmark: Benchmark, archive: Path, output_directory: Path) -> None:
    """Both extractors keep every member inside ``output_directory``, and create no device file or outward link."""

    def check_size(size: int) -> None:
        if size > MAX_UNPACKED_BYTES:
            raise TexcoreError(f"its content is more than {MAX_UNPACKED_BYTES:,} bytes")

    try:
        if benchmark.url.endswith(".zip"):
            with zipfile.ZipFile(archive) as zip_file:
                check_size(sum(member.file_size for member in zip_file.infolist()))
                zip_file.extractall(output_directory)
        else:
            with tarfile.open(archive) as tar_file:
                check_size(sum(member.size for member in tar_file))
                tar_file.extractall(output_directory, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, TexcoreError) as error:
        raise NotAvailableError(f"The archive of {benchmark.name} was not unpacked: {error}") from error
