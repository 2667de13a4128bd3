"""A folder lake on a network file system is refused, and each way out works."""

import shutil
import subprocess

import pytest

from support.harness import ROOT, Lake, preloads

pytestmark = preloads

# Mounting takes privileges, so a library answers statfs for every path that has this folder in it.
AS_NFS = """
#define _GNU_SOURCE
#include <linux/magic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>
int statfs(const char* path, struct statfs* status) {
  const long result = syscall(SYS_statfs, path, status);
  if (result == 0 && strstr(path, "/nfs")) status->f_type = NFS_SUPER_MAGIC;
  return result;
}"""


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A lake that an earlier release made there."""
    lake = Lake(tmp_path / "nfs/lake")
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    build = [ROOT / ".env/tools/bin/clang", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "as_nfs.so"]
    subprocess.run(build, input=AS_NFS, text=True, check=True)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "as_nfs.so"))
    return lake


def test_a_new_lake_is_refused_there_and_may_have_its_warehouse_there(old, tmp_path):
    error = Lake(tmp_path / "nfs/new").error("SELECT 1")
    assert "network file system (NFS)" in error and "--warehouse" in error
    assert not (tmp_path / "nfs/new").exists()
    local = Lake(tmp_path / "local")
    local.warehouse = tmp_path / "nfs/new"
    assert local.rows("CREATE TABLE t AS SELECT 2; FROM t") == [(2,)]


def test_an_old_lake_is_refused_until_it_or_its_catalog_has_moved(old, tmp_path, make_database):
    assert "move-catalog" in old.error("FROM t")
    assert "locks cannot be trusted" in old.run("serve", code=1).stderr
    assert Lake(shutil.copytree(old.path, tmp_path / "local")).rows("FROM t") == [(1,)]
    moved = Lake(old.path, make_database())
    old.run("move-catalog", "--to", moved.url)
    assert moved.rows("INSERT INTO t VALUES (2); FROM t ORDER BY id") == [(1,), (2,)]
