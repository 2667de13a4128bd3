"""A pytest plugin that puts `tmp_path` in memory. On a disk, syncs and the journal are a third of a small commit."""

import contextlib
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

MEMORY = Path("/dev/shm")
# A container's is often only 64 MiB.
HAS_ROOM = os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 4 << 30


@dataclass
class Scratch:
    in_memory: Path
    on_disk: Path
    has_failed: bool = False


SCRATCH = pytest.StashKey[Scratch]()


@cache
def own_folder():
    """Removed when this process ends."""
    return tempfile.TemporaryDirectory(prefix="moulin-tests-", dir=MEMORY.resolve(), ignore_cleanup_errors=True)


@pytest.fixture
def tmp_path(tmp_path, request):
    """Stays on the disk if the test is marked `on_disk`, or if memory has no room."""
    if not HAS_ROOM or request.node.get_closest_marker("on_disk"):
        return tmp_path
    folder = Path(own_folder().name, tmp_path.name)
    folder.mkdir(mode=0o700)
    request.node.stash[SCRATCH] = Scratch(folder, tmp_path)
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Frees the folder only after the fixtures have ended, as a lake that they find unsound is worth keeping too."""
    report = yield
    if scratch := item.stash.get(SCRATCH, None):
        if report.failed:
            scratch.has_failed = True
            report.sections.append(("files", f"{scratch.in_memory} is kept as {scratch.on_disk}"))
        if report.when == "teardown":
            if scratch.has_failed:
                # Sockets and pipes cannot be copied.
                with contextlib.suppress(shutil.Error):
                    shutil.copytree(scratch.in_memory, scratch.on_disk, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(scratch.in_memory, ignore_errors=True)
    return report
