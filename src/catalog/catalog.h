#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "catalog/lake_clock.h"
#include "catalog/lease.h"
#include "catalog/reader.h"
#include "catalog/writer.h"
#include "common/clock.h"

namespace moulin::catalog {

class Backend;

struct Warehouse {
  std::string url;
  /// Whether it goes along when the lake's folder is moved or copied.
  bool in_lake_folder = false;
  /// Where it was when the catalog moved out of that folder. Otherwise empty.
  std::string left_at;
};

/// While this lives, its thread waits only a moment for a lock or for the catalog's writer, and then gets a BusyError.
/// It is for the writes that a query makes in passing, and can do without.
class Impatience {
 public:
  /// Enough for a writer that is at work to end its commit.
  static constexpr Millis kMoment = 100;

  explicit Impatience(Millis patience = kMoment);
  Impatience(const Impatience&) = delete;
  ~Impatience();

 private:
  std::optional<Millis> outer_;
};

/// A lake's state: snapshots of it to read, and the one transaction that changes it. Safe on any thread.
/// It must outlive its snapshots and locks.
class Catalog {
 public:
  /// Migrates an older lake. Makes a new one's default database, and records what `warehouse` returns as its own.
  /// Throws InputError if the lake was written in a newer format than this program's, or has moved to another catalog.
  Catalog(Backend& backend, const Clock& clock, const std::function<Warehouse()>& warehouse);
  ~Catalog();

  /// As it was recorded when the lake was made.
  const Warehouse& GetWarehouse() const { return warehouse_; }

  /// The wall clock that it was given, guarded against jumps.
  const LakeClock& GetClock() const { return clock_; }

  /// The catalog as it is now. No file that it reaches is deleted while it is held, unless the process loses its
  /// leases.
  std::unique_ptr<Reader> Snapshot();

  /// Makes all of `change` durable, or none of it. Throws what `change` throws, UnavailableError if it did not land, or
  /// UnknownOutcomeError if even that cannot be found out.
  void Commit(const std::function<void(Writer&)>& change);

  /// See Backend.
  std::unique_ptr<Lease> TakeLock(const std::string& name, bool wait = true);
  int64_t FirstHeldGarbage();
  Backend& GetBackend() const { return backend_; }

 private:
  class Borrowed;
  class Pinned;

  /// Settles a commit whose reply was lost: it has landed, or now never will.
  bool Landed(const std::string& commit_id);

  Backend& backend_;
  LakeClock clock_;
  Warehouse warehouse_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace moulin::catalog
