"""A real server and a real browser on loopback, for the experiment's tests and benchmark."""

import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

from texcore.psychophysics.database import iter_trials

KEYS = {"left": "ArrowLeft", "right": "ArrowRight", "bottom": "ArrowDown"}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
#: Chromium can then resolve no host name, so it reaches only 127.0.0.1.
LOOPBACK_ONLY_ARGUMENTS = [
    "--no-proxy-server",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Counts stimulus offsets without the page's cooperation: the cross turns black when the discs disappear.
COUNT_OFFSETS_SCRIPT = """
window.offsets = 0;
const fill = CanvasRenderingContext2D.prototype.fillRect;
CanvasRenderingContext2D.prototype.fillRect = function (x, y, width, height) {
  if (this.fillStyle === "#000000" && width > height) window.offsets += 1;
  return fill.call(this, x, y, width, height);
};
"""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(get_result, timeout=60):
    """Return the first truthy value of ``get_result()``."""
    deadline = time.monotonic() + timeout
    while not (result := get_result()):
        assert time.monotonic() < deadline, f"The condition was not met within {timeout} s."
        time.sleep(0.05)
    return result


class Server:
    def __init__(self, directory, *options, port=None, stdout=subprocess.DEVNULL):
        port = self.port = port or find_free_port()
        self.directory, self.stdout = directory, stdout
        self.url = f"http://127.0.0.1:{port}/"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.command = [sys.executable, "-m", "texcore", "experiment", "serve", directory, f"--port={port}", *options]

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=self.stdout)
        while self.send_request("")[0] is None:
            assert self.process.poll() is None
            time.sleep(0.05)
        return self

    def kill(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, kill

    def send_request(self, path, message=None, content_type="application/json", **headers):
        """Return the status and the body, or (None, None) if the server is unreachable."""
        body = None if message is None else json.dumps(message).encode()
        request = urllib.request.Request(self.url + path, body, {"Content-Type": content_type, **headers})
        try:
            with self.opener.open(request, timeout=60) as reply:
                return reply.status, json.load(reply) if body else reply.read()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read()
        except (OSError, json.JSONDecodeError, urllib.request.http.client.HTTPException):
            return None, None


def create_response(trial, key="left", **overrides):
    timing = {"rt_ms": 600, "exposure_ms": 200, "frames": 12, "refresh_hz": 60, "fixation_ms": 400, "disc_px": 256}
    return {"trial": trial, "response": key, "focus_lost": False, "fullscreen": True} | timing | overrides


@contextmanager
def open_browser():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=LOOPBACK_ONLY_ARGUMENTS)
        yield browser
        browser.close()


def create_context(browser, **options):
    """Return a new profile of ``browser``, whose pages count stimulus offsets and accept dialogs."""
    context = browser.new_context(**({"viewport": {"width": 1100, "height": 760}} | options))
    context.add_init_script(COUNT_OFFSETS_SCRIPT)
    context.on("dialog", lambda dialog: dialog.accept())
    return context


@contextmanager
def open_browser_page():
    with open_browser() as browser:
        yield create_context(browser).new_page()


def press_buttons(page, *labels):
    for label in labels:
        page.get_by_role("button", name=label, exact=True).click()


def wait_for_offset(page):
    page.wait_for_function("() => window.offsets > 0 && window.offsets--", polling=20)


def press_response_key(page, key):
    """Wait for the next stimulus offset, then press the arrow key for the position ``key``."""
    wait_for_offset(page)
    page.keyboard.press(KEYS[key])


def read_database(path: Path) -> pd.DataFrame:
    """Return all the chunks of :func:`iter_trials` as one table."""
    return pd.concat(iter_trials(path))
