#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "catalog/lease.h"
#include "common/clock.h"
#include "common/os/file_descriptor.h"

namespace moulin::catalog {

/// Keeps garbage from being deleted while a reader or writer may still open it. Byte n of a file stands for garbage
/// entry n, so taking a lease writes nothing.
class ReadLease {
 public:
  explicit ReadLease(FileDescriptor file) : file_(std::move(file)) {}
  /// A new lease holds all garbage. This lets go of entries up to `garbage_id`, which its holder cannot reach.
  void ReleaseThrough(int64_t garbage_id);

 private:
  FileDescriptor file_;
};

/// Backend's locks, read leases and announcements for the processes of one machine. It must outlive them.
class FileLocks {
 public:
  FileLocks(std::string folder, Millis lock_lease);

  std::unique_ptr<Lease> TakeLock(const std::string& name, bool wait);

  ReadLease TakeReadLease() const;
  int64_t FirstHeldGarbage() const;
  /// Waits until there is no read lease, and makes new ones wait while the file is open. Throws UnavailableError if
  /// that takes longer than a lock's lease.
  FileDescriptor ExcludeReaders() const;

  std::unique_ptr<Lease> Announce(const std::string& note);
  std::vector<std::string> Announced() const;

 private:
  class HeldLock;

  /// Touches the files of the locks that this process holds, as its sign of life.
  void Beat(const std::stop_token& stop);

  const std::string folder_;
  const Millis lock_lease_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::set<int> held_;
  std::jthread heart_;
};

}  // namespace moulin::catalog
