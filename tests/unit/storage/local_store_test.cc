#include "storage/local/local_store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <future>

#include "common/error.h"
#include "storage/checksums.h"
#include "storage/url.h"
#include "support/temp_folder.h"

namespace moulin::storage {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Runs `work` on a thread of its own, whose system call number `call` fails with `error`, as on a file system that is
/// broken or lacks it. With `flags`, only if its fifth argument has one of them.
void WhileFailing(uint32_t call, int error, const std::function<void()>& work, uint32_t flags = 0) {
  std::async(std::launch::async, [&] {
    std::array<sock_filter, 6> steps = {{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, static_cast<uint8_t>(flags != 0 ? 0 : 2), 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[4])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, flags, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog filter = {steps.size(), steps.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
      GTEST_SKIP() << "this kernel has no seccomp filters";
    }
    work();
  }).get();
}

class LocalFiles : public ::testing::Test {
 protected:
  LocalFiles() {
    folder_.Write("a", "1");
    store_.SetRoot(folder_.Path());
  }

  static auto FailsWith(const std::string& text) { return ThrowsMessage<UnavailableError>(HasSubstr(text)); }

  testing::TempFolder folder_;
  LocalStore store_;
};

TEST_F(LocalFiles, AListingThatCannotBeWholeFails) {
  const auto list = [&] { store_.List(folder_.Path(), true); };
  WhileFailing(SYS_getdents64, EIO, [&] { EXPECT_THAT(list, FailsWith("cannot list")); });
  WhileFailing(SYS_newfstatat, EACCES, [&] { EXPECT_THAT(list, FailsWith("Permission denied")); });
}

TEST_F(LocalFiles, LinksThatLeadNowhereAndNamedPipesAreNoFiles) {
  std::filesystem::create_symlink("nowhere", folder_.Path("dangling"));
  std::filesystem::create_symlink("loop", folder_.Path("loop"));
  ASSERT_EQ(mkfifo(folder_.Path("pipe").c_str(), 0600), 0);
  EXPECT_EQ(store_.List(folder_.Path(), true).size(), 1);
  for (const char* name : {"dangling", "pipe", ""}) EXPECT_EQ(store_.Open(folder_.Path(name)), nullptr);
}

TEST_F(LocalFiles, OpenTellsAFileThatWasGoneJustThenFromOneThatCannotBeRead) {
  WhileFailing(SYS_openat, ENOENT, [&] { EXPECT_EQ(store_.Open(folder_.Path("a")), nullptr); });
  WhileFailing(SYS_openat, EIO,
               [&] { EXPECT_THAT([&] { store_.Open(folder_.Path("a")); }, FailsWith("cannot open")); });
}

TEST_F(LocalFiles, AWriteThatFailsOnlyAtCloseFails) {
  const auto writer = store_.Create(folder_.Path("b"));
  writer->Append("2");
  WhileFailing(SYS_close, ENOSPC, [&] { EXPECT_THAT([&] { writer->Finish(); }, FailsWith("No space left")); });
}

TEST_F(LocalFiles, AFailedSyncIsReportedByAllThatPromisesDurability) {
  folder_.Write("table/b", "2");
  WhileFailing(SYS_fsync, EIO, [&] {
    EXPECT_THAT([&] { store_.Sync({folder_.Path("a")}); }, FailsWith("cannot sync"));
    EXPECT_THAT([&] { store_.Create(folder_.Path("new/c")); }, FailsWith("cannot sync"));
    EXPECT_THAT([&] { store_.Move(folder_.Path("a"), folder_.Path("d")); }, FailsWith("cannot sync"));
    EXPECT_THAT([&] { store_.DeleteFolder(folder_.Path("table/")); }, FailsWith("cannot sync"));
  });
}

TEST_F(LocalFiles, AFileSystemThatCannotSyncFoldersMustStillSyncFiles) {
  WhileFailing(SYS_fsync, EINVAL, [&] {
    WriteObject(store_, folder_.Path("new/b"), "2");
    EXPECT_THAT([&] { store_.Sync({folder_.Path("new/b")}); }, FailsWith("new/b"));
  });
}

TEST_F(LocalFiles, AMoveNeedsNoRenameFlagsAndStillReplacesNothing) {
  folder_.Write("taken", "2");
  const auto move = [&] {
    EXPECT_THAT([&] { store_.Move(folder_.Path("a"), folder_.Path("taken")); }, FailsWith("File exists"));
    store_.Move(folder_.Path("a"), folder_.Path("b"));
    EXPECT_EQ(ReadStored(store_, folder_.Path("b")) + ReadStored(store_, folder_.Path("taken")), "12");
  };
  WhileFailing(SYS_renameat2, EINVAL, move, RENAME_NOREPLACE);
}

TEST_F(LocalFiles, TheFirstSyncInAFolderSyncsTheFoldersAboveItWhoeverMadeThem) {
  folder_.Write("db/table/data/b", "2");
  // Sync opens what it syncs, and nothing else opens these folders.
  const int watch = inotify_init1(IN_NONBLOCK);
  for (const char* name : {"", "db"}) inotify_add_watch(watch, folder_.Path(name).c_str(), IN_OPEN);
  const auto folders_opened = [&] {
    alignas(inotify_event) std::array<char, 4096> events{};
    std::set<int> opened;
    const ssize_t size = read(watch, events.data(), events.size());
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(events.data() + at);
      if (event->len == 0) opened.insert(event->wd);
      at += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
    }
    return opened.size();
  };
  store_.Sync({folder_.Path("db/table/data/b")});
  EXPECT_EQ(folders_opened(), 2);
  store_.Sync({folder_.Path("db/table/data/b")});
  EXPECT_EQ(folders_opened(), 0);
  close(watch);
}

TEST_F(LocalFiles, APathThatTheSystemCannotTakeIsRefused) {
  EXPECT_THAT([&] { store_.Stat(folder_.Path("a") + '\0' + "b"); }, ThrowsMessage<InputError>(HasSubstr("NUL")));
  EXPECT_THAT([&] { LocalUrl(folder_.Path(std::string(300, 'x'))); }, ThrowsMessage<InputError>(HasSubstr("too long")));
}

TEST(PurgeThatWasKilled, UnderAnOlderReleaseLeavesItsFileHidden) {
  const testing::TempFolder folder;
  LocalStore store;
  const std::string left = ".purging-3f2b8c1a-9d4e-4f6a-8b7c-0123456789ab";
  folder.Write(left, "rows that were loaded");
  const std::vector<ObjectInfo> files = store.List(folder.Path(), false);
  ASSERT_EQ(files.size(), 1);
  EXPECT_THAT(files[0].url, ::testing::EndsWith("/" + left));
}

TEST(PurgeThatWasKilled, IsFinishedByTheNextListingWhichLosesNoNewerFile) {
  const testing::TempFolder folder;
  LocalStore store;
  for (const std::string name : {"loaded.csv", "newer.csv"}) {
    WriteObject(store, folder.Path(name), "rows");
    const std::string meant = name == "loaded.csv" ? store.Stat(folder.Path(name))->version : "an older version";
    store.Move(folder.Path(name), folder.Path(Formatted(".being-purged-{:08x}-{}", Crc32c(meant), name)));
  }
  for (int look = 0; look < 2; ++look) {
    const std::vector<ObjectInfo> files = store.List(folder.Path(), false);
    ASSERT_EQ(files.size(), 1);
    EXPECT_TRUE(files.front().url.ends_with("/newer.csv"));
  }
}

}  // namespace
}  // namespace moulin::storage
