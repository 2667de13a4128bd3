#include "catalog/sqlite/file_locks.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <utility>

#include "common/error.h"
#include "common/ids.h"
#include "common/scope_exit.h"
#include "common/threads/cancellation.h"

namespace moulin::catalog {
namespace {

FileDescriptor OpenLockFile(const std::string& folder, const std::string& name) {
  return {folder + "/" + name, O_RDWR | O_CREAT};
}

Millis TouchedAt(const FileDescriptor& file) {
  struct stat status = {};
  if (fstat(file.Get(), &status) != 0) ThrowSystemError("examine", file.Path());
  return (status.st_mtim.tv_sec * kSecond) + (status.st_mtim.tv_nsec / 1'000'000);
}

/// A length of zero is all bytes from `start` on.
struct flock LockBytes(const FileDescriptor& file, int command, int16_t type, int64_t start, int64_t length) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
  if (fcntl(file.Get(), command, &lock) != 0) ThrowSystemError("lock", file.Path());
  return lock;
}

/// Locks the whole file. False if others have kept it from that for as long as `patience`.
bool LockWithin(const FileDescriptor& file, int16_t type, Millis patience) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(patience);
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET};
  while (fcntl(file.Get(), F_OFD_SETLK, &lock) != 0) {
    if (errno != EAGAIN && errno != EACCES) ThrowSystemError("lock", file.Path());
    if (std::chrono::steady_clock::now() > deadline) return false;
    Sleep(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace

void ReadLease::ReleaseThrough(int64_t garbage_id) { LockBytes(file_, F_OFD_SETLK, F_UNLCK, 0, garbage_id + 1); }

class FileLocks::HeldLock final : public Lease {
 public:
  HeldLock(FileLocks& locks, FileDescriptor file) : locks_(locks), file_(std::move(file)) {
    futimens(file_.Get(), nullptr);
    const std::scoped_lock lock(locks_.mutex_);
    locks_.held_.insert(file_.Get());
    if (!locks_.heart_.joinable()) {
      locks_.heart_ = std::jthread([&locks](const std::stop_token& stop) { locks.Beat(stop); });
    }
  }

  ~HeldLock() override {
    const std::scoped_lock lock(locks_.mutex_);
    locks_.held_.erase(file_.Get());
  }

 private:
  FileLocks& locks_;
  FileDescriptor file_;
};

FileLocks::FileLocks(std::string folder, Millis lock_lease) : folder_(std::move(folder)), lock_lease_(lock_lease) {
  CreateFolders(folder_);
}

std::unique_ptr<Lease> FileLocks::TakeLock(const std::string& name, bool wait) {
  using std::chrono::microseconds;
  FileDescriptor file = OpenLockFile(folder_, name);
  // The lock is polled because a blocked flock() could not give up on a frozen holder.
  int times_stale = 0;
  Millis touched_at = 0;
  auto unchanged_since = std::chrono::steady_clock::now();
  for (microseconds pause(100); flock(file.Get(), LOCK_EX | LOCK_NB) != 0;
       pause = std::min(pause * 2, microseconds(2000))) {
    if (errno != EWOULDBLOCK && errno != EINTR) ThrowSystemError("lock", file.Path());
    // A new holder touches the file just after it locks it, so one old date is not yet proof.
    constexpr int kProof = 20;
    const auto now = std::chrono::steady_clock::now();
    if (const Millis date = TouchedAt(file); std::exchange(touched_at, date) != date) unchanged_since = now;
    // If the clock has been set back, the date alone would show life for as long.
    const bool is_stale = SystemClock().Now() - touched_at > lock_lease_ ||
                          now - unchanged_since > std::chrono::milliseconds(lock_lease_);
    times_stale = is_stale ? times_stale + 1 : 0;
    if (times_stale == kProof) return std::make_unique<Lease>();
    if (!wait && times_stale == 0) return nullptr;
    Sleep(pause);
  }
  return std::make_unique<HeldLock>(*this, std::move(file));
}

void FileLocks::Beat(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (
      !wake_.wait_for(lock, stop, std::chrono::milliseconds(lock_lease_ / 5), [&] { return stop.stop_requested(); })) {
    for (const int fd : held_) futimens(fd, nullptr);
  }
}

ReadLease FileLocks::TakeReadLease() const {
  FileDescriptor file = OpenLockFile(folder_, "readers");
  if (!LockWithin(file, F_RDLCK, kMinute)) throw UnavailableError("the lake's catalog is being moved; try again later");
  return ReadLease(std::move(file));
}

int64_t FileLocks::FirstHeldGarbage() const {
  const FileDescriptor file = OpenLockFile(folder_, "readers");
  int64_t first = INT64_MAX;
  while (first > 0) {
    const struct flock found = LockBytes(file, F_OFD_GETLK, F_WRLCK, 0, first);
    if (found.l_type == F_UNLCK) break;
    first = found.l_start;
  }
  return first;
}

FileDescriptor FileLocks::ExcludeReaders() const {
  FileDescriptor file = OpenLockFile(folder_, "readers");
  if (!LockWithin(file, F_WRLCK, lock_lease_)) {
    throw UnavailableError("another process is in a transaction on this lake; let it end, or stop it, and try again");
  }
  return file;
}

std::unique_ptr<Lease> FileLocks::Announce(const std::string& note) {
  // It gets its name once it is whole and locked, as one that is not locked is taken to be left over.
  const std::string id = NewUuid();
  CreateFolders(folder_ + "/servers");
  FileDescriptor file = OpenLockFile(folder_, id);
  const std::string draft = file.Path();
  const ScopeExit removed([&] { unlink(draft.c_str()); });
  file.WriteAt(0, note);
  if (flock(file.Get(), LOCK_EX) != 0 || rename(file.Path().c_str(), (folder_ + "/servers/" + id).c_str()) != 0) {
    ThrowSystemError("lock", file.Path());
  }
  return std::make_unique<HeldLock>(*this, std::move(file));
}

std::vector<std::string> FileLocks::Announced() const {
  std::vector<std::string> notes;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder_ + "/servers", absent)) {
    try {
      const FileDescriptor file(entry.path(), O_RDONLY);
      if (flock(file.Get(), LOCK_SH | LOCK_NB) == 0) {
        unlink(file.Path().c_str());
      } else if (SystemClock().Now() - TouchedAt(file) <= lock_lease_) {
        constexpr size_t kLongestNote = 64 << 10;
        std::string note(kLongestNote, '\0');
        notes.push_back(note.substr(0, file.ReadAt(0, note)));
      }
    } catch (const UnavailableError&) {
      if (std::filesystem::exists(entry.path())) throw;
    }
  }
  return notes;
}

}  // namespace moulin::catalog
