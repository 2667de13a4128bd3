"""Runs the scripts in tests/sql. Each `-- test: name` line starts a test, which has a new lake.

A statement ends with a line that ends in `;`. The comment lines right after it say what it gives:

    -- 1 | a | NULL      a row; with no such line, or with `-- no rows`, the statement must give none
    -- error: text       the statement fails, and its message holds the text of every such line
    -- shows: text       the output holds the text of every such line

Remarks go between /* and */.
"""

import json
import re

import pytest

from support.harness import ROOT, SessionFailed, on_both_catalogs

pytestmark = on_both_catalogs

SCRIPTS = sorted((ROOT / "tests/sql").glob("*.sql"))
# These run twice: as written, and with a fold after every write, which must change no answer.
ALSO_FOLDED = {"merge_functions", "dml_with_key", "schema_evolution", "nested_types"}
STEP = re.compile(r"\s*(.+?);\n((?:-- .*?\n)*)", re.DOTALL)
WRITE = re.compile(r"(?:INSERT INTO|INSERT OVERWRITE|UPDATE|DELETE FROM|MERGE INTO) (\w+)")


def all_tests():
    for script in SCRIPTS:
        _, *parts = re.split(r"^-- test: (.+)\n", script.read_text(), flags=re.MULTILINE)
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            assert not STEP.sub("", text).strip(), f"{script.name}: '{name}' ends in an unfinished statement"
            steps = [(sql, [line[3:] for line in lines.splitlines()]) for sql, lines in STEP.findall(text)]
            title = script.stem + "-" + re.sub(r"\W+", "_", name)
            yield pytest.param(steps, False, id=title)
            if script.stem in ALSO_FOLDED:
                yield pytest.param(steps, True, id=f"{title}-folded")


def cell(value):
    if value is None:
        return "NULL"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def marked(lines, mark):
    return [line.removeprefix(mark) for line in lines if line.startswith(mark)]


@pytest.mark.parametrize(("steps", "fold"), list(all_tests()))
def test_script(lake, steps, fold):
    session = None
    for sql, expected in steps:
        session = session or lake.session()
        if errors := marked(expected, "error: "):
            with pytest.raises(SessionFailed) as failure:
                session.rows(sql)
            message = str(failure.value).removeprefix(sql).partition("error: ")[2]
            assert all(text in message for text in errors), f"{sql}\n{message}"
            session = None
            continue
        rows = [" | ".join(map(cell, row)) for row in session.rows(sql)]
        if shown := marked(expected, "shows: "):
            output = "\n".join(rows)
            assert all(re.search(re.escape(text) + r"(?!\d)", output) for text in shown), f"{sql}\n{output}"
        else:
            assert rows == [line for line in expected if line != "no rows"], sql
        if fold and (write := WRITE.match(sql)):
            session.rows(f"OPTIMIZE {write[1]}")
