"""Downloads, against a loopback server with scripted faults."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate

import pytest

import texcore as tc
from tests.support.download_server import (
    CHUNK_SIZE,
    REVISION,
    WAIT_FOR_RETRY,
    create_server,
    get_closed_url,
    set_endpoint,
)
from texcore.data import BENCHMARKS, download, fetch, transfer
from texcore.data.judgements import JUDGEMENTS
from texcore.data.retry import MAX_ATTEMPTS, RetryPolicy
from texcore.files import get_data_directory

FMD_NAMES = [f"image/c{c}/{n}.jpg" for c in range(10) for n in range(100)]


@pytest.fixture
def serve(monkeypatch):
    """Return a function that serves an archive and returns the options that fetch it."""
    for server in create_server(monkeypatch):
        yield lambda content, server=server: publish_archive(server, content)


def publish_archive(server, content):
    server.files["/archive"] = content
    return {"url": f"{server.url}/archive", "checksum": f"sha256:{hashlib.sha256(content).hexdigest()}"}


def list_stored_files():
    return [path for path in get_data_directory().rglob("*") if path.is_file() and path.suffix != ".lock"]


def create_zip(names, padding=0):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, name + " " * padding)
    return buffer.getvalue()


def create_tar(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for member in members:
            archive.addfile(member)
    return buffer.getvalue()


def test_zip_is_fetched_once_with_progress(server, capsys):
    options = publish_archive(server, create_zip(FMD_NAMES))
    assert len(fetch("fmd", **options)) == 1000
    assert "100%" in capsys.readouterr().err
    assert len(fetch("fmd", **options)) == 1000
    assert len(server.requests["/archive"]) == 1
    assert len(list_stored_files()) == 1000


def test_tar_is_fetched(serve):
    materials = ["aluminium_foil", *"abcdefghij"]
    names = [f"KTH-TIPS2-b/{m}/sample_{s}/{n}.png" for m in materials for s in "abcd" for n in range(108)]
    assert len(fetch("kth-tips2-b", **serve(create_tar(map(tarfile.TarInfo, names))))) == 4752


@pytest.mark.parametrize(
    ("content", "change", "message"),
    [
        (create_zip(FMD_NAMES), lambda options: options | {"checksum": None}, "does not match"),
        (create_zip(FMD_NAMES), lambda options: options | {"url": options["url"] + "-gone"}, "404"),
        (create_zip(FMD_NAMES[:-1]), dict, "c9 has 99"),
        (b"<html>Sign in</html>", dict, "not unpacked"),
    ],
    ids=["checksum", "missing", "incomplete", "not an archive"],
)
def test_invalid_download_leaves_no_files(serve, content, change, message):
    with pytest.raises(tc.NotAvailableError, match=message):
        fetch("fmd", **change(serve(content)))
    assert not (get_data_directory() / "fmd").exists()
    assert not [path for path in list_stored_files() if path.suffix != ".validator"]


@pytest.mark.parametrize("link", [False, True])
def test_tar_member_outside_destination_is_rejected(serve, tmp_path, link):
    member = tarfile.TarInfo("link" if link else "../../../escaped")
    if link:
        member.type, member.linkname = tarfile.SYMTYPE, str(tmp_path)
    with pytest.raises(tc.NotAvailableError, match="not unpacked"):
        fetch("dtd", **serve(create_tar([member])))
    assert not (tmp_path / "escaped").exists()


def test_zip_member_stays_inside_destination(serve, tmp_path):
    fetch("fmd", **serve(create_zip([*FMD_NAMES, "../../../escaped"])))
    assert list(tmp_path.rglob("escaped")) == [get_data_directory() / "fmd/escaped"]


def test_oversized_archive_is_rejected(serve, monkeypatch):
    monkeypatch.setattr(download, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(tc.NotAvailableError, match="more than 1,000 bytes"):
        fetch("fmd", **serve(create_zip(FMD_NAMES)))


def test_archive_without_checksum_requires_unverified(serve):
    with pytest.raises(tc.NotAvailableError, match="--unverified"):
        fetch("outex10", url=serve(b"")["url"])


def test_existing_files_are_not_replaced(serve, make_images):
    user_file = make_images(["user.png"], "data/fmd") / "user.png"
    with pytest.raises(tc.NotAvailableError, match="first move"):
        fetch("fmd", **serve(create_zip(FMD_NAMES)))
    assert user_file.exists()


def test_unknown_checksum_algorithm_is_rejected(serve):
    with pytest.raises(tc.TexcoreError, match="Unknown checksum algorithm 'sha265'"):
        fetch("fmd", url=serve(b"")["url"], checksum="sha265:00")


@pytest.mark.parametrize(
    ("faults", "expected_delays"),
    [
        ([(503, {}), (500, {}), (429, {})], [1, 2, 4]),
        ([(503, {"Retry-After": "40"})], [41]),
        ([(429, {"Retry-After": formatdate(0, usegmt=True)})], [1]),
        ([(429, {"Retry-After": "invalid", "RateLimit": '"resolvers";r=0;t=280'})], [281]),
        ([(503, {"RateLimit": '"resolvers";r=10;t=280'})], [1]),
    ],
)
def test_transient_status_is_retried_after_requested_delay(server, faults, expected_delays):
    server.faults["/archive"] = list(faults)
    assert len(fetch("fmd", **publish_archive(server, create_zip(FMD_NAMES)))) == 1000
    assert server.delays == expected_delays


@pytest.mark.parametrize(
    ("fault", "message", "request_count"),
    [
        ((401, {}), "HTTP 401 Unauthorized", 1),
        ((403, {}), "HTTP 403 Forbidden", 1),
        ((404, {}), "HTTP 404 Not Found", 1),
        ((429, {"Retry-After": "86400"}), "retry after 86400 s", 1),
        ((503, {}), "HTTP 503 Service Unavailable", MAX_ATTEMPTS),
        (None, "does not match the checksum", 1),
        ("stall", "timed out", MAX_ATTEMPTS),
    ],
)
def test_failure_has_description_and_bounded_request_count(server, monkeypatch, fault, message, request_count):
    if fault == "stall":
        monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", (5, 0.1))
    server.faults["/archive"] = [fault] * 20
    with pytest.raises(tc.NotAvailableError, match=message):
        fetch("fmd", url=publish_archive(server, b"content")["url"])
    assert len(server.requests["/archive"]) == request_count


@pytest.mark.parametrize("name", ["fmd", "batik"])
def test_unreachable_server_fails_after_one_retry(server, name):
    with pytest.raises(tc.NotAvailableError, match="the server is unreachable"):
        fetch(name, url=get_closed_url())
    assert server.delays == [1]


def test_dropped_connections_resend_no_bytes(server):
    content = create_zip(FMD_NAMES, padding=1000)
    server.faults["/archive"] = ["drop"] * (MAX_ATTEMPTS + 2)
    assert len(fetch("fmd", **publish_archive(server, content))) == 1000
    assert server.sent_byte_count == len(content)


def test_dropped_connections_without_progress_exhaust_attempts(server):
    server.supports_range = False
    server.faults["/archive"] = ["drop"] * 20
    with pytest.raises(tc.NotAvailableError, match="connection was closed"):
        fetch("fmd", **publish_archive(server, create_zip(FMD_NAMES, padding=100)))
    assert len(server.requests["/archive"]) == MAX_ATTEMPTS


@pytest.mark.parametrize("change", ["none", "range ignored", "corrupt", "oversized", "remote file"])
def test_next_call_resumes_or_replaces_partial_file(server, monkeypatch, change):
    monkeypatch.setitem(BENCHMARKS, "fmd", replace(BENCHMARKS["fmd"], checksum=None))
    content = create_zip(FMD_NAMES, padding=100)
    options = publish_archive(server, content)
    if change == "remote file":
        options |= {"checksum": None, "unverified": True}
    server.faults["/archive"] = ["drop", (404, {})]
    with pytest.raises(tc.NotAvailableError):
        fetch("fmd", **options)
    assert not (get_data_directory() / "fmd").exists()
    (part,) = get_data_directory().rglob("*.part")
    expected_byte_count = len(content)
    match change:
        case "none":
            expected_byte_count -= CHUNK_SIZE
        case "range ignored":
            server.supports_range = False
        case "corrupt":
            part.write_bytes(bytes(CHUNK_SIZE))
            expected_byte_count += len(content) - CHUNK_SIZE
        case "oversized":
            part.write_bytes(content * 2)
        case "remote file":
            server.files["/archive"] = create_zip(FMD_NAMES[::-1], padding=100)
    server.sent_byte_count = 0
    assert len(fetch("fmd", **options)) == 1000
    assert server.sent_byte_count == expected_byte_count


def test_killed_process_releases_lock_and_keeps_bytes(server):
    content = create_zip(FMD_NAMES, padding=100)
    options = publish_archive(server, content)
    server.faults["/archive"] = ["stall"]
    with subprocess.Popen(
        [sys.executable, "-c", f"from texcore.data import fetch; fetch('fmd', **{options})"]
    ) as child:
        while child.poll() is None and not any(path.stat().st_size for path in get_data_directory().rglob("*.part")):
            time.sleep(0.02)
        child.kill()
    assert len(fetch("fmd", **options)) == 1000
    assert server.sent_byte_count == len(content)
    assert server.requests["/archive"][1]["Range"] == f"bytes={CHUNK_SIZE}-"


def test_concurrent_calls_download_once(server):
    options = publish_archive(server, create_zip(FMD_NAMES))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: len(fetch("fmd", **options)), range(3))) == [1000] * 3
    assert len(server.requests["/archive"]) == 1


def publish_repository(server, monkeypatch, names=("Aceh/a b.jpg", "Aceh/c#.jpg", "Bali/b.png")):
    """Serve `names` as the batik set, listed on two pages, and return their URL paths. JPEG files use Git LFS."""
    monkeypatch.setitem(BENCHMARKS, "batik", replace(BENCHMARKS["batik"], read=lambda _, root: tc.load_dataset(root)))
    repository = BENCHMARKS["batik"].url.removeprefix("hf://")
    files = {f"{repository}/resolve/{REVISION}/{name}": name.encode() for name in names}
    entries = [{"type": "directory", "path": "Aceh"}]
    for name in names:
        blob_id = hashlib.sha1(f"blob {len(name)}\0{name}".encode()).hexdigest()
        lfs = {"oid": "0" * 40, "lfs": {"oid": hashlib.sha256(name.encode()).hexdigest()}}
        entries.append({"type": "file", "path": name, "oid": blob_id} | (lfs if name.endswith(".jpg") else {}))
    first_page = f"/api/{repository}/tree/{REVISION}?recursive=true"
    server.headers[first_page] = {"Link": f'<{server.url}/page2>; rel="next"'}
    server.files |= {first_page: json.dumps(entries[:2]).encode(), "/page2": json.dumps(entries[2:]).encode()}
    server.files |= {f"/{path}": content for path, content in files.items()}
    return [f"/{path}" for path in files]


def test_hub_download_honours_rate_limit_and_sends_no_token_to_mirror(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_placeholder")
    paths = publish_repository(server, monkeypatch)
    server.faults["/page2"] = [(503, {})]
    server.faults[paths[1]] = [(429, {"RateLimit": '"resolvers";r=0;t=200'})]
    assert fetch("batik", url=server.url).ids.tolist() == ["Aceh/a b.jpg", "Aceh/c#.jpg", "Bali/b.png"]
    assert server.delays == [1, 201]
    assert not any("Authorization" in headers for requests in server.requests.values() for headers in requests)


def test_hub_receives_token(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_placeholder")
    set_endpoint(monkeypatch, server.url)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    paths = publish_repository(server, monkeypatch)
    fetch("batik")
    assert server.requests[paths[0]][0]["Authorization"] == "Bearer hf_placeholder"


def test_hub_failure_keeps_finished_files_unpublished(server, monkeypatch):
    paths = publish_repository(server, monkeypatch)
    server.faults[paths[-1]] = [(503, {})] * MAX_ATTEMPTS
    for url, message in ((server.url, "HTTP 503"), (get_closed_url(), "unreachable")):
        with pytest.raises(tc.NotAvailableError, match=message):
            fetch("batik", url=url)
        assert not (get_data_directory() / "batik").exists()
    next(get_data_directory().rglob("a b.jpg")).write_bytes(b"corrupt")
    assert len(fetch("batik", url=server.url)) == 3
    assert [len(server.requests[path]) for path in paths] == [2, 1, MAX_ATTEMPTS + 1]


def test_keyboard_interrupt_ends_rate_limit_waits(server, monkeypatch):
    paths = publish_repository(server, monkeypatch)
    server.faults[paths[0]] = [(503, {})]
    server.faults[paths[1]] = [(429, {"Retry-After": "60"})]
    is_waiting = threading.Event()

    def raise_interrupt_or_wait(policy, seconds):
        if seconds == 1:
            is_waiting.wait(10)
            raise KeyboardInterrupt
        is_waiting.set()
        WAIT_FOR_RETRY(policy, seconds)

    monkeypatch.setattr(RetryPolicy, "wait_for_retry", raise_interrupt_or_wait)
    with pytest.raises(KeyboardInterrupt):
        fetch("batik", url=server.url)
    assert len(server.requests[paths[1]]) == 1
    assert len(fetch("batik", url=server.url)) == 3


def test_hub_path_outside_data_set_is_rejected(server, monkeypatch):
    publish_repository(server, monkeypatch, ["../../../outside.jpg"])
    with pytest.raises(tc.NotAvailableError, match="outside the data set"):
        fetch("batik", url=server.url)


def test_judgements_are_fetched_and_verified(serve):
    url = serve(b"content")["url"].rpartition("/")[0]
    wallis = replace(JUDGEMENTS["wallis2017"], url=url, files={"a.csv": ("archive", "0" * 64)})
    with pytest.raises(tc.NotAvailableError, match="could not be downloaded"):
        wallis.get_paths(download=True)
    with pytest.raises(tc.NotAvailableError, match="texcore data fetch wallis2017"):
        wallis.get_paths()
    (path,) = replace(wallis, files={"a.csv": ("archive", hashlib.sha256(b"content").hexdigest())}).get_paths(
        download=True
    )
    assert path.read_bytes() == b"content"
