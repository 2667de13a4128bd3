"""A sanitizer's report fails a test, however little the test cares about the process."""

import os
import subprocess
import sys

import pytest

from support.harness import BUILD, ROOT, SANITIZER, TIMEOUT

CARELESS_TEST = """
import subprocess
import pytest

@pytest.fixture
def reporting_programs():
    return "planted"

def test_careless():
    subprocess.run([{program!r}, {fault!r}], env={{}}, capture_output=True)
"""
FAULTS = [
    ("address", "past-the-end", "heap-buffer-overflow"),
    ("address", "overflow", "signed integer overflow"),
    ("address", "leak", "detected memory leaks"),
    ("thread", "race", "data race"),
]


@pytest.mark.skipif(not SANITIZER, reason="for ./dev test --sanitize")
def test_each_planted_fault_fails_a_test_that_ignores_its_process(tmp_path):
    def careless_test(fault):
        (tmp_path / "test_it.py").write_text(CARELESS_TEST.format(program=str(BUILD / "planted"), fault=fault))
        command = [sys.executable, "-B", "-m", "pytest", "-p", "conftest", "test_it.py"]
        environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=TIMEOUT)

    for sanitizer, fault, words in FAULTS:
        if sanitizer == SANITIZER:
            done = careless_test(fault)
            assert done.returncode == 1 and words in done.stdout and "planted.cc" in done.stdout, done.stdout
    assert careless_test("none").returncode == 0
