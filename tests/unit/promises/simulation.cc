#include "promises/simulation.h"

#include <sqlite3.h>

#include <filesystem>

#include "common/format.h"
#include "optimize/service/scheduler.h"

namespace moulin::testing {
namespace {

using Database = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

Database OpenDatabase(const std::string& path) {
  sqlite3* opened = nullptr;
  sqlite3_open(path.c_str(), &opened);
  sqlite3_busy_timeout(opened, kMinute);
  sqlite3_exec(opened, "PRAGMA synchronous = OFF", nullptr, nullptr, nullptr);
  return {opened, sqlite3_close};
}

void CopyDatabase(sqlite3* from, sqlite3* to) {
  sqlite3_backup* backup = sqlite3_backup_init(to, "main", from, "main");
  const bool done = sqlite3_backup_step(backup, -1) == SQLITE_DONE;
  sqlite3_backup_finish(backup);
  if (!done) throw BugError("cannot copy the catalog: {}", sqlite3_errmsg(to));
}

std::string PreparedFolder(const World& world) {
  std::filesystem::create_directories(world.LakeFolder());
  return world.LakeFolder();
}

}  // namespace

bool SweepsAll() {
  const char* asked = std::getenv("MOULIN_SWEEP");
  return asked != nullptr && std::string_view(asked) == "all";
}

struct World::Saved {
  FakeDisk disk;
  Database catalog = OpenDatabase(":memory:");
};

std::string World::CreateVolume(const std::string& name) const {
  return Formatted("CREATE VOLUME {} LOCATION {}", name, QuoteString(folder_.Path(name)));
}

void World::Put(const std::string& path, const std::string& text) {
  disk.Put("file://" + folder_.Path(path), text, clock.Now());
}

int64_t World::FilesEndingIn(const std::string& ending) const {
  return std::ranges::count_if(disk.files, [&](const auto& entry) { return entry.first.ends_with(ending); });
}

std::shared_ptr<const World::Saved> World::Save() const {
  const auto saved = std::make_shared<Saved>(disk);
  CopyDatabase(OpenDatabase(LakeFolder() + "/catalog.db").get(), saved->catalog.get());
  return saved;
}

void World::Restore(const Saved& saved) {
  disk = saved.disk;
  CopyDatabase(saved.catalog.get(), OpenDatabase(LakeFolder() + "/catalog.db").get());
}

std::string Difference(const Answers& found, const Answers& expected) {
  for (const Answers* answers : {&expected, &found}) {
    for (const auto& [question, answer] : *answers) {
      const auto of = [&](const Answers& some) { return some.contains(question) ? some.at(question) : "absent"; };
      if (of(found) != of(expected)) return Formatted("{} is [{}], not [{}]", question, of(found), of(expected));
    }
  }
  return "";
}

Process::Process(World& world, int threads)
    : store(world.disk, world.clock, gate),
      backend(PreparedFolder(world), gate),
      lake_({.location = world.LakeFolder(), .threads = threads, .hooks = {optimize::Scheduler::AfterWrite}}, &store,
            &world.clock, &backend),
      session_(lake_.Get()) {}

std::string Process::Sql(const std::string& script) {
  TextSink sink;
  try {
    for (const sql::Statement& statement : sql::SplitScript(script)) session_.Execute(statement, sink);
  } catch (...) {
    if (session_.InTransaction()) session_.Rollback();
    throw;
  }
  return Join(sink.rows, " ");
}

Answers Process::Ask() {
  Answers answers;
  const auto rows = [&](const std::string& relation) {
    TextSink sink;
    session_.Execute({"FROM " + relation}, sink);
    std::ranges::sort(sink.rows);
    answers[relation] = Join(sink.rows, " ");
  };
  const auto snapshot = Lake().Catalog().Snapshot();
  for (const catalog::TableRecord& table : snapshot->Tables()) {
    const std::string& name = table.name.name;
    for (const std::string& problem : CheckTable(Lake(), table).problems) throw CorruptError("{}", problem);
    rows(name);
    for (int64_t txn = std::max<int64_t>(table.oldest_txn.value, 1); txn <= table.last_txn.value; ++txn) {
      rows(Formatted("{} AT (VERSION => {})", name, txn));
    }
    const table::TablePtr loaded = Lake().Load(table);
    for (const iceberg::Field& column : loaded->definition.columns) {
      answers["columns of " + name] += Formatted("{} {}, ", column.name, iceberg::TypeName(column.type));
    }
    for (const catalog::LoadRecord& load : snapshot->Loads(table.id, "")) {
      answers["ledger of " + name] += Formatted("{} {} {}, ", load.url, NameOf(load.status), load.rows_loaded);
    }
  }
  for (const catalog::ObjectRecord& stream : snapshot->Objects(catalog::ObjectKind::kStream)) rows(stream.name.name);
  return answers;
}

void Process::Restart() { Lake().Engine().Cached().Clear(); }

}  // namespace moulin::testing
