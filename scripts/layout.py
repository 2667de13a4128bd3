"""The rules of Moulin's C++ that no compiler holds: the order and size of folders, and a few names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
# At the start of a line, so not one that is nested in a class.
TYPE = re.compile(r"^(?:(?:class|struct|enum(?: class)?) ([A-Z]\w*)(?: final)? *[:{]|using ([A-Z]\w*) =)", re.MULTILINE)
# A header and its source count as one.
MOST_IN_A_FOLDER = 16
BANNED_IN_TESTS = {
    r"std::format\(": "use Formatted, of common/format.h: each caller of std::format compiles a large copy of it",
}
BANNED = BANNED_IN_TESTS | {
    r"\b(sleep_for|sleep_until|usleep|nanosleep)\(": "use Sleep, of common/threads/cancellation.h, to hear a cancel",
    r"<regex>": "use RE2, as common/text/name_pattern.h does",
    r"what\(\)\)?\.(find|starts_with|ends_with)\(": "branch on an error's type, not on its text",
}


def cpp_under(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.suffix in (".cc", ".h"))


class Layout:
    """Of the checkout at `root`."""

    def __init__(self, root: Path) -> None:
        self.root, self.src = root, root / "src"
        self.order: list[str] = re.findall(r"^\| `([\w/]+)` \|", (self.src / "README.md").read_text(), re.MULTILINE)
        self.includes = cache(self._includes)

    def _includes(self, file: Path) -> dict[int, Path]:
        """The files of ours that `file` names, by line number."""
        found = {}
        for number, line in enumerate(file.read_text(errors="replace").splitlines(), start=1):
            if match := INCLUDE.match(line):
                candidates = (folder / match[1] for folder in [file.parent, self.src, self.root / "tests/unit"])
                if header := next(filter(Path.is_file, candidates), None):
                    found[number] = header.resolve()
        return found

    def reach(self, source: Path) -> set[Path]:
        """`source` and every file of ours that it includes, however indirectly."""
        reached, pending = {source}, [source]
        while pending:
            new = set(self.includes(pending.pop()).values()) - reached
            reached |= new
            pending += new
        return reached

    def shown(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def errors(self) -> Iterator[str]:
        files = cpp_under(self.src)
        yield from self._folder_errors(files)
        yield from self._type_errors(files)
        for file in files:
            yield from self._include_errors(file)
            yield from self._banned_errors(file, BANNED)
        for file in cpp_under(self.root / "tests"):
            yield from self._banned_errors(file, BANNED_IN_TESTS)

    def _folder_of(self, file: Path) -> str:
        return os.path.relpath(file.parent, self.src)

    def _folder_errors(self, files: list[Path]) -> Iterator[str]:
        stems = defaultdict(set)
        for file in files:
            stems[self._folder_of(file)].add(file.stem)
        for folder in sorted(set(self.order) - set(stems)):
            yield f"src/README.md: error: lists {folder}, which has no code"
        for folder, names in stems.items():
            if folder not in self.order:
                yield f"src/{folder}: error: has no place in the order of folders; give it a row in src/README.md"
            if len(names) > MOST_IN_A_FOLDER:
                yield f"src/{folder}: error: has {len(names)} subjects, more than {MOST_IN_A_FOLDER}; split it"

    def _include_errors(self, file: Path) -> Iterator[str]:
        folder = self._folder_of(file)
        if folder not in self.order:
            return
        allowed = self.order[: self.order.index(folder) + 1]
        for line, header in self.includes(file).items():
            if self._folder_of(header) not in allowed:
                yield (
                    f"{self.shown(file)}:{line}: error: includes {self.shown(header)}, "
                    f"whose folder is not above {folder} in src/README.md"
                )

    def _type_errors(self, files: list[Path]) -> Iterator[str]:
        homes = defaultdict(set)
        for header in (file for file in files if file.suffix == ".h"):
            for defined, alias in TYPE.findall(header.read_text(errors="replace")):
                homes[defined or alias].add(self.shown(header))
        for name, headers in homes.items():
            if len(headers) > 1:
                yield f"{' and '.join(sorted(headers))}: error: each defines {name}; give a type's name one meaning"

    def _banned_errors(self, file: Path, banned: dict[str, str]) -> Iterator[str]:
        text = file.read_text(errors="replace")
        for pattern, advice in banned.items():
            for match in re.finditer(pattern, text):
                line = text.count("\n", 0, match.start()) + 1
                yield f"{self.shown(file)}:{line}: error: {advice}"
