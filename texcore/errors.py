"""Errors that a user can correct. The command line prints these without a traceback."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel

_SKIP_ADVICE = "Fix each, or exclude them with skip_unreadable=True (--skip-unreadable). Finished work is cached."


class TexcoreError(ValueError):
    """Invalid input or settings."""


class NotAvailableError(TexcoreError):
    """A data set or checkpoint is unavailable. Result tables record the message with ``Status.NOT_RUN``."""


class NotDownloadedError(NotAvailableError):
    """A public data set, whose name is the only argument, is absent from the data directory."""

    def __str__(self) -> str:
        return f"{self.args[0]} is not downloaded; run `texcore data fetch {self.args[0]}`"


class UnreadableImagesError(TexcoreError):
    """Images that cannot be decoded or used; ``reasons`` maps each file to its cause."""

    def __init__(self, reasons: Mapping[str, str], advice: str = _SKIP_ADVICE) -> None:
        super().__init__(reasons)
        self.reasons, self.advice = dict(reasons), advice

    def __str__(self) -> str:
        lines = "".join(f"\n  {path}: {reason}" for path, reason in self.reasons.items())
        return f"Cannot use {format_count(len(self.reasons), 'image')}:{lines}\n{self.advice}"


def format_suggestion(name: object, choices: Collection[str]) -> str:
    """Return a sentence that suggests the closest of ``choices``, or else lists them if there are at most 20."""
    choices_by_casefold = {choice.casefold(): choice for choice in choices}
    if matches := get_close_matches(str(name).casefold(), choices_by_casefold, n=1):
        return f"Did you mean {choices_by_casefold[matches[0]]!r}?"
    return f"Choose from: {', '.join(choices)}." if 0 < len(choices) <= 20 else ""


def check_choice(kind: str, name: object, choices: Collection[str]) -> None:
    """Raise ``TexcoreError`` unless ``name`` is one of ``choices``."""
    if not isinstance(name, str) or name not in choices:
        raise TexcoreError(f"Unknown {kind} {name!r}. {format_suggestion(name, choices)}".strip())


def format_truncated_list(names: Collection[object], max_count: int = 5) -> str:
    """Join the first ``max_count`` of ``names``, and append the number omitted."""
    text = ", ".join(str(name) for name in list(names)[:max_count])
    return text if len(names) <= max_count else f"{text} and {len(names) - max_count} more"


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Return ``count`` with its noun. The default ``plural`` appends an s."""
    return f"{count:,} {singular if count == 1 else plural or f'{singular}s'}"


def validate_settings[Model: "BaseModel"](model_class: type[Model], settings: Mapping[str, Any], kind: str) -> Model:
    """Return ``model_class(**settings)``. ``kind`` is the noun that error messages use for a key."""
    from pydantic import ValidationError

    for key in settings:
        check_choice(kind, key, model_class.model_fields)
    try:
        return model_class(**settings)
    except ValidationError as error:
        messages = (
            f"{'.'.join(map(str, e['loc'])) or kind}: {e['msg'].removeprefix('Value error, ')}" for e in error.errors()
        )
        raise TexcoreError("; ".join(messages)) from error


def create_format_error(path: object, version: int, max_version: int) -> TexcoreError:
    """Return the error for a file whose format ``version`` is newer than this release supports."""
    return TexcoreError(f"{path} has format {version}, and this texcore reads up to {max_version}. Upgrade texcore.")
