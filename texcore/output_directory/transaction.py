"""Replace several files of a directory together, or not at all.

New files are written to a hidden workspace in the directory. A commit records its steps in a journal, and then only
renames. A commit that raises is rolled back at once, and one whose process is killed is rolled back by the next.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from filelock import FileLock, Timeout

from texcore.errors import TexcoreError
from texcore.files import hash_file, prepare_replacement, write_atomically

#: The names of texcore's markers, locks and workspaces start with this.
HIDDEN_PREFIX = ".texcore-"


@dataclass(frozen=True)
class Transaction:
    """Files that are written below ``staging_directory`` take the same relative names in ``directory``."""

    directory: Path
    workspace: Path

    @property
    def staging_directory(self) -> Path:
        return self.workspace / "new"

    @property
    def _backup_directory(self) -> Path:
        return self.workspace / "old"

    @property
    def _journal_path(self) -> Path:
        return self.workspace / "journal.json"

    def commit(self, obsolete_names: Iterable[str]) -> None:
        """Move the staged files into ``directory``, and delete ``obsolete_names`` and the directories left empty."""
        journal: dict[str, str | None] = {name: None for name in obsolete_names if (self.directory / name).is_file()}
        journal |= hash_files(self.staging_directory)
        for name, digest in journal.items():
            if digest:
                prepare_replacement(self.staging_directory / name, self.directory / name)
        with write_atomically(self._journal_path) as temporary_path:
            temporary_path.write_text(json.dumps(journal), encoding="utf-8")
        for name, digest in journal.items():
            if (self.directory / name).is_file():
                _move_file(self.directory / name, self._backup_directory / name)
            if digest:
                _move_file(self.staging_directory / name, self.directory / name)
        self._journal_path.unlink()
        self._remove_empty_parents(journal)

    def roll_back(self) -> None:
        """Undo an incomplete commit, if any, and delete the staged files. A file that was edited since stays."""
        journal = json.loads(self._journal_path.read_bytes()) if self._journal_path.is_file() else {}
        for name in filter(is_relative_name, journal):
            path, staged_path = self.directory / name, self.staging_directory / name
            if not staged_path.exists() and path.is_file() and hash_file(path) == journal[name]:
                _move_file(path, staged_path)
            if (self._backup_directory / name).exists() and not os.path.lexists(path):
                _move_file(self._backup_directory / name, path)
        self._journal_path.unlink(missing_ok=True)
        self._remove_empty_parents(filter(is_relative_name, journal))
        shutil.rmtree(self.workspace, ignore_errors=True)

    def _remove_empty_parents(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(OSError):
                for parent in PurePath(name).parents[:-1]:
                    (self.directory / parent).rmdir()


@contextmanager
def start_transaction(directory: Path, name: str, *, timeout: float = 0) -> Iterator[Transaction]:
    """Yield a transaction on ``directory``, after waiting up to ``timeout`` seconds for another with ``name``."""
    transaction = Transaction(directory, directory / f"{HIDDEN_PREFIX}{name}.part")
    lock = FileLock(directory / f"{HIDDEN_PREFIX}{name}.lock", timeout=timeout)
    try:
        lock.acquire()
    except Timeout as error:
        raise TexcoreError(f"Another texcore process is writing to {directory}. Wait until it ends.") from error
    try:
        transaction.roll_back()
        transaction.workspace.mkdir(mode=0o700)
        transaction.staging_directory.mkdir()
        yield transaction
    finally:
        try:
            transaction.roll_back()
        finally:
            with suppress(OSError):  # on Windows, the release deletes it
                Path(lock.lock_file).unlink()
            lock.release()


def recover_directory(directory: Path, name: str, *, timeout: float = 0) -> None:
    """Roll back a transaction whose process was killed. If there was none, write nothing."""
    if (directory / f"{HIDDEN_PREFIX}{name}.part").exists():
        with start_transaction(directory, name, timeout=timeout):
            pass


def hash_files(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file below ``directory``, by its relative POSIX path."""
    paths = sorted(filter(Path.is_file, directory.rglob("*")))
    return {path.relative_to(directory).as_posix(): hash_file(path) for path in paths}


def is_relative_name(name: str) -> bool:
    """Return whether ``name``, which was read from a file, stays inside the directory that it is joined to."""
    return not PurePath(name).anchor and ".." not in PurePath(name).parts


def _move_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.replace(destination)
