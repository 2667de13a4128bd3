#include "promises/simulation.h"

#include <cstdlib>

#include "common/format.h"
#include "optimize/service/scheduler.h"

namespace moulin::testing {

bool SweepsAll() {
  const char* asked = std::getenv("MOULIN_SWEEP");
  return asked != nullptr && std::string_view(asked) == "all";
}

struct World::Saved {
  FakeDisk disk;
  std::function<void()> restore_catalog;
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

std::shared_ptr<const World::Saved> World::Save() const { return std::make_shared<Saved>(disk, catalog_->Save()); }

void World::Restore(const Saved& saved) {
  disk = saved.disk;
  saved.restore_catalog();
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
      backend(world.OpenCatalog(), gate),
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
    if (table.IsHidden()) continue;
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
