"""Check the format, static analysis, types and layout of Moulin's code."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from layout import Layout

ROOT = Path(__file__).resolve().parent.parent
TESTS = ROOT / "tests"
TOOLS = ROOT / ".env/tools/bin"
BUILD = ROOT / "build/release"
# An empty file for each clean clang-tidy run, named by its inputs. ./dev clears it when tools or libraries change.
TIDY_CACHE = ROOT / "build/lint"

LAYOUT = Layout(ROOT)


def files_under(path: Path) -> Iterator[Path]:
    """`path` if it is a file, or else the files below it, without hidden and generated ones."""
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        if not child.name.startswith(".") and child not in (ROOT / "build", ROOT / "lake"):
            yield from files_under(child)


def passes(command: list[str | Path], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *map(LAYOUT.shown, files)], cwd=ROOT).returncode == 0


def check_layout() -> bool:
    errors = list(LAYOUT.errors())
    for error in errors:
        print(error, flush=True)
    return not errors


def units_covering(files: list[Path], units: list[Path]) -> list[Path]:
    """Those of the compiler's `units` that it takes to reach each of `files`. A unit is mostly a folder's sources."""
    reaches = {unit: LAYOUT.reach(unit) for unit in units}
    chosen: list[Path] = []
    for file in sorted(files, key=lambda file: file.suffix != ".cc"):
        if not any(file in reaches[unit] for unit in chosen):
            chosen += [unit for unit in units if file in reaches[unit]][:1]
    return chosen


def tidy_marker(unit: Path, command: str) -> Path:
    key = hashlib.sha256(command.encode())
    for file in [ROOT / ".clang-tidy", *sorted(LAYOUT.reach(unit))]:
        key.update(bytes(file) + hashlib.sha256(file.read_bytes()).digest())
    return TIDY_CACHE / key.hexdigest()


def tidy(unit: Path, command: str) -> str:
    """What clang-tidy has against `unit`; empty if it is clean."""
    marker = tidy_marker(unit, command)
    result = subprocess.run(
        [TOOLS / "clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "-p", BUILD, unit],
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        return result.stdout or result.stderr or f"{unit.name}: clang-tidy ended with {result.returncode}\n"
    # A file that was saved during the run may not be the one that passed.
    if marker == tidy_marker(unit, command):
        marker.touch()
    return ""


def check_tidy(files: list[Path]) -> bool:
    entries = {Path(entry["file"]): entry for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    units = units_covering(files, list(entries))
    unbuilt = {file for file in files if file.suffix == ".cc"}.difference(*map(LAYOUT.reach, units))
    for source in sorted(unbuilt):
        print(f"{LAYOUT.shown(source)}: error: no CMake target compiles this file", flush=True)
    stale = [unit for unit in units if not tidy_marker(unit, entries[unit]["command"]).exists()]

    TIDY_CACHE.mkdir(exist_ok=True)
    clean = not unbuilt
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        runs = {pool.submit(tidy, unit, entries[unit]["command"]): unit for unit in stale}
        for done, run in enumerate(as_completed(runs), start=1):
            print(f"[{done}/{len(runs)}] clang-tidy {runs[run].name}\n{run.result()}", end="", flush=True)
            clean = clean and not run.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return clean


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat, and apply ruff's safe fixes")
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders (default: all)")
    args = parser.parse_args()
    for path in args.paths:
        if not path.exists():
            parser.error(f"{path} does not exist")

    files = sorted({file for path in args.paths for file in files_under(path.resolve())})
    cpp = [file for file in files if file.suffix in (".cc", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.is_relative_to(TESTS)]
    clang_format = TOOLS / "clang-format"
    ruff: list[str | Path] = [sys.executable, "-m", "ruff", "--quiet"]
    results = {
        "clang-format": passes([clang_format, "-i"] if args.fix else [clang_format, "--dry-run", "--Werror"], cpp),
        "layout": check_layout(),
        "ruff check": passes([*ruff, "check", "--fix" if args.fix else "--no-fix"], python),
        "ruff format": passes([*ruff, "format"] if args.fix else [*ruff, "format", "--check"], python),
        "mypy": passes([sys.executable, "-m", "mypy", "--strict", "--no-error-summary"], typed),
        "clang-tidy": check_tidy(cpp),
    }
    if failed := [name for name, passed in results.items() if not passed]:
        print(f"Lint failed: {', '.join(failed)}")
        return 1
    print(f"Lint passed: {len(cpp)} C++ and {len(python)} Python files")
    return 0


if __name__ == "__main__":
    sys.exit(main())
