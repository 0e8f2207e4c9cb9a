"""Atomic file output for runs and commands."""

import io
import shutil
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from texcore.files import hash_file, write_atomically


def write_file(path: Path, content: bytes | str) -> None:
    """Replace ``path`` atomically. Text is encoded as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def copy_without_replacing(source: Path, destination: Path) -> Path:
    """Copy ``source`` to the path that :func:`find_unique_path` gives, and return that path."""
    path = find_unique_path(destination, hash_file(source))
    with write_atomically(path) as temporary_path:
        shutil.copyfile(source, temporary_path)
    return path


def find_unique_path(path: Path, digest: str) -> Path:
    """Return ``path`` with the start of ``digest`` in its stem, and a number if another content has that name."""
    stem = f"{path.stem}-{digest[:8]}"
    candidates = (path.with_stem(stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(other for other in candidates if not other.exists() or (other.is_file() and hash_file(other) == digest))


def render_figure(axes: Any, file_format: str = "png") -> bytes:
    """Encode the figure that contains ``axes``, which is one ``Axes`` or an array of them."""
    import matplotlib as mpl

    buffer = io.BytesIO()
    with mpl.rc_context({"pdf.fonttype": 42}):  # publishers reject Type 3 fonts
        np.ravel(axes)[0].figure.savefig(buffer, format=file_format, dpi=150 if file_format == "png" else 300)
    return buffer.getvalue()
