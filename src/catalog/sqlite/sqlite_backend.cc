#include "catalog/sqlite/sqlite_backend.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "catalog/schema.h"
#include "catalog/sqlite/file_locks.h"
#include "catalog/sqlite/write_ahead_log.h"
#include "common/error.h"
#include "common/ids.h"
#include "common/os/file_descriptor.h"
#include "common/scope_exit.h"
#include "common/threads/cancellation.h"

namespace moulin::catalog {
namespace {

class SqliteConnection final : public Connection {
 public:
  SqliteConnection(std::string path, const FileLocks& locks, WriteAheadLog& log)
      : path_(std::move(path)), locks_(locks), log_(log) {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(path_.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(opened);
    Check(code);
    sqlite3_extended_result_codes(opened, 1);
    // SQLite's own handler backs off to 100 ms, which starves a writer among busy ones.
    sqlite3_busy_handler(
        opened,
        [](void* patience, int millis_waited) {
          // What is left to record after a cancellation still gets past a short commit.
          constexpr Millis kOnceCancelled = 200;
          const bool gives_up = millis_waited >= *static_cast<const Millis*>(patience) ||
                                (Cancelled() && millis_waited >= kOnceCancelled);
          const CancelScope shield = CancelScope::Shield();
          if (!gives_up) Sleep(std::chrono::milliseconds(1));
          return gives_up ? 0 : 1;
        },
        &patience_);
    const auto on_commit = [](void* context, sqlite3* database, const char* /*name*/, int pages) {
      static_cast<WriteAheadLog*>(context)->Committed(database, pages);
      return SQLITE_OK;
    };
    sqlite3_wal_hook(opened, on_commit, &log_);
    // A long reader makes the log grow, and without a limit it would stay that large.
    Script("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608");
  }

  ~SqliteConnection() override {
    if (!uses_log_) return;
    // SQLite's last connection would copy the log under a lock that keeps readers out, for good if it froze there.
    Rollback();
    patience_ = 0;
    sqlite3_wal_checkpoint_v2(database_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
    sqlite3_db_config(database_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  }

  /// In any other mode a snapshot would block every commit, and a copy made by VACUUM INTO is in another.
  void UseWriteAheadLog() {
    const std::string mode = Query("PRAGMA journal_mode = WAL", {}).at(0).Text();
    if (mode != "wal") throw UnavailableError("the catalog {} needs a write-ahead log; keep it on a local disk", path_);
    uses_log_ = true;
  }

  /// As Backend's.
  bool WipeDeletedRows(Millis patience) {
    Execute("VACUUM", {});
    patience_ = 0;
    return log_.Empty(database_.get(), patience);
  }

  void BeginRead() override {
    {
      const ScopeExit restore([this, usual = std::exchange(patience_, 0)] { patience_ = usual; });
      log_.WaitForPause(database_.get());
    }
    // The lease comes first, so that nothing can be deleted between the snapshot and the lease.
    lease_.emplace(locks_.TakeReadLease());
    Begin("BEGIN");
    lease_->ReleaseThrough(Query("SELECT max(id) FROM moulin_garbage", {}).front().Integer());
    CheckNotMoved();
  }
  void BeginWrite(Millis patience) override {
    const ScopeExit restore([this, usual = std::exchange(patience_, patience)] { patience_ = usual; });
    Begin("BEGIN IMMEDIATE");
    CheckNotMoved();
  }
  void Commit() override {
    Execute("COMMIT", {});
    begun_ = false;
  }
  void Rollback() override {
    begun_ = false;
    if (sqlite3_get_autocommit(database_.get()) == 0) {
      sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    }
    lease_.reset();
    use_.reset();
  }

  std::vector<Row> Query(const std::string& sql, const std::vector<SqlValue>& parameters) override {
    // After some errors SQLite rolls back by itself. Each later statement would then see, or be, a commit of its own.
    if (begun_ && sqlite3_get_autocommit(database_.get()) != 0) {
      throw UnavailableError("the catalog {} ended this transaction after an error; run it again", path_);
    }
    sqlite3_stmt* statement = Prepare(sql);
    const ScopeExit reset([statement] { sqlite3_reset(statement); });
    for (int i = 0; i < std::ssize(parameters); ++i) Check(Bind(statement, i + 1, parameters[i]));
    std::vector<Row> rows;
    int code = SQLITE_OK;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      std::vector<SqlValue> cells(sqlite3_column_count(statement));
      for (int i = 0; i < std::ssize(cells); ++i) cells[i] = Column(statement, i);
      rows.emplace_back(std::move(cells));
    }
    if (code != SQLITE_DONE) Check(code);
    return rows;
  }

  int64_t Execute(const std::string& sql, const std::vector<SqlValue>& parameters) override {
    Query(sql, parameters);
    return sqlite3_changes64(database_.get());
  }

  void Script(const std::string& sql) { Check(sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr)); }

 private:
  void Begin(const std::string& sql) {
    Execute(sql, {});
    begun_ = true;
    if (!use_) use_ = log_.Begin(database_.get());
  }

  void CheckNotMoved() {
    for (Row& row : Query("SELECT value FROM moulin_settings WHERE name = ?", {kMovedTo})) {
      throw InputError("this lake's catalog has moved to {}; give that as --lake", row.Text());
    }
  }

  static int Bind(sqlite3_stmt* statement, int index, const SqlValue& cell) {
    if (const auto* integer = std::get_if<int64_t>(&cell)) return sqlite3_bind_int64(statement, index, *integer);
    const auto* text = std::get_if<std::string>(&cell);
    if (text == nullptr) return sqlite3_bind_null(statement, index);
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), nullptr, SQLITE_UTF8);
  }

  static SqlValue Column(sqlite3_stmt* statement, int index) {
    const int type = sqlite3_column_type(statement, index);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement, index);
    const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, index));
    return std::string(text, sqlite3_column_bytes(statement, index));
  }

  sqlite3_stmt* Prepare(const std::string& sql) {
    auto found = prepared_.find(sql);
    if (found == prepared_.end()) {
      sqlite3_stmt* statement = nullptr;
      Check(sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, nullptr));
      found = prepared_.try_emplace(sql, statement, sqlite3_finalize).first;
    }
    return found->second.get();
  }

  void Check(int code) const {
    if (code == SQLITE_OK) return;
    const std::string reason = sqlite3_errmsg(database_.get());
    if (code == SQLITE_CONSTRAINT_PRIMARYKEY || code == SQLITE_CONSTRAINT_UNIQUE) {
      throw ConflictError("another commit took the same name or id ({})", reason);
    }
    constexpr int kPrimaryCode = 0xFF;
    switch (code & kPrimaryCode) {
      case SQLITE_TOOBIG:
        throw InputError("a value is too long for the catalog {} ({})", path_, reason);
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        throw CorruptError("the catalog {} is damaged ({}); restore it from a backup", path_, reason);
      case SQLITE_FULL:
        throw FullError("cannot write the catalog {}: No space left on device", path_);
      case SQLITE_BUSY:
        CheckCancelled();
        throw BusyError("the catalog {} is locked by another process; let that go on, or stop it", path_);
      case SQLITE_IOERR:
      case SQLITE_CANTOPEN:
        // SQLite's own words are the same for a full disk, a quota and a broken one.
        if (const int cause = sqlite3_system_errno(database_.get())) {
          throw UnavailableError("the catalog {} failed: {} ({})", path_, reason,
                                 std::generic_category().message(cause));
        }
        [[fallthrough]];
      default:
        throw UnavailableError("the catalog {} failed: {}", path_, reason);
    }
  }

  std::string path_;
  const FileLocks& locks_;
  WriteAheadLog& log_;
  std::optional<ReadLease> lease_;
  Millis patience_ = kMinute;
  bool uses_log_ = false;
  bool begun_ = false;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close_v2};
  std::unordered_map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> prepared_;
  WriteAheadLog::Use use_;
};

bool HasTables(const std::string& warehouse) {
  std::error_code unreadable;
  for (std::filesystem::recursive_directory_iterator entry(warehouse, unreadable), end; entry != end;
       entry.increment(unreadable)) {
    if (entry->path().native().ends_with("/base/metadata")) return true;
  }
  return false;
}

class SqliteBackend final : public Backend {
 public:
  SqliteBackend(const std::string& folder, Millis lock_lease)
      : path_(folder + "/catalog.db"), locks_(folder + "/locks", lock_lease), log_(folder + "/locks/pause") {
    const auto is_absent = [&] { return access(path_.c_str(), F_OK) != 0; };
    // Asked again, as another process may be starting the lake right now.
    if (is_absent() && HasTables(folder + "/warehouse") && is_absent()) {
      throw CorruptError(
          "the catalog {} is missing, but the warehouse beside it has tables; restore it from a backup, or "
          "register their newest metadata files in a new lake",
          path_);
    }
    if (is_absent()) Create(folder);
    // SQLite would take it for a new database.
    std::error_code unreadable;
    if (std::filesystem::file_size(path_, unreadable) == 0) {
      throw CorruptError("the catalog {} is damaged (it is empty); restore it from a backup", path_);
    }
  }

  std::unique_ptr<Connection> Connect() override {
    auto connection = std::make_unique<SqliteConnection>(path_, locks_, log_);
    connection->UseWriteAheadLog();
    return connection;
  }
  Dialect GetDialect() const override { return Dialect::kSqlite; }
  const Clock& GetClock() const override { return clock_; }
  std::unique_ptr<Lease> TakeLock(const std::string& name, bool wait) override { return locks_.TakeLock(name, wait); }
  int64_t FirstHeldGarbage() override { return locks_.FirstHeldGarbage(); }
  std::unique_ptr<Lease> Announce(const std::string& note) override { return locks_.Announce(note); }
  std::vector<std::string> Announced() override { return locks_.Announced(); }

  bool WipeDeletedRows(Millis patience) override {
    SqliteConnection connection(path_, locks_, log_);
    connection.UseWriteAheadLog();
    return connection.WipeDeletedRows(patience);
  }

  void CheckIntegrity() override {
    const std::string finding = Connect()->Query("PRAGMA integrity_check(1)").at(0).Text();
    if (finding != "ok") throw CorruptError("the catalog {} is damaged ({}); restore it from a backup", path_, finding);
  }

 private:
  // The catalog is built aside and linked into place, so that nobody meets half of one, whoever races or is killed.
  void Create(const std::string& folder) {
    const std::string draft = folder + "/locks/catalog-" + NewUuid();
    FileDescriptor(draft, O_RDWR | O_CREAT | O_EXCL, 0600).Sync();
    const ScopeExit removed([&] { unlink(draft.c_str()); });
    SqliteConnection(draft, locks_, log_)
        .Script("PRAGMA journal_mode = OFF; BEGIN;" + SqliteSchema() + "COMMIT; PRAGMA journal_mode = WAL");
    FileDescriptor(draft, O_RDONLY).Sync();
    if (link(draft.c_str(), path_.c_str()) != 0 && errno != EEXIST) ThrowSystemError("create", path_);
    FileDescriptor(folder, O_RDONLY | O_DIRECTORY).Sync();
  }

  std::string path_;
  FileLocks locks_;
  WriteAheadLog log_;
  SystemClock clock_;
};

}  // namespace

std::unique_ptr<Backend> OpenSqlite(const std::string& folder, Millis lock_lease) {
  return std::make_unique<SqliteBackend>(folder, lock_lease);
}

}  // namespace moulin::catalog
