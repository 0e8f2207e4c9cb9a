"""The programs around a real study, each on loopback: an X display, browsers, an HTTPS proxy and a landing page."""

import json
import os
import shutil
import socket
import subprocess
import threading
import urllib.request
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import websocket

from tests.support.experiment_server import (
    CHROMIUM,
    COUNT_OFFSETS_SCRIPT,
    LOOPBACK_ONLY_ARGUMENTS,
    find_free_port,
    wait_until,
)

SCREEN_SIZE = (1440, 900)
FIREFOX = shutil.which("firefox-esr") or "firefox"
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,  # so it reaches only addresses that the test gives as numbers
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "app.normandy.enabled": False,
    "browser.shell.checkDefaultBrowser": False,
}
_X_KEYS = {"left": "Left", "right": "Right", "bottom": "Down"}


def require_programs(*names):
    missing = [name for name in names if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


@contextmanager
def run_process(*command, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for_port(process, port):
    def is_listening():
        assert process.poll() is None, f"{process.args[0]} exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening)


@contextmanager
def open_x_display(directory):
    """Yield the environment of a new X display. Full screen resizes a window only under a window manager."""
    screen = ["-screen", "0", "{}x{}x24".format(*SCREEN_SIZE)]
    with run_process("Xvfb", "-displayfd", "1", "-nolisten", "tcp", *screen, stdout=subprocess.PIPE) as xvfb:
        environment = {name: value for name, value in os.environ.items() if name != "WAYLAND_DISPLAY"}
        environment |= {"DISPLAY": f":{int(xvfb.stdout.readline())}", "HOME": str(directory)}
        with run_process("openbox", "--startup", "touch ready", env=environment, cwd=directory):
            wait_until((directory / "ready").exists)
            yield environment


@contextmanager
def run_https_proxy(directory, upstream_port):
    """Yield the URL of Caddy in front of ``upstream_port``, under a path prefix, with a self-signed certificate."""
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    key_options = ["-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "cert.pem", "-days", "1"]
    subprocess.run(["openssl", "req", "-x509", *key_options, *subject], cwd=directory, check=True, capture_output=True)
    port = find_free_port()
    (directory / "Caddyfile").write_text(f"""{{
        admin off
        auto_https off
        skip_install_trust
    }}
    https://127.0.0.1:{port} {{
        bind 127.0.0.1
        tls cert.pem key.pem
        handle_path /study/* {{
            reverse_proxy 127.0.0.1:{upstream_port}
        }}
    }}
    """)
    environment = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(directory))
    with run_process(shutil.which("caddy"), "run", "--config", "Caddyfile", cwd=directory, env=environment) as caddy:
        wait_for_port(caddy, port)
        yield f"https://127.0.0.1:{port}/study/"


class _LandingHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<p>The recruiting site</p>")

    def log_message(self, *_):
        pass


@contextmanager
def run_landing_page():
    """Yield the URL of a server that stands in for the recruiting site."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _LandingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


class _WindowedPage:
    """A tab in a real window, whose keys come from the X server.

    Playwright cannot stand in: it needs its own build of Firefox, and in Chromium its focus emulation stops full screen
    from resizing the window. Subclasses implement the browser's protocol.
    """

    def __init__(self, connection, environment):
        self._connection, self._environment, self._command_id = connection, environment, 0

    def _send_command(self, method, **parameters):
        self._command_id += 1
        self._connection.send(json.dumps({"id": self._command_id, "method": method, "params": parameters}))
        while (reply := json.loads(self._connection.recv())).get("id") != self._command_id:
            if reply.get("method") == "Page.javascriptDialogOpening":
                accept = {"id": 0, "method": "Page.handleJavaScriptDialog", "params": {"accept": True}}
                self._connection.send(json.dumps(accept))
        return reply.get("result", reply)

    def wait_for_script(self, expression):
        """Return the first truthy value of ``expression``. It has none while the page is being replaced."""
        return wait_until(lambda: self.evaluate_script(expression))

    def reload_page(self):
        self.evaluate_script("window.isStale = true")
        self._reload_page()
        self.wait_for_script("!window.isStale")

    def press_buttons(self, *labels):
        """Move each button to the page's corner and click there, so that a resize cannot make the click miss."""
        for label in labels:
            self.wait_for_script(f"""[...document.querySelectorAll("button:enabled")]
                .filter((button) => button.innerText === {json.dumps(label)})
                .map((button) => (button.style.cssText = "position: fixed; top: 0; left: 0; z-index: 9"))
                .length""")
            self._click_corner()

    def press_key(self, name):
        subprocess.run(["xdotool", "key", name], env=self._environment, check=True)

    def wait_for_offset(self):
        self.wait_for_script("window.offsets > 0 && window.offsets--")

    def press_response_key(self, key):
        self.wait_for_offset()
        self.press_key(_X_KEYS[key])


class ChromiumPage(_WindowedPage):
    """Uses the Chrome DevTools Protocol."""

    def open_url(self, url, script=""):
        self._send_command("Page.enable")
        self._send_command("Page.addScriptToEvaluateOnNewDocument", source=COUNT_OFFSETS_SCRIPT + script)
        self._send_command("Page.navigate", url=url)
        self._send_command("Page.bringToFront")

    def evaluate_script(self, expression):
        return self._send_command("Runtime.evaluate", expression=expression).get("result", {}).get("value")

    def _reload_page(self):
        self._send_command("Page.reload")

    def _click_corner(self):
        for kind in ("mousePressed", "mouseReleased"):
            self._send_command("Input.dispatchMouseEvent", type=kind, x=20, y=20, button="left", clickCount=1)


class FirefoxPage(_WindowedPage):
    """Uses WebDriver BiDi."""

    def open_url(self, url):
        self._send_command("session.new", capabilities={})
        self._context = self._send_command("browsingContext.create", type="tab")["context"]
        self._send_command("script.addPreloadScript", functionDeclaration=f"() => {{{COUNT_OFFSETS_SCRIPT}}}")
        self._send_command("browsingContext.navigate", context=self._context, url=url, wait="complete")
        self._send_command("browsingContext.activate", context=self._context)  # full screen needs the focus

    def evaluate_script(self, expression):
        target = {"context": self._context}
        reply = self._send_command("script.evaluate", expression=expression, target=target, awaitPromise=False)
        return reply.get("result", {}).get("value")

    def _reload_page(self):
        self._send_command("browsingContext.reload", context=self._context, wait="complete")

    def _click_corner(self):
        actions = [{"type": "pointerMove", "x": 20, "y": 20}]
        actions += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        sources = [{"type": "pointer", "id": "mouse", "actions": actions}]
        self._send_command("input.performActions", context=self._context, actions=sources)


def _connect_websocket(url):
    return closing(websocket.create_connection(url, 120, suppress_origin=True, http_no_proxy=["*"]))


@contextmanager
def open_chromium_page(profile, environment):
    """Yield the page of a 900 × 760 window."""
    port, opener = find_free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    options = ["--no-sandbox", "--no-first-run", "--disable-gpu", "--disable-component-update", "--disable-extensions"]
    options += ["--disable-dev-shm-usage", "--password-store=basic", "--test-type", "--window-size=900,760"]
    options += [f"--user-data-dir={profile}", f"--remote-debugging-port={port}", *LOOPBACK_ONLY_ARGUMENTS]

    def list_page_urls():
        with opener.open(f"http://127.0.0.1:{port}/json") as reply:
            return [target["webSocketDebuggerUrl"] for target in json.load(reply) if target["type"] == "page"]

    with run_process(CHROMIUM, *options, "about:blank", env=environment) as chromium:
        wait_for_port(chromium, port)
        with _connect_websocket(wait_until(list_page_urls)[0]) as connection:
            yield ChromiumPage(connection, environment)


@contextmanager
def open_firefox_page(profile, environment):
    port = find_free_port()
    profile.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--no-remote", "--profile", profile, "--remote-debugging-port", port, "about:blank"]
    with run_process(*command, env=environment | {"MOZ_CRASHREPORTER_DISABLE": "1"}) as firefox:
        wait_for_port(firefox, port)
        wait_until((profile / "WebDriverBiDiServer.json").exists)
        with _connect_websocket(f"ws://127.0.0.1:{port}/session") as connection:
            yield FirefoxPage(connection, environment)
