"""The hidden marker file that records the SHA-256 of each file that texcore wrote in a directory."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from texcore.errors import TexcoreError, create_format_error, format_truncated_list
from texcore.files import hash_file
from texcore.output_directory.transaction import is_relative_name

FORMAT = 1


def write_marker(path: Path, digests: Mapping[str, str]) -> None:
    marker = {"format": FORMAT, "files": dict(sorted(digests.items()))}
    path.write_text(json.dumps(marker, indent=1) + "\n", encoding="utf-8")


def read_marker(path: Path) -> dict[str, str] | None:
    """Return each file's SHA-256 by its relative name, or None if there is no marker. A damaged marker is empty."""
    try:
        marker = json.loads(path.read_bytes())
        version, digests = int(marker["format"]), dict(marker["files"])
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        return {}
    if version > FORMAT:
        raise create_format_error(path, version, FORMAT)
    return digests


def find_unchanged_files(directory: Path, digests: Mapping[str, str]) -> set[str]:
    """Return the names in ``digests`` of the regular files in ``directory`` that still have that SHA-256."""
    paths = {name: directory / name for name in digests if is_relative_name(name)}
    regular_paths = {name: path for name, path in paths.items() if path.is_file() and not path.is_symlink()}
    return {name for name, path in regular_paths.items() if hash_file(path) == digests[name]}


def check_conflicts(directory: Path, new_names: Iterable[str], replaceable_names: Collection[str]) -> None:
    """Raise ``TexcoreError`` if one of ``new_names`` exists in ``directory`` but not in ``replaceable_names``."""
    existing_names = {name for name in new_names if os.path.lexists(directory / name)}
    if conflicts := sorted(existing_names.difference(replaceable_names)):
        raise TexcoreError(
            f"The results would overwrite {format_truncated_list(conflicts)} in {directory}, which this command did "
            "not write, or which changed since. Move or rename each, or choose another output directory."
        )
