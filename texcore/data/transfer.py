"""Resumable, verified HTTP downloads of single files and of Hugging Face data sets."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import requests
from tqdm.auto import tqdm

from texcore.cache import hash_values
from texcore.data.retry import CONNECT_TIMEOUT_SECONDS, RetryPolicy

TIMEOUT_SECONDS = (CONNECT_TIMEOUT_SECONDS, 30)  # connect, read
THREAD_COUNT = 8


class Downloader:
    """Keeps partial files in ``staging_directory``, which the caller must lock. Failures raise ``OSError``."""

    def __init__(self, staging_directory: Path) -> None:
        self.staging_directory = staging_directory
        self.policy = RetryPolicy()
        self.session = requests.Session()
        self.session.headers["Accept-Encoding"] = "identity"  # byte ranges must refer to the stored bytes

    def download_file(self, url: str, checksum: str | None, show_progress: bool = True) -> Path:
        """Return a complete, verified copy of ``url`` in the staging directory, resuming any partial one."""
        path = self.staging_directory / hash_values(url, checksum)[:16]
        if _is_valid_file(path, checksum):
            return path
        part = path.with_suffix(".part")
        transfer = partial(self._download_remainder, url, part, bool(checksum), show_progress)
        for _ in range(2):
            is_resumed = self.policy.call(transfer, partial(_get_size, part))
            if _is_valid_file(part, checksum):
                return part.replace(path)
            part.unlink()
            if not is_resumed:  # otherwise the partial file may have been corrupt: restart from byte 0
                break
        raise OSError(f"the content of {url.rpartition('/')[2]} does not match the checksum {checksum}")

    def _download_remainder(self, url: str, part: Path, has_checksum: bool, show_progress: bool) -> bool:
        """Complete ``part``, and return whether its existing bytes were kept."""
        validator_path = part.with_suffix(".validator")
        validator = validator_path.read_text(encoding="utf-8") if validator_path.is_file() else ""
        # Resume only if a change of the remote file would be detected.
        offset = _get_size(part) if validator or has_checksum else 0
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        if offset and validator:
            headers["If-Range"] = validator
        with self.session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            etag = response.headers.get("ETag", "W/")  # If-Range does not accept a weak ETag
            remote_validator = response.headers.get("Last-Modified", "") if etag.startswith("W/") else etag
            if offset and response.status_code in (206, 416):
                is_contiguous = response.headers.get("Content-Range", "").startswith(f"bytes {offset}-")
                if not is_contiguous or (not has_checksum and remote_validator != validator):
                    part.unlink()
                    return self._download_remainder(url, part, has_checksum, show_progress)
            else:
                response.raise_for_status()
                offset = 0
            length = response.headers.get("Content-Length", "")
            total = offset + int(length) if length.isdecimal() else None
            with (
                part.open("ab" if offset else "wb") as file,
                tqdm(total=total, initial=offset, unit="B", unit_scale=True, disable=not show_progress) as progress,
            ):
                validator_path.write_text(remote_validator, encoding="utf-8")
                for chunk in response.iter_content(2**16):
                    file.write(chunk)
                    progress.update(len(chunk))
        return offset > 0

    def download_repository(self, repository: str, revision: str, mirror: str | None) -> Path:
        """Return a directory with every file of a hub data set at ``revision``. A mirror gets no token.

        ``snapshot_download`` is not used: it can return an incomplete directory when the hub is unreachable, sends
        a HEAD request before each GET, and does not retry a GET that fails with HTTP 5xx.
        """
        from huggingface_hub import constants, get_token, hf_hub_url

        if constants.HF_HUB_OFFLINE:
            raise OSError("HF_HUB_OFFLINE is set")
        endpoint = (mirror or constants.ENDPOINT).rstrip("/")
        if not mirror and not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN and (token := get_token()):
            self.session.headers["Authorization"] = f"Bearer {token}"  # requests drops it on a cross-host redirect
        checksums = self._list_checksums(f"{endpoint}/api/datasets/{repository}/tree/{revision}?recursive=true")
        output_directory = self.staging_directory / hash_values(checksums)[:16]

        def download_entry(name: str) -> None:
            path = output_directory / name
            if ".." in Path(name).parts or not path.is_relative_to(output_directory):
                raise OSError(f"the file list contains a path outside the data set: {name!r}")
            if not _is_valid_file(path, checksums[name]):
                url = hf_hub_url(repository, name, repo_type="dataset", revision=revision, endpoint=endpoint)
                path.parent.mkdir(parents=True, exist_ok=True)
                self.download_file(url, checksums[name], show_progress=False).replace(path)

        pool = ThreadPoolExecutor(THREAD_COUNT)
        try:
            list(tqdm(pool.map(download_entry, checksums), total=len(checksums), unit="file"))
        finally:
            self.policy.cancelled.set()
            pool.shutdown(cancel_futures=True)
        return output_directory

    def _list_checksums(self, url: str | None) -> dict[str, str]:
        """Return the checksum of each file in the paginated tree listing at ``url``."""
        checksums = {}
        while url:
            response = self.policy.call(partial(self._get_page, url))
            try:
                for entry in response.json():
                    if entry["type"] == "file":
                        lfs = entry.get("lfs")
                        checksums[entry["path"]] = f"sha256:{lfs['oid']}" if lfs else f"git:{entry['oid']}"
            except (ValueError, KeyError, TypeError):
                raise OSError("the response is not a Hugging Face file list") from None
            url = response.links.get("next", {}).get("url")
        return checksums

    def _get_page(self, url: str) -> requests.Response:
        response = self.session.get(url, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return response


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _is_valid_file(path: Path, checksum: str | None) -> bool:
    """Return whether ``path`` exists and matches ``checksum``, if one is given.

    ``checksum`` is ``[ALGORITHM:]HEX``, SHA-256 by default; the algorithm ``git`` denotes a Git blob id.
    """
    if not checksum or not path.is_file():
        return path.is_file()
    algorithm, _, expected = checksum.lower().rpartition(":")
    digest = hashlib.sha1(b"blob %d\0" % _get_size(path)) if algorithm == "git" else hashlib.new(algorithm or "sha256")
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == expected
