"""Headless Chromium, spoken to over WebDriver."""

import base64
import contextlib
import os
import shutil
import signal
import subprocess

import requests

from support.harness import TIMEOUT, wait_until
from support.servers.cloud import free_port

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
NO_BROWSER = "chromium and chromedriver are not both on PATH"
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
FLAGS = """
    --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update
    --disable-sync --disable-dev-shm-usage --no-proxy-server --force-prefers-reduced-motion --hide-scrollbars""".split()
# The browser can look up no name, so it reaches nothing but the test's server.
FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")


# WebDriver's names of keys.
CONTROL, ENTER, TAB, ESCAPE, DOWN, BACKSPACE = "\ue009", "\ue007", "\ue004", "\ue00c", "\ue015", "\ue003"


class Browser:
    def __init__(self, url, downloads):
        self.url, self.downloads = url, downloads

    def call(self, method, path, **body):
        response = requests.request(method, self.url + path, json=body if method == "POST" else None, timeout=TIMEOUT)
        assert response.ok, response.text[:1000]
        return response.json()["value"]

    def open(self, url):
        self.call("POST", "/url", url=url)

    def reload(self):
        self.call("POST", "/refresh")

    def run(self, script, *arguments):
        return self.call("POST", "/execute/sync", script=script, args=arguments)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def rows(self, heading):
        """The cells of the grid under a heading."""
        script = """
            const heading = [...document.querySelectorAll('h2')].find(e => e.textContent == arguments[0]);
            const card = heading?.closest('.card');
            return [...card?.querySelectorAll('tbody tr') ?? []].map(row => [...row.cells].map(c => c.textContent))"""
        return self.run(script, heading)

    def find(self, selector, text=None):
        """Waits for an element that is at rest, and gives its path."""
        script = """
            const [selector, text] = arguments;
            return [...document.querySelectorAll(selector)]
              .find(e => (text == null || e.textContent == text) && e.getAnimations().length == 0)"""
        return "/element/" + wait_until(lambda: self.run(script, selector, text))[ELEMENT]

    def click(self, selector, text=None):
        self.call("POST", self.find(selector, text) + "/click")

    def type(self, selector, keys):
        element = self.find(selector)
        self.call("POST", element + "/clear")
        self.call("POST", element + "/value", text=keys)

    def paste(self, selector, text):
        """Replaces a field's text in one step, as a paste over all of it does."""
        self.run("arguments[0].select()", {ELEMENT: self.find(selector).removeprefix("/element/")})
        self.devtools("Input.insertText", text=text)

    def press(self, *keys):
        """Each of `keys` is held down together, and let go before the next."""
        steps = [(kind, key) for chord in keys for kind in ("keyDown", "keyUp") for key in chord]
        actions = [{"type": kind, "value": key} for kind, key in steps]
        self.call("POST", "/actions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def mouse(self, *actions):
        self.call("POST", "/actions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def point_at(self, selector, text=None):
        element = self.find(selector, text).removeprefix("/element/")
        self.mouse({"type": "pointerMove", "duration": 0, "origin": {ELEMENT: element}, "x": 0, "y": 0})

    def click_in_place(self, times=1):
        """Clicks whatever is under the pointer now."""
        self.mouse(*[{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}] * times)

    def downloaded(self, name):
        file = self.downloads / name
        wait_until(file.exists)
        content = file.read_bytes()
        file.unlink()
        return content

    def devtools(self, command, **parameters):
        return self.call("POST", "/goog/cdp/execute", cmd=command, params=parameters)

    def resize(self, width, height, mobile=False):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self):
        return base64.b64decode(self.call("GET", "/screenshot"))

    def complaints(self):
        """Exceptions and breaches of the content security policy since the last call."""
        entries = self.call("POST", "/se/log", type="browser")
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE" and entry["source"] != "network"]


@contextlib.contextmanager
def chromium(folder):
    port = free_port()
    with (folder / "chromedriver.log").open("w") as log:
        environment = os.environ | {"HOME": str(folder)}
        driver = subprocess.Popen(
            [DRIVER, f"--port={port}"], env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        wait_until(lambda: "started successfully" in (folder / "chromedriver.log").read_text())
        # Chromium's sandbox does not start as root.
        flags = [*FLAGS, f"--user-data-dir={folder}/profile", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        wanted = {"goog:chromeOptions": {"binary": CHROMIUM, "args": flags}, "goog:loggingPrefs": {"browser": "ALL"}}
        browser = Browser(f"http://127.0.0.1:{port}/session", folder / "downloads")
        browser.url += "/" + browser.call("POST", "", capabilities={"alwaysMatch": wanted})["sessionId"]
        browser.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(browser.downloads))
        browser.resize(1280, 800)
        yield browser
        browser.call("DELETE", "")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(driver.pid, signal.SIGKILL)
        driver.wait(TIMEOUT)
