#include "catalog/catalog.h"

#include "catalog/backend.h"
#include "catalog/migrations.h"
#include "catalog/schema.h"
#include "common/error.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"

namespace moulin::catalog {
namespace {

// Ids start with the time, so that old ones are a range of the key.
std::string CommitId(Millis time, const std::string& unique) { return Formatted("{:016}-{}", time, unique); }

thread_local std::optional<Millis> thread_patience;

void CheckHasArrived(Reader& reader) {
  if (const auto from = reader.Setting(kArrivingFrom)) {
    throw InputError("the lake {} has not finished moving here; if that move has stopped, run move-catalog again",
                     *from);
  }
}

Warehouse RecordedWarehouse(Reader& reader) {
  CheckHasArrived(reader);
  return {reader.Setting("warehouse").value_or(""), reader.Setting("warehouse_in_lake_folder") == "true",
          reader.Setting("warehouse_left_at").value_or("")};
}

/// A commit removes the markers that are this much older than its own.
constexpr Millis kMarkerAge = kDay;

/// False if it is there already.
bool InsertMarker(Connection& connection, const std::string& id, Millis now) {
  return connection.Execute("INSERT INTO moulin_commits VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                            {id, now, kFormatVersion}) > 0;
}

/// Whether some commit was late enough to remove this marker. It, or a later one, has left its own as evidence.
bool MayHaveBeenRemoved(Connection& connection, const std::string& id) {
  const Millis time = ParseInteger(id.substr(0, id.find('-'))).value();
  return !connection.Query("SELECT 1 FROM moulin_commits WHERE id > ? LIMIT 1", {CommitId(time + kMarkerAge, "")})
              .empty();
}

}  // namespace

Impatience::Impatience(Millis patience) : outer_(std::exchange(thread_patience, patience)) {}

Impatience::~Impatience() { thread_patience = outer_; }

/// A connection from the pool, whose transaction ends when it goes back.
class Catalog::Borrowed {
 public:
  explicit Borrowed(Catalog& catalog) : catalog_(catalog) {
    {
      const std::scoped_lock lock(catalog.mutex_);
      if (!catalog.idle_.empty()) {
        connection_ = std::move(catalog.idle_.back());
        catalog.idle_.pop_back();
      }
    }
    if (!connection_) connection_ = catalog.backend_.Connect();
  }

  ~Borrowed() {
    connection_->Rollback();
    const std::scoped_lock lock(catalog_.mutex_);
    catalog_.idle_.push_back(std::move(connection_));
  }

  Connection& Get() const { return *connection_; }

 private:
  Catalog& catalog_;
  std::unique_ptr<Connection> connection_;
};

class Catalog::Pinned final : private Borrowed, public Reader {
 public:
  explicit Pinned(Catalog& catalog) : Borrowed(catalog), Reader(Get()) { Get().BeginRead(); }
};

Catalog::Catalog(Backend& backend, const Clock& clock, const std::function<Warehouse()>& warehouse)
    : backend_(backend), clock_(clock) {
  {
    std::optional<Pinned> reader(std::in_place, *this);
    if (reader->Setting("format_version") != std::to_string(kFormatVersion)) {
      CheckHasArrived(*reader);
      reader.reset();
      Migrate(backend, Borrowed(*this).Get());
      reader.emplace(*this);
    }
    warehouse_ = RecordedWarehouse(*reader);
    clock_.Load(*reader);
  }
  if (!warehouse_.url.empty()) return;
  const Warehouse first = warehouse();
  Commit([&](Writer& writer) {
    if (!writer.Setting("warehouse")) {
      writer.PutSetting("warehouse", first.url);
      writer.PutSetting("warehouse_in_lake_folder", first.in_lake_folder ? "true" : "false");
      writer.PutObject({.id = ObjectId(NewRandomId()),
                        .kind = ObjectKind::kDatabase,
                        .name = {"", std::string(kDefaultDatabase)},
                        .created_at = clock.Now(),
                        .modified_at = clock.Now()});
    }
    warehouse_ = RecordedWarehouse(writer);
  });
}

Catalog::~Catalog() = default;

std::unique_ptr<Reader> Catalog::Snapshot() { return std::make_unique<Pinned>(*this); }

void Catalog::Commit(const std::function<void(Writer&)>& change) {
  const LakeTime start = clock_.Time();
  // So that a jump of the clock removes no marker that is still needed.
  const Millis now = start.Believed();
  const std::string id = CommitId(now, NewUuid());
  const Borrowed borrowed(*this);
  Connection& connection = borrowed.Get();
  connection.BeginWrite(thread_patience.value_or(kMinute));
  Writer writer(connection, start);
  // A newer program may have migrated the lake since this one opened it.
  CheckFormat(writer.Setting("format_version").value_or(""));
  const std::optional<LakeTime> time = clock_.HasNews() ? std::optional(clock_.Save(writer)) : std::nullopt;
  change(writer);
  InsertMarker(connection, id, now);
  connection.Execute("DELETE FROM moulin_commits WHERE id < ?", {CommitId(now - kMarkerAge, "")});
  backend_.CheckLocks(connection);
  try {
    connection.Commit();
  } catch (const FullError&) {
    // There would be no room for a marker either.
    throw;
  } catch (...) {
    connection.Rollback();
    if (!Landed(id)) throw;
  }
  if (time) clock_.NoteSaved(*time);
}

std::unique_ptr<Lease> Catalog::TakeLock(const std::string& name, bool wait) {
  if (!wait || !thread_patience) return backend_.TakeLock(name, wait);
  constexpr std::chrono::milliseconds kPause(2);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(*thread_patience);
  while (true) {
    if (auto held = backend_.TakeLock(name, false)) return held;
    if (std::chrono::steady_clock::now() > deadline) throw BusyError("another process has the lock {}", name);
    Sleep(kPause);
  }
}

int64_t Catalog::FirstHeldGarbage() { return backend_.FirstHeldGarbage(); }

bool Catalog::Landed(const std::string& commit_id) {
  const CancelScope shield = CancelScope::Shield();
  try {
    const Borrowed borrowed(*this);
    Connection& connection = borrowed.Get();
    connection.BeginWrite();
    if (!InsertMarker(connection, commit_id, clock_.Time().Believed())) return true;
    if (MayHaveBeenRemoved(connection, commit_id)) throw UnavailableError("its reply was lost over a day ago");
    connection.Commit();
    return false;
  } catch (const std::exception& error) {
    throw UnknownOutcomeError("the commit may or may not have landed ({}); look at the table before repeating it",
                              error.what());
  }
}

}  // namespace moulin::catalog
