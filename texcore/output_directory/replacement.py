"""Replace a command's earlier output, and refuse to replace anything else."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from texcore.errors import TexcoreError
from texcore.files import is_stream
from texcore.output_directory.marker import check_conflicts, find_unchanged_files, read_marker, write_marker
from texcore.output_directory.transaction import HIDDEN_PREFIX, hash_files, start_transaction
from texcore.output_directory.unmarked import drop_edited_files, find_unmarked_outputs, list_unmarked_names

type Inputs = Iterable[str | os.PathLike[str]]


def check_output_file(path: Path, *, inputs: Inputs, is_replaceable: Callable[[Path], bool]) -> None:
    """Raise ``TexcoreError`` if writing ``path`` would lose a user's file. A FIFO or device is accepted.

    Parameters
    ----------
    path : Path
        The file to write.
    inputs : iterable of paths
        The files that the command reads.
    is_replaceable : callable
        Takes the path of an existing, non-empty regular file, and returns whether texcore wrote it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from texcore.output_directory import check_output_file
    >>> check_output_file(Path("new.csv"), inputs=["labels.csv"], is_replaceable=lambda path: False)
    """
    if is_stream(path):
        return
    if path.is_dir():
        raise TexcoreError(f"--output must be a file; got the directory {path}.")
    _check_parents(path)
    if path.exists():
        _check_inputs([path], inputs)
        if path.stat().st_size and not is_replaceable(path):
            raise TexcoreError(f"{path} exists, and is not this command's output. Move it, or choose another --output.")


@contextmanager
def replace_outputs(
    directory: Path,
    command: str,
    *,
    inputs: Inputs = (),
    mode: int | None = None,
    names: Iterable[str] = (),
    unmarked_names: Collection[str] = (),
) -> Iterator[Path]:
    """Yield a staging directory, whose files replace the earlier output of ``command`` if the block succeeds.

    Earlier files that are not written again are deleted. Other files in ``directory`` stay.

    Parameters
    ----------
    directory : Path
        The output directory, which is created if necessary.
    command : str
        Its last word identifies the command: "evaluate", "data audit", "experiment analyze" or "fit".
    inputs : iterable of paths
        The files that the command reads, which are never replaced.
    mode : int, optional
        The permissions of new files and of a new ``directory``. Either 0o600 or 0o700 makes both private.
    names : iterable of str
        The files that the block can write, so that a conflict is found on entry rather than on exit.
    unmarked_names : collection of str
        The files that the caller has identified as earlier output. They count if ``directory`` has no marker.

    Raises
    ------
    TexcoreError
        If an input, a file that texcore did not write, or one that was edited since would be replaced.

    Examples
    --------
    >>> from pathlib import Path
    >>> from texcore.output_directory import replace_outputs
    >>> with replace_outputs(Path("results"), "example") as staging_directory:
    ...     _ = (staging_directory / "table.csv").write_text("accuracy")
    >>> Path("results/table.csv").read_text()
    'accuracy'
    """
    command, inputs = command.split()[-1], list(inputs)
    marker_name = f"{HIDDEN_PREFIX}{command}.json"

    def check_replacement(new_names: list[str]) -> set[str]:
        if (digests := read_marker(directory / marker_name)) is None:
            replaceable_names = find_unmarked_outputs(directory, command) | drop_edited_files(directory, unmarked_names)
        else:
            replaceable_names = find_unchanged_files(directory, digests)
        _check_inputs([directory / name for name in {*replaceable_names, *new_names}], inputs)
        check_conflicts(directory, new_names, replaceable_names)
        return replaceable_names

    with create_directory(directory, mode), start_transaction(directory, command) as transaction:
        check_replacement([*list_unmarked_names(command), *names])
        yield transaction.staging_directory
        digests = hash_files(transaction.staging_directory)
        obsolete_names = check_replacement(list(digests))
        write_marker(transaction.staging_directory / marker_name, digests)
        if mode is not None:
            for name in (*digests, marker_name):
                (transaction.staging_directory / name).chmod(mode & 0o666)
        transaction.commit(obsolete_names)


def _check_inputs(outputs: Iterable[Path], inputs: Inputs) -> None:
    """Compare inodes, so that links and case-insensitive file systems cannot hide an input."""
    outputs_by_inode = {_get_inode(path): path for path in outputs if path.exists()}
    for path in map(Path, inputs if outputs_by_inode else ()):
        with suppress(OSError):  # a data set's name, or a missing file
            if output := outputs_by_inode.get(_get_inode(path)):
                raise TexcoreError(f"The results would overwrite the input {output}. Choose another --output.")


def _get_inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _check_parents(path: Path) -> None:
    parent = next(filter(Path.exists, path.absolute().parents))
    if not parent.is_dir():
        raise TexcoreError(f"Cannot write {path}: {parent} is not a directory.")


@contextmanager
def create_directory(directory: Path, mode: int | None = None) -> Iterator[None]:
    """Create ``directory`` if it is absent, and then remove it again if the block leaves it empty."""
    is_new = not directory.exists()
    directory.mkdir(mode=0o777 if mode is None else mode | (mode & 0o444) >> 2, parents=True, exist_ok=True)
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):
                directory.rmdir()
