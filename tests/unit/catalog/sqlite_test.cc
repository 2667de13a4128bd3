// What SQLite does on a disk that fails, by way of the system calls that it lets a program replace.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sqlite3.h>
#include <unistd.h>

#include <thread>

#include "catalog/catalog.h"
#include "catalog/sqlite/sqlite_backend.h"
#include "support/temp_folder.h"

namespace moulin::catalog {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// While this lives, SQLite's writes fail with `error` once `allowed` more have been made.
class FailingWrites {
 public:
  explicit FailingWrites(int error, int allowed = 0) {
    code = error;
    left = allowed;
    Replace(reinterpret_cast<sqlite3_syscall_ptr>(&Write));
  }
  ~FailingWrites() { Replace(nullptr); }

 private:
  static void Replace(sqlite3_syscall_ptr call) {
    sqlite3_vfs* vfs = sqlite3_vfs_find(nullptr);
    // A build uses one of the two, and calls the other if it is set.
    for (const char* name : {"pwrite", "pwrite64"}) vfs->xSetSystemCall(vfs, name, call);
  }

  static ssize_t Write(int fd, const void* bytes, size_t count, off_t offset) {
    if (left-- > 0) return pwrite(fd, bytes, count, offset);
    errno = code;
    return -1;
  }

  static inline int code = 0;
  static inline int left = 0;
};

class Sqlite : public ::testing::Test {
 protected:
  void Put(const std::string& value) {
    catalog_.Commit([&](Writer& writer) { writer.PutSetting("x", value); });
  }

  /// More than SQLite's cache holds, so that it is written before the commit.
  static std::string Large() { return std::string(20 << 20, 'x'); }

  testing::TempFolder folder_;
  SystemClock clock_;
  std::unique_ptr<Backend> backend_ = OpenSqlite(folder_.Path());
  Catalog catalog_{*backend_, clock_, [] { return Warehouse{"file:///warehouse"}; }};
};

TEST_F(Sqlite, ACommitThatFillsTheDiskAtAnyWriteHasSurelyFailed) {
  int failures = 0;
  for (;; ++failures) {
    try {
      const FailingWrites full(ENOSPC, failures);
      Put("1");
      break;
    } catch (const UnavailableError& error) {
      EXPECT_THAT(error.what(), HasSubstr("catalog.db: No space left on device"));
    }
    // A copy is read as after a crash, from whatever the log holds.
    const testing::TempFolder copy;
    for (const char* file : {"catalog.db", "catalog.db-wal"})
      std::filesystem::copy(folder_.Path(file), copy.Path(file));
    ASSERT_EQ(Reader(*OpenSqlite(copy.Path())->Connect()).Setting("x"), std::nullopt);
  }
  EXPECT_GE(failures, 4);
  EXPECT_EQ(catalog_.Snapshot()->Setting("x"), "1");
}

TEST_F(Sqlite, AFailedWriteGivesTheSystemsReason) {
  const FailingWrites over_quota(EDQUOT);
  EXPECT_THAT([&] { Put(Large()); }, ThrowsMessage<UnavailableError>(HasSubstr("quota")));
}

TEST_F(Sqlite, ATransactionThatItRolledBackDoesNotGoOnStatementByStatement) {
  const auto change = [&](Writer& writer) {
    {
      const FailingWrites broken(EIO);
      EXPECT_THROW(writer.PutSetting("large", Large()), UnavailableError);
    }
    writer.PutSetting("x", "1");
  };
  EXPECT_THROW(catalog_.Commit(change), UnavailableError);
  EXPECT_EQ(catalog_.Snapshot()->Setting("x"), std::nullopt);
}

TEST_F(Sqlite, OnlyATakenNameIsAConflict) {
  const auto connection = backend_->Connect();
  EXPECT_THROW(connection->Execute("INSERT INTO moulin_settings (name, value) VALUES ('warehouse', '')"),
               ConflictError);
  EXPECT_THROW(connection->Execute("INSERT INTO moulin_settings (name, value) VALUES ('x', NULL)"), UnavailableError);
  EXPECT_THROW(connection->Query("SELECT zeroblob(3000000000)"), InputError);
}

TEST_F(Sqlite, TheLogShrinksAgainAfterALargeCommit) {
  for (const std::string& value : {Large(), std::string("1"), std::string("2")}) Put(value);
  EXPECT_LT(std::filesystem::file_size(folder_.Path("catalog.db-wal")), Large().size());
}

TEST_F(Sqlite, TheLogStaysShortAndCanBeWipedWhileTransactionsOverlap) {
  const auto log_bytes = [&] { return std::filesystem::file_size(folder_.Path("catalog.db-wal")); };
  std::atomic<int> commits = 0;
  const auto write = [&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++commits) {
      const auto snapshot = catalog_.Snapshot();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      Put(std::string(1 << 20, static_cast<char>('a' + (commits % 20))));
    }
  };
  {
    const std::array<std::jthread, 3> writers = {std::jthread(write), std::jthread(write), std::jthread(write)};
    uintmax_t longest = 0;
    for (; commits < 200; std::this_thread::sleep_for(std::chrono::milliseconds(1)))
      longest = std::max(longest, log_bytes());
    EXPECT_LT(longest, 100 << 20);
    EXPECT_TRUE(backend_->WipeDeletedRows(kMinute));
  }
  const auto held = catalog_.Snapshot();
  Put("later");
  EXPECT_FALSE(backend_->WipeDeletedRows(10)) << "a reader has the old pages";
}

TEST_F(Sqlite, ACopyThatHasNoLogGetsOne) {
  const testing::TempFolder copy;
  backend_->Connect()->Execute("VACUUM INTO ?", {copy.Path("catalog.db")});
  const auto backend = OpenSqlite(copy.Path());
  const auto connection = backend->Connect();
  EXPECT_EQ(connection->Query("PRAGMA journal_mode").at(0).Text(), "wal");
  EXPECT_EQ(connection->Query("PRAGMA synchronous").at(0).Integer(), 2);
}

TEST_F(Sqlite, ACatalogThatCannotBeMadeLeavesNothing) {
  const testing::TempFolder folder;
  const FailingWrites full(ENOSPC);
  EXPECT_THROW(OpenSqlite(folder.Path()), UnavailableError);
  EXPECT_TRUE(std::filesystem::is_empty(folder.Path("locks")));
  EXPECT_FALSE(std::filesystem::exists(folder.Path("catalog.db")));
}

}  // namespace
}  // namespace moulin::catalog
