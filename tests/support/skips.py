"""A pytest plugin. With --strict-skips, a skip that tests/allowed_skips.toml does not list fails the run."""

import tomllib
from fnmatch import fnmatchcase

import pytest


def pytest_addoption(parser):
    parser.addoption("--strict-skips", action="store_true", help="fail if a test is skipped that is not listed")
    parser.addini("allowed_skips", "the list for --strict-skips", default="tests/allowed_skips.toml")


def pytest_configure(config):
    # xdist's workers send their reports to the main process, which alone decides.
    if config.getoption("strict_skips") and not hasattr(config, "workerinput"):
        listed = tomllib.loads((config.rootpath / config.getini("allowed_skips")).read_text())
        config.pluginmanager.register(StrictSkips(listed["skip"]))


def reason_of(report):
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}"
    _, _, message = report.longrepr
    return message.removeprefix("Skipped: ")


class StrictSkips:
    def __init__(self, allowed):
        self.allowed = [(tests, entry["reason"]) for entry in allowed for tests in entry["tests"]]
        self.unlisted = {}

    def note(self, report):
        if not report.skipped:
            return
        reason = reason_of(report)
        if not any(fnmatchcase(report.nodeid, tests) and fnmatchcase(reason, why) for tests, why in self.allowed):
            self.unlisted[report.nodeid] = reason

    def pytest_collectreport(self, report):
        self.note(report)

    def pytest_runtest_logreport(self, report):
        self.note(report)

    def pytest_sessionfinish(self, session):
        if self.unlisted and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter, config):
        if self.unlisted:
            terminalreporter.section(f"skipped, but not listed in {config.getini('allowed_skips')}", red=True)
            for test, reason in sorted(self.unlisted.items()):
                terminalreporter.line(f"{test}: {reason}")
