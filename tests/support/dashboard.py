"""What the tests of the dashboard's pages share."""

import pytest

from support.clients.browser import CHROMIUM, CONTROL, DRIVER, ENTER, NO_BROWSER, chromium
from support.harness import BINLOG, wait_until

QUICK_FOLDS = "'self-optimizing.minor.trigger.interval' = '1s'"
ODD = """<img src=x onerror=alert(1)> '"; --  %2F/#?\\`é表"""


@pytest.fixture(scope="session")
def running_browser(tmp_path_factory):
    if not (CHROMIUM and DRIVER):
        pytest.skip(NO_BROWSER)
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def browser(running_browser, lake, monkeypatch):
    """The test fails if a page throws, or breaks its content security policy."""
    monkeypatch.delenv("MOULIN_TOKENS", raising=False)
    running_browser.resize(1280, 800)
    running_browser.mouse({"type": "pointerMove", "duration": 0, "x": 0, "y": 0})
    yield running_browser
    complaints = running_browser.complaints()
    running_browser.open("about:blank")
    assert complaints == []


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def visit(browser, server, page=""):
    browser.open(f"http://127.0.0.1:{server.port}/#/{page}")


def refresh(browser):
    """Has the page ask the server at once, as it does on coming into view, and waits until it has drawn the answer."""
    script = """
        const done = arguments[0], fetchOnce = window.fetch;
        let open = 0;
        window.fetch = async (...request) => {
          open++;
          const response = await fetchOnce(...request), answer = await response.json();
          setTimeout(() => --open || ((window.fetch = fetchOnce), done()));
          return { status: response.status, json: async () => answer };
        };
        document.dispatchEvent(new Event('visibilitychange'))"""
    browser.call("POST", "/execute/async", script=script, args=[])


def refresh_until(browser, condition):
    """As wait_until, without waiting for the page's own next refresh."""
    return wait_until(lambda: refresh(browser) or condition())


def log_in(browser, user, password):
    browser.type("#name", user)
    browser.type("#password", password + ENTER)


def run_in_console(browser, script):
    """Waits until it has ended."""
    browser.paste("#editor", script)
    browser.press(CONTROL + ENTER)
    browser.find(".results > *")


def stored(browser):
    """All that the page keeps in the browser, and that a script can read."""
    return browser.run(
        "return JSON.stringify([{...localStorage}, {...sessionStorage}, document.cookie, location.href])"
    )


def create_orders(lake, inbox, table="orders", pipe="load", stream="changes"):
    inbox.mkdir()
    lake.rows(f"""
        CREATE TABLE {table} (id INT PRIMARY KEY, n INT) WITH ({BINLOG}, {QUICK_FOLDS});
        CREATE STREAM {stream} ON {table}; CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE {pipe} AS COPY INTO {table} FROM VOLUME v USING CSV OPTIONS ('header' = 'true')""")
