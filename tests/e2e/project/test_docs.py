"""Runs the manual and the examples.

A page's blocks run in order, in a folder whose `lake` is new:

- `sql` runs. A `csv` block right after it is its output, and a `text` block that starts with "error: " is how it fails.
- `csv PATH` is written to that path.
- `console` runs each line that starts with "$ ", and the lines after it are what that prints.
- `python` runs, and the `text` block right after it is what it prints.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.examples import EXAMPLES
from support.harness import MOULIN, ROOT, TIMEOUT, drop_file, printed_by, wait_until
from support.servers.postgres import INSTALLED, postgres

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def page_id(page):
    return page.relative_to(ROOT).as_posix()


every_page = pytest.mark.parametrize("page", PAGES, ids=page_id)


@dataclass
class Block:
    kind: str
    text: str
    shown: str | None = None


def blocks_of(page):
    blocks = []
    source = page.read_text()
    end = 0
    for match in re.finditer(r"^```([^\n]*)\n(.*?)^```$", source, re.MULTILINE | re.DOTALL):
        kind, text = match.groups()
        follows_code = blocks and blocks[-1].kind in ("sql", "python") and not source[end : match.start()].strip()
        if follows_code and kind in ("csv", "text"):
            blocks[-1].shown = text
        else:
            assert kind != "csv", f"this result follows no statement:\n{text}"
            blocks.append(Block(kind, text))
        end = match.end()
    return blocks


def run_sql(block, lake, folder):
    fails = (block.shown or "").startswith("error: ")
    done = lake.run("sql", "--format", "csv", "-c", block.text, code=int(fails), cwd=folder)
    if fails:
        assert block.shown.removeprefix("error: ").strip() in done.stderr
    else:
        assert done.stdout == (block.shown or ""), block.text


@every_page
def test_page_runs_as_shown(page, lake, tmp_path):
    for block in blocks_of(page):
        if block.kind == "sql":
            run_sql(block, lake, tmp_path)
        elif block.kind.startswith("csv "):
            path = tmp_path / block.kind.removeprefix("csv ")
            drop_file(path.parent, path.name, block.text)
        elif block.kind == "console":
            for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                command, shown = step.split("\n", 1)
                done = printed_by(["sh", "-c", command], tmp_path)
                assert done.stdout + done.stderr == shown, command
        elif block.kind == "python":
            assert printed_by([sys.executable, "-c", block.text], tmp_path).stdout == block.shown


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=page_id)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], (path, anchor)


def test_the_tutorials_server_keeps_the_total_current(lake, tmp_path):
    """Its last step, which test_page_runs_as_shown passes over as it needs a server."""
    page = DOCS / "tutorial.md"
    test_page_runs_as_shown(page, lake, tmp_path)
    serve, deliver, query, shown = (block.text for block in blocks_of(page)[-4:])
    assert serve == "moulin serve\n"
    lake.serve()
    printed_by(["sh", "-c", deliver], tmp_path)
    wait_until(lambda: printed_by(["sh", "-c", query], tmp_path).stdout == shown)


def test_the_index_links_every_page():
    index = DOCS / "README.md"
    linked = {DOCS / path for path in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(DOCS.rglob("*.md")) - linked == {index}


def sections_of(page):
    """The text under each heading of the third level."""
    return dict(re.findall(r"^### ([^\n]+)\n(.*?)(?=^###? |\Z)", page.read_text(), re.MULTILINE | re.DOTALL))


def sql_functions(name):
    """The bodies of the C++ functions in src/sql whose names match. The program cannot list what they register."""
    source = "".join(path.read_text() for path in sorted((ROOT / "src/sql").rglob("*.cc")))
    return re.findall(rf"^\S[^\n]* {name}\(\) \{{( [^\n]*|\n.*?^)\}}$", source, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    ("registry", "prefix", "one"), [("SystemTables", "information_schema.", "problems"), ("Makers", "t$", "files")]
)
def test_the_reference_has_every_system_table_and_column(registry, prefix, one, lake):
    names = re.findall(r'\{"(\w+)",', "".join(sql_functions(registry)))
    assert one in names
    sections = sections_of(DOCS / "reference/system-tables.md")
    lake.run("sql", "-c", "CREATE TABLE t (id INT PRIMARY KEY)")
    for table in (prefix + name for name in names):
        columns = {column["column_name"] for column in lake.records(f"DESCRIBE SELECT * FROM {table}")}
        described = re.findall(r"`(\w+)`", sections[table.removeprefix("information_schema.")])
        assert columns - set(described) == set(), table


def statement_phrases():
    """The words that each of Moulin's own statements starts with."""
    phrases = set()
    for body in sql_functions(r"\w+Syntax"):
        # A loop gives the same statements for each spelling of their object.
        loop = re.search(r'for \(const std::string (\w+) : \{("[A-Z ]+"(?:, "[A-Z ]+")*)\}\)', body)
        for spelling in loop[2].split(", ") if loop else [""]:
            code = re.sub(rf"\b{loop[1]}\b", spelling, body.replace(loop[0], "")) if loop else body
            code = code.replace('" + "', "")
            phrases.update(re.findall(r'(?:\{|\.phrase = )"([A-Z ]*[A-Z])"', code))
            phrases.update(f"CREATE {name}" for name in re.findall(r'CreateForms\("([A-Z ]+)"', code))
            phrases.update(f"DROP {kind.upper()}" for kind in re.findall(r"DropForm\([\w:]*::k(\w+)", code))
            phrases.update(f"CALL {name}" for name in re.findall(r'"([a-z]+_[a-z_]+)"', code))
    return phrases


# Spellings that the reference gives under another's heading.
SAME_STATEMENT = {
    "DESCRIBE": "DESC",
    "^DESC$": "DESC TABLE",
    "SCHEMA": "DATABASE",
    "MATERIALIZED VIEW": "DYNAMIC TABLE",
    "^EXPLAIN$": "CREATE DYNAMIC TABLE",
    "(EXTERNAL|STORAGE|UNIQUE) ": "",
    "^SHOW INDEX$": "SHOW INDEXES",
}


def test_the_reference_has_every_statement():
    phrases = statement_phrases()
    # One of each way in which the code spells a phrase, so that a pattern cannot stop matching unnoticed.
    assert {"VACUUM", "COPY INTO", "CREATE PIPE", "DROP PIPE", "SHOW VOLUMES", "CALL create_tag"} <= phrases
    sections = sections_of(DOCS / "reference/statements.md")
    for phrase in phrases:
        for spelling, usual in SAME_STATEMENT.items():
            phrase = re.sub(spelling, usual, phrase)
        assert "```text" in sections.get(phrase, ""), f"{phrase} needs a heading and its syntax"


def test_merge_function_is_shown_as_it_is():
    (shown,) = (block.text for block in blocks_of(ROOT / "CONTRIBUTING.md") if block.kind == "cpp")
    assert shown == (ROOT / "src/table/merge/functions/replace.cc").read_text()


def test_examples_run_twice_in_one_lake(lake):
    assert {path.stem for path in (ROOT / "examples").glob("*.sql")} == set(EXAMPLES)
    for _ in range(2):
        for name, rows in EXAMPLES.items():
            assert lake.run("sql", "--format", "csv", "-f", f"examples/{name}.sql", cwd=ROOT).stdout == rows, name


def test_the_example_feeds_dynamic_tables_from_a_throwaway_postgres():
    path = os.pathsep.join(
        map(str, [MOULIN.parent, postgres().programs / "bin", INSTALLED / "bin", os.environ["PATH"]])
    )
    command = [
        ROOT / "examples/mirror.sh",
        "--http",
        "127.0.0.1:0",
        "--flight",
        "127.0.0.1:0",
        "--postgres",
        "127.0.0.1:0",
    ]
    with subprocess.Popen(command, env=os.environ | {"PATH": path}, stdout=subprocess.PIPE, text=True) as example:
        try:
            query = next(line for line in example.stdout if " sql -c " in line).strip() + " --format csv"
            folder = Path(query.split()[2]).parent

            def orders():
                rows = subprocess.run(query, shell=True, capture_output=True, text=True).stdout.splitlines()[1:]
                return sum(int(row.split(",")[1]) for row in rows)

            first = wait_until(orders)
            wait_until(lambda: orders() > first >= 10_000)
        finally:
            example.terminate()
            example.wait(TIMEOUT)
    assert not folder.exists()
