#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "catalog/connection.h"
#include "catalog/lease.h"
#include "common/clock.h"
#include "common/error.h"

namespace moulin::catalog {

/// A process that shows no life for this long loses its locks.
inline constexpr Millis kLeaseTime = 10 * kSecond;

/// The database has no room. From Connection::Commit, it means that the transaction has surely not landed.
class FullError : public UnavailableError {
  using UnavailableError::UnavailableError;
};

enum class Dialect : uint8_t { kSqlite, kPostgres };

/// What differs between the databases that can hold a catalog. Safe on any thread. It must outlive its connections and
/// leases.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Dialect GetDialect() const = 0;
  virtual std::unique_ptr<Connection> Connect() = 0;
  /// The clock that all of the lake's processes agree on.
  virtual const Clock& GetClock() const = 0;

  /// Waits until nobody else has the named lock, its holder has stopped showing life, or the work is cancelled. If not
  /// `wait`, returns null instead. Locks only spare work: what makes a commit safe is that it checks the versions that
  /// it started from.
  virtual std::unique_ptr<Lease> TakeLock(const std::string& name, bool wait) = 0;
  /// The last step of a write transaction. Throws UnavailableError if a lock that this thread took is known to be lost.
  virtual void CheckLocks(Connection& /*writing*/) {}

  /// The lowest garbage id that some read transaction holds.
  virtual int64_t FirstHeldGarbage() = 0;
  /// Whether a read transaction that this process still uses has lost its hold on garbage.
  virtual bool LostReadLease() { return false; }

  /// Adds `note`, which must be unique, to what every process gets from Announced.
  virtual std::unique_ptr<Lease> Announce(const std::string& note) = 0;
  /// In no order.
  virtual std::vector<std::string> Announced() = 0;

  /// Reads the whole database if it is a file of the lake's, and throws CorruptError if it is damaged.
  virtual void CheckIntegrity() {}
  /// Leaves no bytes of deleted or changed rows in the database's pages, nor in a log that is a file of the lake's.
  /// That takes a moment with no transaction open. False if none comes within `patience`. The caller holds no snapshot.
  virtual bool WipeDeletedRows(Millis /*patience*/) { return true; }
};

}  // namespace moulin::catalog
