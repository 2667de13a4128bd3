"""Pack an installed Moulin as a wheel for pip, and print its path. `./dev package` runs this."""

import argparse
import base64
import csv
import hashlib
import io
import re
import stat
import subprocess
import zipfile
from pathlib import Path

# A wheel holds no links, and the program finds its modules beside itself. A shell starts far sooner than Python, and
# after `exec` the process, its signals and its exit code are the program's own. pipx and uv link to this file.
LAUNCHER = b"""\
#!/bin/sh
self=$0
if [ -L "$self" ] || [ "$self" = "${self%/*}" ]; then self=$(command -p readlink -f -- "$self"); fi
exec "${self%/*}/../libexec/moulin/moulin" "$@"
"""
# glibc's own, which every manylinux system has.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux-x86-64|lib(c|dl|m|pthread|resolv|rt))\.so\.\d")
# A version of glibc's symbols that is no number.
NAMED_VERSIONS = {"ABI_DT_RELR": "2.36"}
LICENCES = ["LICENSE", "THIRD-PARTY-NOTICES"]
METADATA = """\
Metadata-Version: 2.4
Name: moulin
Version: {version}
Summary: Keeps Apache Iceberg tables up to date from databases, Kafka topics and files
License: Apache-2.0. The libraries that come with it have the licences in THIRD-PARTY-NOTICES.
{licence_files}
Classifier: Operating System :: POSIX :: Linux
Classifier: Programming Language :: C++
Classifier: Topic :: Database
Description-Content-Type: text/markdown

{readme}"""


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def platform_tag(listing: str, bundled: set[str]) -> str:
    """For binaries of which `readelf --dynamic --version-info` prints `listing`, beside the files `bundled`."""
    needed = set(re.findall(r"\(NEEDED\).*\[(.+)\]", listing)) - bundled
    if foreign := sorted(name for name in needed if not SYSTEM_LIBRARIES.fullmatch(name)):
        raise SystemExit(f"the wheel would need {', '.join(foreign)} from the system; have bundle.py copy them")
    versions = {NAMED_VERSIONS.get(name, name) for name in re.findall(r"Name: GLIBC_(\S+) +Flags", listing)}
    if unknown := sorted(version for version in versions if not version[0].isdigit()):
        raise SystemExit(f"no release of glibc is known to have GLIBC_{unknown[0]}; add it to NAMED_VERSIONS")
    major, minor = max(tuple(map(int, version.split(".")[:2])) for version in versions)
    return f"manylinux_{major}_{minor}_x86_64"


class Wheel:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.record: list[tuple[str, str, str]] = []

    def add(self, name: str, content: bytes, executable: bool = False) -> None:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
        self.archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        self.record.append((name, f"sha256={digest}", str(len(content))))

    def add_folder(self, name: str, folder: Path) -> None:
        for path in sorted(folder.rglob("*")):
            if path.is_symlink():
                raise SystemExit(f"{path} is a link, which a wheel cannot hold; install a copy")
            if path.is_file():
                executable = bool(path.stat().st_mode & stat.S_IXUSR)
                self.add(f"{name}/{path.relative_to(folder)}", path.read_bytes(), executable)

    def add_record(self, name: str) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([*self.record, (name, "", "")])
        self.add(name, text.getvalue().encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readelf", type=Path, help="the program of that name")
    parser.add_argument("prefix", type=Path, help="where cmake --install has put Moulin")
    parser.add_argument("version", help="Moulin's version")
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    args = parser.parse_args()
    own, docs = args.prefix / "lib/moulin", args.prefix / "share/doc/moulin"

    binaries = [path for path in own.rglob("*") if path.is_file() and is_binary(path)]
    command = [args.readelf, "--wide", "--dynamic", "--version-info", *binaries]
    listing = subprocess.run(command, env={"LC_ALL": "C"}, check=True, capture_output=True, text=True).stdout
    tag = f"py3-none-{platform_tag(listing, {path.name for path in own.iterdir()})}"
    name = f"moulin-{args.version}"
    metadata = METADATA.format(
        version=args.version,
        licence_files="\n".join(f"License-File: {licence}" for licence in LICENCES),
        readme=(docs / "README.md").read_text(encoding="utf-8"),
    )

    path = args.folder / f"{name}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        wheel = Wheel(archive)
        wheel.add(f"{name}.data/scripts/moulin", LAUNCHER, executable=True)
        # Not lib/, which pip install --target leaves out.
        wheel.add_folder(f"{name}.data/data/libexec/moulin", own)
        wheel.add_folder(f"{name}.data/data/share", args.prefix / "share")
        for licence in LICENCES:
            wheel.add(f"{name}.dist-info/licenses/{licence}", (docs / licence).read_bytes())
        wheel.add(f"{name}.dist-info/METADATA", metadata.encode())
        description = f"Wheel-Version: 1.0\nGenerator: moulin\nRoot-Is-Purelib: false\nTag: {tag}\n"
        wheel.add(f"{name}.dist-info/WHEEL", description.encode())
        wheel.add_record(f"{name}.dist-info/RECORD")
    print(path)


if __name__ == "__main__":
    main()
