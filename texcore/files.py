"""The data and cache directories, file hashes and atomic writes."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from platformdirs import user_cache_path

_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)(\s*[=+\-@]|[\t\r])")  # does not match a negative number


def get_data_directory() -> Path:
    """Return the directory of data sets, ``TEXCORE_DATA``."""
    return Path(os.environ.get("TEXCORE_DATA") or user_cache_path("texcore") / "data").expanduser().absolute()


def get_cache_directory() -> Path:
    """Return the directory of computed results, ``TEXCORE_CACHE``."""
    return Path(os.environ.get("TEXCORE_CACHE") or user_cache_path("texcore") / "computed").expanduser().absolute()


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_stream(path: Path) -> bool:
    """Return whether ``path`` must be written in place: a FIFO, a device, or a file descriptor such as /dev/stdout."""
    return path.exists() and not path.is_dir() and (not path.is_file() or _get_descriptor(path) is not None)


def _get_descriptor(path: Path) -> int | None:
    """Return N if ``path`` is, or links to, /dev/fd/N. With ``> file`` in a shell, /dev/stdout is a regular file."""
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose content replaces that of ``path`` only if the block succeeds.

    A symbolic link is followed, and an existing file keeps its permissions. A FIFO or device is written to.
    """
    try:
        with _stage_stream(path) if is_stream(path) else _stage_file(path.resolve()) as temporary_path:
            yield temporary_path
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _stage_file(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield temporary_path
        if path.is_file():
            prepare_replacement(temporary_path, path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def _stage_stream(path: Path) -> Iterator[Path]:
    with TemporaryDirectory() as directory:
        yield (temporary_path := Path(directory, "content"))
        descriptor = _get_descriptor(path)  # reopening it would truncate a file that the shell appends to
        with (
            temporary_path.open("rb") as source,
            path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream,
        ):
            shutil.copyfileobj(source, stream)


def prepare_replacement(new_path: Path, old_path: Path) -> None:
    """Flush ``new_path``, so that a power failure cannot leave it empty, and copy the mode of ``old_path``, if any."""
    with new_path.open("r+b") as file:
        os.fsync(file.fileno())
    with suppress(OSError):  # FAT and some network file systems have no permissions
        shutil.copymode(old_path, new_path)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write ``table`` atomically. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe."""

    def escape_formula(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    columns = {name: table[name].astype(object).map(escape_formula) for name in table.select_dtypes(exclude="number")}
    escaped = table.assign(**columns).rename(columns=escape_formula)
    with write_atomically(path) as temporary_path:
        escaped.to_csv(temporary_path, index=False, float_format="%.8g", lineterminator="\n")
