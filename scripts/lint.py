"""Check the format, static analysis, types and include order of Moulin's code."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SRC = ROOT / "src"
TESTS = ROOT / "tests"
TOOLS = ROOT / ".env/tools/bin"
BUILD = ROOT / "build/release"
# An empty file for each clean clang-tidy run, named by its inputs. ./dev clears it when tools or libraries change.
TIDY_CACHE = ROOT / "build/lint"

# The folders of src/. Each may include only itself and those before it.
FOLDERS = [
    "common",
    "storage",
    "iceberg",
    "catalog",
    "columnar",
    "table",
    "stream",
    "pipe",
    "optimize",
    "sql",
    "server",
    "cli",
]
INCLUDE_PATH = [SRC, TESTS / "unit"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def files_under(path: Path) -> Iterator[Path]:
    """`path` if it is a file, or else the files below it, without hidden and generated ones."""
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        if not child.name.startswith(".") and child not in (ROOT / "build", ROOT / "lake"):
            yield from files_under(child)


def shown(path: Path) -> str:
    return os.path.relpath(path, ROOT)


def passes(command: list[str | Path], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *map(shown, files)], cwd=ROOT).returncode == 0


@cache
def includes(file: Path) -> dict[int, Path]:
    """The headers of ours that `file` names, by line number."""
    found = {}
    for number, line in enumerate(file.read_text(errors="replace").splitlines(), start=1):
        if match := INCLUDE.match(line):
            candidates = (folder / match[1] for folder in [file.parent, *INCLUDE_PATH])
            if header := next(filter(Path.is_file, candidates), None):
                found[number] = header.resolve()
    return found


@cache
def translation_unit(source: Path) -> frozenset[Path]:
    """`source` and every header of ours that it reaches."""
    reached, pending = {source}, [source]
    while pending:
        new = set(includes(pending.pop()).values()) - reached
        reached |= new
        pending += new
    return frozenset(reached)


def folder_of(file: Path) -> str:
    return file.relative_to(SRC).parts[0] if file.is_relative_to(SRC) else ""


def include_order_errors(file: Path) -> Iterator[str]:
    folder = folder_of(file)
    if folder not in FOLDERS:
        yield f"{shown(file)}: error: not in a known folder; give its folder a place in FOLDERS in scripts/lint.py"
        return
    allowed = FOLDERS[: FOLDERS.index(folder) + 1]
    for line, header in includes(file).items():
        if folder_of(header) not in allowed:
            yield f"{shown(file)}:{line}: error: includes {shown(header)}, but may use only {', '.join(allowed)}"


def check_formatting_calls(files: list[Path]) -> bool:
    """Each file that calls the standard library's formatter compiles a large copy of it."""
    callers = [file for file in files if "std::format(" in file.read_text(errors="replace")]
    for file in callers:
        print(f"{shown(file)}: error: calls std::format; use Formatted, of common/format.h", flush=True)
    return not callers


def check_include_order(files: list[Path]) -> bool:
    errors = [error for file in files if file.is_relative_to(SRC) for error in include_order_errors(file)]
    for error in errors:
        print(error, flush=True)
    return not errors


def sources_covering(files: list[Path], built: list[Path]) -> list[Path]:
    """The sources among `files`, and for each header that they miss, a source of `built` that reaches it."""
    sources = [file for file in files if file.suffix == ".cc"]
    for header in files:
        if not any(header in translation_unit(source) for source in sources):
            users = [source for source in built if header in translation_unit(source)]
            sources += sorted(users, key=lambda source: source != header.with_suffix(".cc"))[:1]
    return sources


def tidy_marker(source: Path, command: str) -> Path:
    key = hashlib.sha256(command.encode())
    for file in [ROOT / ".clang-tidy", *sorted(translation_unit(source))]:
        key.update(bytes(file) + hashlib.sha256(file.read_bytes()).digest())
    return TIDY_CACHE / key.hexdigest()


def tidy(source: Path, command: str) -> str:
    """What clang-tidy has against `source`; empty if it is clean."""
    marker = tidy_marker(source, command)
    result = subprocess.run(
        [TOOLS / "clang-tidy", "--quiet", "-p", BUILD, source], capture_output=True, text=True, errors="replace"
    )
    if result.returncode != 0:
        return result.stdout or result.stderr or f"{shown(source)}: clang-tidy ended with {result.returncode}\n"
    # A file that was saved during the run may not be the one that passed.
    if marker == tidy_marker(source, command):
        marker.touch()
    return ""


def check_tidy(files: list[Path]) -> bool:
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in database}
    sources = sources_covering(files, [source for source in commands if not source.is_relative_to(BUILD)])
    unbuilt = [source for source in sources if source not in commands]
    for source in unbuilt:
        print(f"{shown(source)}: error: no CMake target compiles this file", flush=True)
    stale = [source for source in sources if source in commands and not tidy_marker(source, commands[source]).exists()]

    TIDY_CACHE.mkdir(exist_ok=True)
    clean = not unbuilt
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        runs = {pool.submit(tidy, source, commands[source]): source for source in stale}
        for done, run in enumerate(as_completed(runs), start=1):
            print(f"[{done}/{len(runs)}] clang-tidy {shown(runs[run])}\n{run.result()}", end="", flush=True)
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
        "include order": check_include_order(cpp),
        "std::format": check_formatting_calls(cpp),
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
