"""The addresses to which a study sends a participant at the end."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from texcore.errors import TexcoreError

PROLIFIC_URL = "https://app.prolific.com/submissions/complete?cc="


class Redirects(NamedTuple):
    """Each URL is empty if the page stays open instead. The field names are keys of ``experiment.json``."""

    completion_url: str = ""
    screen_out_url: str = ""
    no_consent_url: str = ""


def parse_redirects(*, completion: str = "", screen_out: str = "", no_consent: str = "") -> Redirects:
    """Convert each argument, a Prolific code or a URL, to a URL. Neither of the others may disclose ``completion``."""
    completion_url = _parse_url("--completion", completion)
    refusal_urls = []
    for option, value in (("--screen-out", screen_out), ("--no-consent", no_consent)):
        url = _parse_url(option, value)
        code = _get_code(completion_url)
        if url and (
            url == completion_url or (code and code in (_get_code(url) or unquote(urlsplit(url).query).upper()))
        ):
            raise TexcoreError(
                f"{option} must not contain the code or address of --completion, which anyone could then get without "
                f"taking part; got {value!r}. Create a separate code."
            )
        refusal_urls.append(url)
    return Redirects(completion_url, *refusal_urls)


def _get_code(url: str) -> str:
    """Return the Prolific code of ``url`` in upper case, or an empty string."""
    return parse_qs(urlsplit(url).query).get("cc", [""])[0].upper()


def _parse_url(option: str, value: str) -> str:
    if not (value := value.strip()):
        return ""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,128}", value):
        return PROLIFIC_URL + value
    with suppress(ValueError):  # a malformed host or port
        parts = urlsplit(value)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", value):
            return value
    raise TexcoreError(
        f"{option} must be a Prolific code (letters and digits), or an address that starts with https:// or http://; "
        f"got {value!r}."
    )
