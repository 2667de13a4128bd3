#include "catalog/postgres/modules/postgres_locks.h"

#include <algorithm>
#include <functional>
#include <set>

#include "catalog/backend.h"
#include "common/format.h"
#include "common/ids.h"
#include "common/threads/cancellation.h"

namespace moulin::catalog {
namespace {

/// The name's FNV-1a hash. Keys here are negative, as those of read leases are positive.
int64_t KeyOf(const std::string& name) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char c : name) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001B3;
  return static_cast<int64_t>(hash | (1ULL << 63));
}

/// Of a row of moulin_servers. A session can always take its own lock again, so it is given its own token.
const std::string kLives = "(token = ? OR NOT pg_try_advisory_xact_lock_shared(token))";

}  // namespace

class PostgresLocks::Held final : public Lease {
 public:
  Held(PostgresLocks& locks, std::function<void()> release) : locks_(locks), release_(std::move(release)) {}
  ~Held() override {
    const std::scoped_lock lock(locks_.mutex_);
    release_();
  }

 private:
  PostgresLocks& locks_;
  std::function<void()> release_;
};

template <typename Ask>
std::vector<Row> PostgresLocks::Renewing(const Ask& ask) {
  try {
    if (token_ != 0) return ask().rows;
  } catch (const UnavailableError&) {
    // What the session holds is no longer known.
  }
  try {
    session_.Close();
    token_ = -NewRandomId();
    session_.Start(Formatted("SELECT pg_advisory_lock({})", token_));
    return ask().rows;
  } catch (const Error&) {
    session_.Close();
    token_ = 0;
    throw;
  }
}

void PostgresLocks::Release(int64_t token, const std::string& sql, const SqlValue& what) {
  try {
    if (token == token_) session_.Query(sql, {what});
  } catch (const Error&) {
    session_.Close();
    token_ = 0;
  }
}

std::unique_ptr<Lease> PostgresLocks::TryLock(int64_t key) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::any_of(locks_, [&](const HeldLock& held) { return held.key == key && held.token == token_; })) {
    return nullptr;
  }
  if (Renewing([&] { return session_.Query("SELECT 1 WHERE pg_try_advisory_lock(?)", {key}); }).empty()) return nullptr;
  const std::scoped_lock adding(list_mutex_);
  const auto held = locks_.insert(locks_.end(), {key, token_, std::this_thread::get_id()});
  return std::make_unique<Held>(*this, [this, held] {
    Release(held->token, "SELECT pg_advisory_unlock(?)", held->key);
    const std::scoped_lock removing(list_mutex_);
    locks_.erase(held);
  });
}

std::unique_ptr<Lease> PostgresLocks::TakeLock(const std::string& name, bool wait) {
  using std::chrono::milliseconds;
  // Polled, as a session that waited could not serve the process's other threads.
  for (milliseconds pause(1);; pause = std::min(pause * 2, milliseconds(16))) {
    if (auto held = TryLock(KeyOf(name)); held || !wait) return held;
    Sleep(pause);
  }
}

void PostgresLocks::CheckLocks(Connection& writing) {
  std::set<int64_t> tokens;
  {
    const std::scoped_lock lock(list_mutex_);
    for (const HeldLock& held : locks_) {
      if (held.taker == std::this_thread::get_id()) tokens.insert(held.token);
    }
  }
  for (const int64_t token : tokens) {
    if (writing.Query("SELECT 1 WHERE pg_try_advisory_xact_lock_shared(?)", {token}).empty()) continue;
    // No ConflictError, which would be retried under the same lost lock.
    throw UnavailableError(
        "this process lost its lock, as the catalog restarted or heard nothing of it for {} s, so nothing was "
        "committed; run the transaction again",
        kLeaseTime / kSecond);
  }
}

std::unique_ptr<Lease> PostgresLocks::Announce(const std::string& note) {
  const std::scoped_lock lock(mutex_);
  Renewing([&] {
    session_.Query("DELETE FROM moulin_servers WHERE NOT " + kLives, {token_});
    return session_.Query("INSERT INTO moulin_servers VALUES (?, ?)", {note, token_});
  });
  return std::make_unique<Held>(
      *this, [this, note, token = token_] { Release(token, "DELETE FROM moulin_servers WHERE note = ?", note); });
}

std::vector<std::string> PostgresLocks::Announced() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> notes;
  const auto ask = [&] { return session_.Query("SELECT note FROM moulin_servers WHERE " + kLives, {token_}); };
  for (Row& row : Renewing(ask)) notes.push_back(row.Text());
  return notes;
}

std::vector<Row> PostgresLocks::Query(const std::string& sql) {
  const std::scoped_lock lock(mutex_);
  return Renewing([&] { return session_.Query(sql, {}); });
}

}  // namespace moulin::catalog
