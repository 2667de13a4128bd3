"""The rules of scripts/layout.py fire on planted faults."""

import pytest

from support.harness import ROOT

SOUND = {"low/a.h": "struct A {};\n", "low/part/b.h": '#include "low/a.h"\nclass B final {};\n'}


@pytest.fixture
def errors(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from layout import Layout

    def of(files):
        for name, text in ({"README.md": "| `low` | |\n| `low/part` | |\n"} | SOUND | files).items():
            (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "src" / name).write_text(text)
        return list(Layout(tmp_path).errors())

    return of


def test_a_sound_tree_passes(errors):
    assert errors({}) == []


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"low/a.cc": '\n#include "low/part/b.h"\n'}, "src/low/a.cc:2: error: includes src/low/part/b.h"),
        ({"low/new/c.h": ""}, "give it a row"),
        ({"README.md": "| `low` | |\n| `low/part` | |\n| `gone` | |\n"}, "lists gone"),
        ({f"low/{number}.cc": "" for number in range(16)}, "has 17 subjects"),
        ({"low/c.h": "enum class B : int {};\n"}, "each defines B"),
        ({"../tests/c_test.cc": 'std::format("{}", 1);\n'}, "tests/c_test.cc:1: error: use Formatted"),
        ({"low/c.cc": "std::this_thread::sleep_for(x);\n"}, "hear a cancel"),
        ({"low/c.cc": 'if (std::string(error.what()).starts_with("x")) {}\n'}, "not on its text"),
    ],
)
def test_a_fault_is_named(errors, files, error):
    (found,) = errors(files)
    assert error in found
