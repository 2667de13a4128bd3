#include "catalog/sqlite/write_ahead_log.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <array>
#include <bit>

#include "common/error.h"
#include "common/os/file_descriptor.h"
#include "common/threads/cancellation.h"

namespace moulin::catalog {
namespace {

constexpr int kPagesWorthCopying = 1000;
constexpr int kPagesWorthAPause = 8000;
constexpr Millis kLongestPause = kSecond;
constexpr std::chrono::milliseconds kBetweenTries(2);

using UptimeBytes = std::array<char, sizeof(Millis)>;

struct ThreadUse {
  std::atomic<int> open = 0;
  bool has_written = false;
};

const std::shared_ptr<ThreadUse>& UseOfThisThread() {
  thread_local auto use = std::make_shared<ThreadUse>();
  return use;
}

/// The same in all processes of a machine.
Millis Uptime() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

/// It waits for nobody.
bool Truncate(sqlite3* database) {
  return sqlite3_wal_checkpoint_v2(database, nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr) == SQLITE_OK;
}

}  // namespace

void WriteAheadLog::PauseUntil(Millis uptime) const {
  const auto bytes = std::bit_cast<UptimeBytes>(uptime);
  FileDescriptor(pause_path_, O_RDWR | O_CREAT).WriteAt(0, {bytes.data(), bytes.size()});
}

void WriteAheadLog::WaitForPause(sqlite3* database) {
  ThreadUse& use = *UseOfThisThread();
  if (use.open > 0 || !std::exchange(use.has_written, false)) return;
  const FileDescriptor pause(pause_path_, O_RDWR | O_CREAT);
  const CancelScope shield = CancelScope::Shield();
  for (const Millis latest = Uptime() + kLongestPause;; Sleep(kBetweenTries)) {
    UptimeBytes bytes{};
    pause.ReadAt(0, bytes);
    // A later end is that of the next pause, or from before the machine started.
    if (const auto until = std::bit_cast<Millis>(bytes); until <= Uptime() || until > latest) return;
    if (is_asking_ && Truncate(database) && is_asking_.exchange(false)) PauseUntil(0);
  }
}

WriteAheadLog::Use WriteAheadLog::Begin(sqlite3* database) {
  ++active_;
  ++UseOfThisThread()->open;
  return {database, [this, use = UseOfThisThread()](sqlite3* ended) {
            --use->open;
            if (--active_ == 0 && pages_ >= kPagesWorthCopying) Copy(ended);
          }};
}

void WriteAheadLog::Committed(sqlite3* database, int pages) {
  UseOfThisThread()->has_written = true;
  pages_ = pages;
  if (pages < copied_) copied_ = 0;
  if (pages < paused_) paused_ = 0;
  if (pages >= copied_ + (2 * kPagesWorthCopying)) Copy(database);
  // No pause helps while a long query runs, so they come ever more rarely.
  if (pages < kPagesWorthAPause || pages < paused_ + (paused_ / 4)) return;
  paused_ = pages;
  is_asking_ = true;
  try {
    PauseUntil(Uptime() + kLongestPause);
  } catch (const UnavailableError&) {
    // The commit has landed, and SQLite is its caller.
  }
}

void WriteAheadLog::Copy(sqlite3* database) {
  copied_ = pages_.exchange(0);
  // It waits for nobody, and what it leaves undone is done the next time.
  sqlite3_wal_checkpoint_v2(database, nullptr, SQLITE_CHECKPOINT_PASSIVE, nullptr, nullptr);
}

bool WriteAheadLog::Empty(sqlite3* database, Millis patience) {
  is_asking_ = false;
  const Millis start = Uptime();
  for (Millis next_pause = start; !Truncate(database); Sleep(kBetweenTries)) {
    if (Uptime() - start > patience) return false;
    if (Uptime() < next_pause) continue;
    PauseUntil(Uptime() + kLongestPause);
    next_pause = Uptime() + (3 * kLongestPause);
  }
  PauseUntil(0);
  return true;
}

}  // namespace moulin::catalog
