"""Logging in to the dashboard, and out."""

import requests

from support.checksums import edit_catalog
from support.clients.web import READER, WRITER
from support.dashboard import create_orders, log_in, run_in_console, stored, visit
from support.harness import TIMEOUT, in_sqlite, on_both_catalogs

USERS = "CREATE USER ann PASSWORD 'änn:pass &word'; CREATE USER bob PASSWORD 'bobs-password'"


def ask(server, path, ticket=None, **options):
    """Posts to /dashboard/`path`."""
    headers = options.pop("headers", {}) | ({"Cookie": f"moulin-login-{server.port}={ticket}"} if ticket else {})
    return requests.post(
        f"http://127.0.0.1:{server.port}/dashboard/{path}", headers=headers, timeout=TIMEOUT, **options
    )


def ticket_for(server, user, password):
    return ask(server, "login", data={"user": user, "password": password}).cookies[f"moulin-login-{server.port}"]


def status_with(server, ticket):
    return ask(server, "sql", ticket, data="SELECT 1").status_code


def test_a_logout_ends_access_in_every_tab_and_leaves_nothing_for_the_next_user(browser, lake):
    lake.rows(USERS)
    server = lake.serve()
    visit(browser, server, "sql")
    log_in(browser, "ann", "wrong")
    browser.find(".failure", "The user and password do not match, or the token is wrong.")
    log_in(browser, "ann", "änn:pass &word")
    browser.find("#user", "ann")
    run_in_console(browser, "SELECT 'of ann'")
    url = f"http://127.0.0.1:{server.port}/dashboard/sql"
    cookies = browser.devtools("Network.getCookies", urls=[url])["cookies"]
    (cookie,) = [one for one in cookies if one["name"].endswith(f"-{server.port}")]
    assert cookie["httpOnly"] and cookie["sameSite"] == "Strict" and status_with(server, cookie["value"]) == 200
    assert "of ann" in stored(browser) and "pass" not in stored(browser) and cookie["value"] not in stored(browser)

    first = browser.call("GET", "/window")
    browser.call("POST", "/window", handle=browser.call("POST", "/window/new", type="tab")["handle"])
    visit(browser, server)
    browser.click("button", "Log out")
    browser.find("#password")
    browser.call("DELETE", "/window")
    browser.call("POST", "/window", handle=first)
    browser.find("#password")
    assert status_with(server, cookie["value"]) == 401 and "ann" not in stored(browser)

    log_in(browser, "bob", "bobs-password")
    browser.find("#editor")
    assert browser.run("return editor.value") == "" and browser.texts("#history button") == []
    run_in_console(browser, "SELECT 'of bob'")
    lake.rows("DROP USER bob")
    browser.click("nav a", "Tables")
    browser.find("#password")
    assert "bob" not in stored(browser)


def test_a_read_only_token_looks_but_cannot_pause(browser, lake, inbox, monkeypatch):
    create_orders(lake, inbox)
    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER}")
    server = lake.serve()
    visit(browser, server, "pipes")
    log_in(browser, "", READER)
    browser.find("button:disabled", "Pause")
    assert browser.texts("#user") == ["token:read-only"]

    server.terminate()
    server.wait(TIMEOUT)
    browser.run("document.dispatchEvent(new Event('visibilitychange'))")
    browser.find(".failure", "The server does not answer.")
    assert browser.rows("All pipes")[0][0] == "load"


@on_both_catalogs
def test_a_login_holds_at_every_server_until_its_password_or_token_changes(lake, monkeypatch):
    lake.rows(USERS)
    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER},read-write:{WRITER}")
    first = lake.serve()
    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER}")
    second = lake.serve()
    leaving, staying = (ticket_for(first, "bob", "bobs-password") for _ in range(2))
    reader, writer = (ticket_for(first, "", token) for token in (READER, WRITER))
    assert [status_with(second, ticket) for ticket in (leaving, reader, writer)] == [200, 200, 401]
    assert ask(second, "sql", reader, data="CREATE TABLE t (id INT)").status_code == 403
    assert ask(second, "logout", leaving).ok
    assert [status_with(first, ticket) for ticket in (leaving, staying)] == [401, 200]
    lake.rows("ALTER USER bob PASSWORD 'another'")
    assert status_with(first, staying) == 401


def test_logins_are_bounded_and_serve_only_the_dashboards_own_page(lake):
    lake.rows(USERS)
    server = lake.serve()
    tickets = [ticket_for(server, "bob", "bobs-password") for _ in range(101)]
    kept = in_sqlite(lake, "SELECT * FROM moulin_states WHERE kind = 'browser-logins'")
    assert len(kept) == 100 and not any(ticket in str(kept) for ticket in tickets)
    ticket, form = tickets[-1], {"user": "bob", "password": "bobs-password"}
    assert status_with(server, ticket) == 200

    for path in ("sql", "logout", "login"):
        assert ask(server, path, ticket, data=form, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    cookie = {"Cookie": f"moulin-login-{server.port}={ticket}"}
    root = f"http://127.0.0.1:{server.port}"
    assert requests.get(f"{root}/v1/config", headers=cookie, timeout=TIMEOUT).status_code == 401
    assert requests.get(f"{root}/", data="x", timeout=TIMEOUT).status_code == 400
    assert ask(server, "login", data="x" * 20_000).status_code == 413
    garbled = ask(server, "login", data="user=bob&password=hush%ff")
    assert garbled.status_code == 400 and "hush" not in garbled.text
    behind_tls = ask(server, "login", data=form, headers={"Origin": f"https://127.0.0.1:{server.port}"})
    assert "; Secure" in behind_tls.headers["Set-Cookie"]

    week_older = "UPDATE moulin_states SET made_at = made_at - 7 * 86400000 - 1 WHERE kind = 'browser-logins'"
    edit_catalog(lake, "moulin_states", week_older)
    assert status_with(server, ticket) == 401
