"""What participants read: the researcher's consent and instructions, and the texts of every other page."""

import codecs
import re
from importlib.resources import files
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from texcore.errors import TexcoreError, format_suggestion

MAX_TEXT_BYTES = 200_000
TEMPLATE = files("texcore.psychophysics") / "web/texts.yaml"
#: How documents that are not plain text begin, in lower case.
_DOCUMENT_SIGNATURES = {
    b"{\\rtf": "an RTF document",
    b"%pdf-": "a PDF document",
    b"pk\x03\x04": "a Word or OpenDocument file",
    b"\xd0\xcf\x11\xe0": "a Word document",
    b"<!doctype html": "an HTML page",
    b"<html": "an HTML page",
    b"<?xml": "an XML document",
}


def read_plain_text(path: Path) -> str:
    """Return the text of ``path``, which must be plain UTF-8, or UTF-16 with a byte order mark, and not empty."""
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    advice = "Save it as plain text (.txt), in UTF-8."
    for signature, kind in _DOCUMENT_SIGNATURES.items():
        if content.removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(signature):
            raise TexcoreError(f"{path} is {kind}, whose source participants would see. {advice}")
    if len(content) > MAX_TEXT_BYTES:
        raise TexcoreError(f"{path} must be a plain text file of at most {MAX_TEXT_BYTES:,} bytes.")
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeError as error:
        raise TexcoreError(f"{path} is not UTF-8 text. {advice}") from error
    if "\0" in text:
        raise TexcoreError(f"{path} is not UTF-8 text. {advice}")
    if not (text := re.sub(r"\r\n?", "\n", text).strip()):
        raise TexcoreError(f"{path} is empty. It must hold the text that participants read.")
    return text


def load_texts(*, overrides: Path | None = None, instructions: Path | None = None) -> dict[str, str]:
    """Return the default texts, updated from the YAML file ``overrides`` and the plain text file ``instructions``."""
    parser = YAML(typ="base")  # every scalar is a string, including Yes and No
    texts = {key: text.strip() for key, text in parser.load(TEMPLATE.read_text(encoding="utf-8")).items()}
    if overrides:
        try:
            entries = parser.load(read_plain_text(overrides))
        except YAMLError as error:
            raise TexcoreError(f"{overrides} is not valid YAML: {error}") from error
        if not isinstance(entries, dict):
            raise TexcoreError(f"{overrides} must have lines of `key: text`. `texcore experiment texts` writes them.")
        for key, text in entries.items():
            _check_entry(overrides, key, text, texts)
        texts |= {key: text.strip() for key, text in entries.items()}
    if instructions:
        title = texts["instructions"].partition("\n")[0]
        texts["instructions"] = f"{title}\n{read_plain_text(instructions)}"
    return texts


def _check_entry(path: Path, key: str, text: object, defaults: dict[str, str]) -> None:
    if key not in defaults:
        raise TexcoreError(f"{path} has the unknown key {key!r}. {format_suggestion(key, defaults)}".strip())
    if not isinstance(text, str) or not text.strip():
        raise TexcoreError(f"{path}: {key} must be text, in quotes if it starts with a bracket; got {text!r}.")
    known_names, used_names = (set(re.findall(r"\{\w+\}", value)) for value in (defaults[key], text))
    if unknown_names := sorted(used_names - known_names):
        allowed = " and ".join(sorted(known_names)) or "no name in braces"
        raise TexcoreError(f"{path}: {key} can contain {allowed}; got {unknown_names[0]}.")
