"""--strict-skips fails a run in which anything is skipped that is not listed with its reason."""

import pytest

from support.harness import ROOT, TIMEOUT

ALLOWED = """
[[skip]]
reason = "no moon*"
tests = ["test_night.py::test_listed*", "test_listed_file.py"]
"""
LISTED = """
import pytest

def test_passes(): pass

@pytest.mark.skip(reason="no moon tonight")
def test_listed(): pass
"""
UNLISTED = """
@pytest.mark.skip(reason="no browser")
def test_listed_for_another_reason(): pass

def test_in_its_body(): pytest.skip("no moon")

@pytest.fixture
def late():
    yield
    pytest.skip("half done")

def test_at_its_end(late): pass

@pytest.mark.parametrize("case", [])
def test_without_cases(case): pass

@pytest.mark.xfail(reason="broken")
def test_known_to_fail(): assert False
"""
WHOLE_FILE = "import pytest\npytest.skip('no moon', allow_module_level=True)"

with_and_without_workers = pytest.mark.parametrize("workers", ["0", "2"])


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    pytester.makeini("[pytest]\nallowed_skips = allowed.toml")
    pytester.makefile(".toml", allowed=ALLOWED)
    pytester.makepyfile(test_night=LISTED, test_listed_file=WHOLE_FILE)
    return lambda *options: pytester.runpytest_subprocess("-p", "support.skips", *options, timeout=TIMEOUT)


@with_and_without_workers
def test_listed_skips_pass(run, workers):
    result = run("--strict-skips", "-n", workers)
    result.assert_outcomes(passed=1, skipped=2)
    assert result.ret == pytest.ExitCode.OK


@with_and_without_workers
def test_every_other_skip_fails_the_run_and_is_named(run, pytester, workers):
    pytester.makepyfile(test_night=LISTED + UNLISTED, test_other_file=WHOLE_FILE)
    result = run("--strict-skips", "-n", workers)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(
        [
            "* skipped, but not listed in allowed.toml *",
            "test_night.py::test_at_its_end: half done",
            "test_night.py::test_in_its_body: no moon",
            "test_night.py::test_known_to_fail: expected to fail: broken",
            "test_night.py::test_listed_for_another_reason: no browser",
            "test_night.py::test_without_cases*: got empty parameter set*",
            "test_other_file.py: no moon",
        ],
        consecutive=True,
    )


def test_without_the_option_any_skip_passes(run, pytester):
    pytester.makepyfile(test_other_file=WHOLE_FILE)
    assert run().ret == pytest.ExitCode.OK
