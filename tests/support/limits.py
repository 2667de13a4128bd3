"""The table of docs/reference/limits.md, and a way to run the program under a cap."""

import re
import resource

from support.harness import ROOT, SANITIZER

MIB = 1 << 20
UNITS = {"KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30, "min": 60, "h": 3600}

# The text of each limit, by its first cell.
STATED = dict(
    re.findall(r"^\| (.+?) \| (\d.*?) \|", (ROOT / "docs/reference/limits.md").read_text().split("\n## ")[0], re.M)
)


def limit(what):
    number, _, unit = STATED[what].partition(" ")
    return int(number.replace(",", "")) * UNITS.get(unit, 1)


def cap():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A sanitizer needs more of both for itself.
    if not SANITIZER:
        resource.setrlimit(resource.RLIMIT_DATA, (768 * MIB, 768 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def capped(lake, sql, code):
    script = lake.path.parent / "capped.sql"
    script.write_text(sql)
    return lake.run("--threads", 2, "sql", "--format", "csv", "-f", script, code=code, preexec_fn=cap)
