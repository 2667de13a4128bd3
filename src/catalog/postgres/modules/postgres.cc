#include <algorithm>
#include <atomic>
#include <utility>

#include "catalog/postgres/modules/postgres_locks.h"
#include "catalog/postgres/modules/postgres_session.h"
#include "catalog/postgres/postgres_backend.h"
#include "catalog/schema.h"
#include "common/format.h"
#include "common/threads/cancellation.h"

namespace moulin::catalog {
namespace {

// Advisory locks belong to a database, which may hold a lake in each schema. So keys have a table's oid in them.
constexpr std::string_view kLake = "'iceberg_tables'::regclass::oid";
/// A read lease is a shared lock on this plus the first garbage id that it holds, which has at most 48 bits.
const std::string kReadKeys = Formatted("((({}::bigint & 16383) | 16384) << 48)", kLake);

/// This machine's clock, moved by as little as makes it agree with what the server's has been seen to be.
class ServerClock final : public Clock {
 public:
  Millis Now() const override { return SystemClock().Now() + offset_; }
  ClockReading Read() const override {
    ClockReading reading = SystemClock().Read();
    reading.wall += offset_;
    return reading;
  }

  /// The server read `time` at some moment between `asked`, by this machine's clock, and now.
  void Observe(Millis asked, Millis time) {
    const Millis answered = std::max(asked, SystemClock().Now());
    offset_ = std::clamp(offset_.load(), time - answered, time - asked);
  }

 private:
  std::atomic<Millis> offset_ = 0;
};

class PostgresConnection final : public Connection {
 public:
  PostgresConnection(PostgresServer& server, ServerClock& clock) : session_(server), clock_(clock) {}

  void BeginRead() override {
    // The lease comes first, so that nothing can be deleted between the snapshot and the lease.
    static const std::string kBegin = Formatted(
        "BEGIN; SELECT pg_advisory_lock_shared({} + coalesce(max(id), 0) + 1) FROM moulin_garbage; COMMIT; "
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
        "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
        kReadKeys);
    begun_ = true;
    const Millis asked = SystemClock().Now();
    clock_.Observe(asked, session_.Start(kBegin).rows.at(0).Integer());
  }

  void BeginWrite(Millis patience) override {
    // A place in the queue is soon given up, or each thread of a frozen process would get the lock and sit on it.
    const Millis queue_time = std::min(patience, 2 * kSecond);
    const std::string begin =
        Formatted("BEGIN; SET LOCAL lock_timeout = {}; SELECT pg_advisory_xact_lock({}::int, 0)", queue_time, kLake);
    // The server's timeouts miss a holder that froze in the middle of a message, and other engines do not set them.
    static const std::string kEndStalledHolder = Formatted(
        "ROLLBACK; SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
        "WHERE locktype = 'advisory' AND granted AND (classid, objid, objsubid) = ({}, 0, 2) "
        "AND datname = current_database() AND usename = current_user "
        "AND wait_event_type = 'Client' AND state_change < now() - interval '{} ms'",
        kLake, kLeaseTime);
    begun_ = true;
    for (Millis waited = queue_time;; waited += queue_time) {
      try {
        session_.Start(begin, true);
        return;
      } catch (const BusyError&) {
        CheckCancelled();
        if (waited >= patience) throw;
        session_.Script(kEndStalledHolder);
      }
    }
  }

  void Commit() override {
    // After a failed statement, COMMIT alone would roll back and report success.
    session_.Script("SELECT; COMMIT");
    begun_ = false;
  }

  void Rollback() override {
    session_.End(std::exchange(begun_, false) ? "ROLLBACK; SELECT pg_advisory_unlock_all()" : "");
  }

  std::vector<Row> Query(const std::string& sql, const std::vector<SqlValue>& parameters) override {
    return session_.Query(sql, parameters).rows;
  }
  int64_t Execute(const std::string& sql, const std::vector<SqlValue>& parameters) override {
    return session_.Query(sql, parameters).changed;
  }

  /// Makes the catalog if there is none and `create`. False if there still is none.
  bool Prepare(bool create) {
    const std::string exists =
        "SELECT 1 FROM pg_tables WHERE tablename = 'moulin_settings' AND schemaname = ANY (current_schemas(false))";
    bool found = !session_.Start(exists).rows.empty();
    if (!found && create) {
      constexpr int kCreating = 0x4D6F756C;
      const std::string begin = Formatted("BEGIN; SELECT pg_advisory_xact_lock({}, 1); ", kCreating);
      session_.Script((session_.Script(begin + exists).rows.empty() ? PostgresSchema() : "") + "COMMIT");
      found = true;
    }
    session_.End("");
    return found;
  }

 private:
  PostgresSession session_;
  ServerClock& clock_;
  bool begun_ = false;
};

class Postgres final : public PostgresBackend {
 public:
  Postgres(const std::string& url, bool create) : server_(url), locks_(server_), first_(NewConnection()) {
    if (!first_->Prepare(create)) throw InputError("{}", kNeedsWarehouse);
  }

  const std::string& Name() const override { return server_.Name(); }
  const Clock& GetClock() const override { return clock_; }

  std::unique_ptr<Connection> Connect() override {
    const std::scoped_lock lock(mutex_);
    return first_ ? std::move(first_) : NewConnection();
  }

  std::unique_ptr<Lease> TakeLock(const std::string& name, bool wait) override { return locks_.TakeLock(name, wait); }
  void CheckLocks(Connection& writing) override { locks_.CheckLocks(writing); }
  std::unique_ptr<Lease> Announce(const std::string& note) override { return locks_.Announce(note); }
  std::vector<std::string> Announced() override { return locks_.Announced(); }

  int64_t FirstHeldGarbage() override {
    static const std::string kFirst = Formatted(
        "SELECT min(key) - {0} FROM (SELECT (classid::bigint << 32) | objid::bigint AS key FROM pg_locks "
        "WHERE locktype = 'advisory' AND objsubid = 1 "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) AS held "
        "WHERE key >> 48 = {0} >> 48",
        kReadKeys);
    return locks_.Query(kFirst).at(0).OptionalInteger().value_or(INT64_MAX);
  }
  bool LostReadLease() override { return server_.AnyLost(); }

  bool WipeDeletedRows(Millis patience) override {
    // Others queue behind each try, so tries are short.
    constexpr Millis kTry = 100;
    PostgresSession session(server_);
    session.Start(Formatted("SET lock_timeout = {}", kTry));
    // Those that can have a row's values.
    for (const char* table :
         {"inlined_rows", "queries", "jobs", "load_errors", "loads", "events", "states", "objects"}) {
      for (bool is_done = false; !is_done;) {
        try {
          session.Script(Formatted("VACUUM (FULL, ANALYZE) moulin_{}", table));
          is_done = true;
        } catch (const BusyError&) {
          patience -= 2 * kTry;
          if (patience < 0) return false;
          Sleep(std::chrono::milliseconds(kTry));
        }
      }
    }
    return true;
  }

 private:
  std::unique_ptr<PostgresConnection> NewConnection() { return std::make_unique<PostgresConnection>(server_, clock_); }

  PostgresServer server_;
  ServerClock clock_;
  PostgresLocks locks_;
  std::mutex mutex_;
  /// The one that looked for the catalog, kept for its first user, as connecting is slow.
  std::unique_ptr<PostgresConnection> first_;
};

}  // namespace

PostgresBackend* MoulinOpenPostgres(const std::string& url, bool create) { return new Postgres(url, create); }

}  // namespace moulin::catalog
