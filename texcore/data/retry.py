"""The retry policy for downloads, and descriptions of their errors.

Errors come from requests, urllib, httpx (huggingface_hub 1) and httpx2 (huggingface_hub 2), often wrapped by another
library. They are therefore classified by the class names in their exception chain, which imports none of the clients.
"""

import logging
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from threading import Event
from typing import Any
from urllib.error import HTTPError

MAX_ATTEMPTS = 6
MAX_DELAY_SECONDS = 600
CONNECT_TIMEOUT_SECONDS = 5

_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_CONNECT_ERRORS = {"ConnectError", "ConnectTimeout", "NewConnectionError", "gaierror", "ConnectionRefusedError"}
_DISCONNECT_ERRORS = {"ConnectionError", "IncompleteRead", "ProtocolError", "NetworkError", "SSLError"}
# (class names, description, is transient). The first match applies.
_TRANSPORT_ERRORS = (
    ({"SSLCertVerificationError"}, "the server's TLS certificate could not be verified", False),
    ({"ProxyError"}, "the connection through the proxy failed", False),
    ({"gaierror"}, "the host name could not be resolved; check the network connection", True),
    (_CONNECT_ERRORS, "the server is unreachable; check the network connection", True),
    ({"OfflineModeIsEnabled"}, "HF_HUB_OFFLINE is set", False),
    ({"TimeoutError", "TimeoutException"}, "the server timed out", True),
    (_DISCONNECT_ERRORS, "the connection was closed before the response was complete", True),
)


@dataclass(frozen=True)
class Failure:
    """The cause of a download error. ``retry_after`` is the delay in seconds that the server requested."""

    description: str
    is_transient: bool = False
    is_unreachable: bool = False
    retry_after: float | None = None


def classify_error(error: BaseException) -> Failure:
    """Return the HTTP status or transport error in the chain of ``error``, or else the first line of its message."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for cause in chain:
        response: Any = getattr(cause, "response", None)
        if isinstance(cause, HTTPError):
            return _classify_status(cause.code, cause.headers)
        if hasattr(response, "status_code"):
            return _classify_status(response.status_code, response.headers)
    class_names = {base.__name__ for cause in chain for base in type(cause).__mro__}
    for names, description, is_transient in _TRANSPORT_ERRORS:
        if names & class_names:
            return Failure(description, is_transient, is_unreachable=bool(_CONNECT_ERRORS & class_names))
    return Failure(str(error).partition("\n")[0].rstrip(".") or "the transfer failed")


def is_download_error(error: Exception) -> bool:
    """Return whether ``error`` is an I/O or HTTP client error. hf_xet and torch.hub also raise ``RuntimeError``."""
    if isinstance(error, RuntimeError):
        return bool(re.search("CAS (service|client) error|invalid hash value", str(error), re.IGNORECASE))
    class_names = {base.__name__ for base in type(error).__mro__}
    return bool(class_names & {"OSError", "HTTPError", "HTTPException", "XetDownloadError"})


def _classify_status(status: int, headers: Any) -> Failure:
    description = f"the server responded with HTTP {status} {responses.get(status, '')}".strip()
    if status in (401, 403):
        description += " (the name is incorrect, or access is restricted)"
    is_transient = status in _TRANSIENT_STATUSES
    if not is_transient or (delay := _parse_retry_delay(status, headers)) is None:
        return Failure(description, is_transient)
    return Failure(f"{description} (retry after {delay:.0f} s)", delay <= MAX_DELAY_SECONDS, retry_after=delay)


def _parse_retry_delay(status: int, headers: Any) -> float | None:
    """Parse ``Retry-After`` (seconds or a date), or else the hub's ``RateLimit: "resolvers";r=0;t=SECONDS``."""
    retry_after = headers.get("Retry-After", "").strip()
    if retry_after.isdecimal():
        return float(retry_after)
    if date := parsedate_tz(retry_after):
        return max(0, mktime_tz(date) - time.time())
    reset = re.search(r"\br\s*=\s*0\s*;\s*t\s*=\s*(\d+)", headers.get("RateLimit", ""))
    return float(reset[1]) if reset and status == 429 else None


@dataclass
class RetryPolicy:
    """Retries transient errors after the server's requested delay, or else with exponential backoff.

    Until ``has_connected``, an unreachable server gets only two attempts, so that a machine with no network fails
    within seconds. Setting ``cancelled`` ends the waits of all threads.
    """

    has_connected: bool = False
    cancelled: Event = field(default_factory=Event)

    def call[T](self, operation: Callable[[], T], get_progress: Callable[[], int] = lambda: 0) -> T:
        """Return ``operation()``. The attempt count restarts whenever ``get_progress()`` reaches a new maximum."""
        attempt_count, max_progress = 0, get_progress()
        while True:
            try:
                result = operation()
                self.has_connected = True
                return result
            except Exception as error:
                failure = classify_error(error)
                self.has_connected |= not failure.is_unreachable
                attempt_count = 1 if get_progress() > max_progress else attempt_count + 1
                max_progress = max(max_progress, get_progress())
                if not failure.is_transient or attempt_count >= (MAX_ATTEMPTS if self.has_connected else 2):
                    raise
            # Add 1 s to the server's delay, which is rounded to whole seconds.
            delay = 2 ** (attempt_count - 1) if failure.retry_after is None else failure.retry_after + 1
            logging.getLogger(__name__).warning("Retrying the download in %.0f s: %s.", delay, failure.description)
            self.wait_for_retry(delay)

    def wait_for_retry(self, seconds: float) -> None:
        if self.cancelled.wait(seconds):
            raise CancelledError


@contextmanager
def detect_offline_hub() -> Iterator[None]:
    """Make huggingface_hub use only its cache if the hub is unreachable; it would retry each file for 23 s.

    The hub is probed before the first request, so a model that needs no request causes none.
    """
    from huggingface_hub import constants, get_session
    from huggingface_hub.errors import OfflineModeIsEnabled

    client = get_session()
    is_probed = False
    connect_error: Exception | None = None

    def check_connection(request: object) -> None:
        nonlocal is_probed, connect_error
        if not is_probed:
            is_probed = True
            try:
                client.head(constants.ENDPOINT, timeout=CONNECT_TIMEOUT_SECONDS)
            except Exception as error:
                connect_error = error if classify_error(error).is_unreachable else None
        if connect_error:
            raise OfflineModeIsEnabled(f"{constants.ENDPOINT} is unreachable") from connect_error

    client.event_hooks["request"].append(check_connection)
    try:
        yield
    finally:
        client.event_hooks["request"].remove(check_connection)
