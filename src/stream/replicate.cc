#include "stream/replicate.h"

#include "catalog/json_encoding.h"
#include "common/text/text.h"
#include "stream/replica_rows.h"
#include "table/admin/backup.h"
#include "table/cleanup/archiving.h"

namespace moulin::stream {
namespace {

using catalog::Name;
using catalog::ObjectKind;

/// A source table and its copy.
struct Link {
  ObjectId source;
  ObjectId copy;
  TxnId source_txn;
  /// The copy's last transaction, by which other writers are noticed.
  TxnId copy_txn;
  /// For a table without a key, the last snapshot of the source that another engine made.
  int64_t outside_sequence = 0;

  bool operator==(const Link&) const = default;
};

/// What the target keeps of one replication.
struct Progress {
  std::vector<Link> tables;
  std::vector<std::string> views;
  std::string source_restore_id;

  bool operator==(const Progress&) const = default;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Link, source, copy, source_txn, copy_txn, outside_sequence)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Progress, tables, views, source_restore_id)

std::string SettingFor(const Name& name) { return "replication." + Lower(name.ToString()); }

int64_t LastOutsideSequence(const table::Table& table) {
  int64_t last = 0;
  for (const iceberg::SnapshotPtr& snapshot : table.Base().snapshots) {
    if (!snapshot->summary.contains(table::kWatermarkSummary)) last = snapshot->sequence_number;
  }
  return last;
}

/// Whether two definitions differ in more than their owners, and the ids and names of their partition fields.
bool Differ(table::Definition a, table::Definition b) {
  for (table::Definition* definition : {&a, &b}) {
    definition->owner = {};
    for (iceberg::PartitionField& field : definition->partitioning)
      field = {.source_id = field.source_id, .transform = field.transform};
  }
  return a != b;
}

class Round {
 public:
  Round(table::Transaction& source, table::Transaction& target, const Name& name)
      : source_(source), target_(target), name_(name), setting_(SettingFor(name)) {
    stored_ = target.Snapshot().Setting(setting_);
    if (stored_) before_ = catalog::FromJson<Progress>(*stored_, "the replication of " + name.ToString());
    after_.source_restore_id = source.Snapshot().Setting(table::kRestoreId).value_or("");
  }

  std::vector<Replicated> Run() {
    const std::vector<table::TablePtr> tables = SourceTables();
    for (const Link& link : before_.tables) MakeWay(link, tables);
    DropOldViews();
    for (const table::TablePtr& table : tables) {
      Copy(std::make_shared<table::Table>(WithArchivedSnapshots(source_.GetLake(), *table)));
    }
    if (name_.name.empty()) CopyViews();
    if (after_ == before_ && done_.empty()) return {};
    target_.OnCommit([setting = setting_, stored = stored_, after = after_](catalog::Writer& writer,
                                                                            table::CommitInfo& info) mutable {
      if (writer.Setting(setting) != stored)
        throw ConflictError("conflict: another process is replicating the same thing");
      for (Link& link : after.tables) {
        const auto written = info.transactions.find(link.copy);
        // After a write of somebody else's in between, the numbers stay apart, and the next round copies afresh.
        if (written != info.transactions.end()) link.copy_txn = link.copy_txn.Next();
      }
      writer.PutSetting(setting, catalog::ToJson(after));
    });
    return std::move(done_);
  }

 private:
  std::vector<table::TablePtr> SourceTables() {
    std::vector<table::TablePtr> tables;
    if (!name_.name.empty()) {
      // A table is followed through renames, and after a drop, by whichever takes its name.
      table::TablePtr table = before_.tables.empty() ? nullptr : source_.FindTable(before_.tables.front().source);
      if (!table) table = stored_ ? source_.FindTable(name_) : source_.GetTable(name_);
      if (table) tables.push_back(table);
      return tables;
    }
    if (!stored_) source_.GetObjects().Get(ObjectKind::kDatabase, {"", name_.db});
    if (const auto database = source_.GetObjects().Find(ObjectKind::kDatabase, {"", name_.db}))
      EnsureDatabase(database->name.name);
    for (const catalog::TableRecord& record : source_.Tables()) {
      if (EqualsIgnoreCase(record.name.db, name_.db)) tables.push_back(source_.FindTable(record.id));
    }
    return tables;
  }

  void EnsureDatabase(const std::string& database) {
    table::Objects& objects = target_.GetObjects();
    if (!objects.Find(ObjectKind::kDatabase, {"", database})) objects.Create(ObjectKind::kDatabase, {"", database}, "");
  }

  /// Drops a copy whose source has gone or got a key, and moves aside one whose name will change, as another may take
  /// it.
  void MakeWay(const Link& link, const std::vector<table::TablePtr>& tables) {
    const table::TablePtr copy = target_.FindTable(link.copy);
    if (!copy) return;
    const auto original = std::ranges::find(tables, link.source, [](const auto& table) { return table->record.id; });
    if (original == tables.end()) {
      target_.DropTable(link.copy);
      done_.push_back({copy->Name(), "dropped", link.source_txn});
    } else if ((*original)->definition.key != copy->definition.key) {
      // The copy may still have the rows that had to go before the key could be added.
      target_.DropTable(link.copy);
    } else if ((*original)->Name() != copy->Name()) {
      target_.RenameTable(link.copy, {copy->record.name.db, NewUuid()});
    }
  }

  void Copy(const table::TablePtr& table) {
    const auto known = std::ranges::find(before_.tables, table->record.id, &Link::source);
    table::TablePtr copy = known == before_.tables.end() ? nullptr : target_.FindTable(known->copy);
    std::vector<std::string> steps;
    bool whole = !copy;
    EnsureDatabase(table->record.name.db);
    if (copy) {
      whole = copy->record.last_txn != known->copy_txn || LastOutsideSequence(*table) > known->outside_sequence;
      whole |= after_.source_restore_id != before_.source_restore_id;
      whole |= Redefine(*table, *copy, steps);
    } else {
      if (target_.FindTable(table->record.name)) {
        throw InputError(
            "the target already has a table {}, which is not a copy made by this replication; drop or "
            "rename it there",
            table->Name());
      }
      copy = target_.CreateTable(table->record.name, table->definition);
      steps.emplace_back("created");
    }
    if (whole || known->source_txn < table->record.last_txn)
      steps.push_back(CopyRows(table, copy->record.id, whole ? nullptr : &*known));
    after_.tables.push_back({table->record.id, copy->record.id, table->record.last_txn, copy->record.last_txn,
                             LastOutsideSequence(*table)});
    if (!steps.empty()) done_.push_back({table->Name(), Join(steps, ", "), table->record.last_txn});
  }

  /// Returns whether the rows have to be copied afresh for it.
  bool Redefine(const table::Table& table, const table::Table& copy, std::vector<std::string>& steps) {
    if (table.Name() != copy.Name()) {
      target_.RenameTable(copy.record.id, table.record.name);
      steps.emplace_back("renamed");
    }
    if (!Differ(table.definition, copy.definition)) return false;
    target_.AlterTable(copy.record.id, table.definition);
    steps.emplace_back("altered");
    // Old files may be partitioned by a dropped column.
    const auto dropped = [&](const iceberg::PartitionField& field) {
      return iceberg::FindField(table.definition.columns, field.source_id) == nullptr;
    };
    return std::ranges::any_of(copy.Base().specs,
                               [&](const auto& spec) { return std::ranges::any_of(spec.fields, dropped); });
  }

  std::string CopyRows(const table::TablePtr& table, ObjectId copy, const Link* since) {
    if (const auto changes = since != nullptr ? RowsChangedSince(source_, table, since->source_txn) : std::nullopt) {
      const auto removed =
          table->definition.HasKey() ? std::vector<int64_t>() : FindRemovedRows(target_, copy, *changes);
      if (removed) {
        target_.Stage(copy, *changes, "REPLICATE", *removed);
        return "applied " + Counted(changes->Rows(), "change");
      }
    }
    const columnar::RowBuffer rows = AllRows(source_.GetLake(), table);
    target_.Truncate(copy, "REPLICATE");
    target_.Stage(copy, rows, "REPLICATE");
    return "copied a snapshot of " + Counted(rows.Rows(), "row");
  }

  void DropOldViews() {
    for (const std::string& view : before_.views) {
      const auto copy = target_.GetObjects().Find(ObjectKind::kView, {name_.db, view});
      if (!copy || source_.GetObjects().Find(ObjectKind::kView, copy->name)) continue;
      target_.GetObjects().Drop(*copy);
      done_.push_back({copy->name.ToString(), "dropped the view"});
    }
  }

  void CopyViews() {
    for (const catalog::ObjectRecord& view : source_.GetObjects().List(ObjectKind::kView)) {
      if (!EqualsIgnoreCase(view.name.db, name_.db)) continue;
      after_.views.push_back(view.name.name);
      auto copy = target_.GetObjects().Find(ObjectKind::kView, view.name);
      if (copy && copy->definition == view.definition) continue;
      if (copy && std::ranges::count(before_.views, view.name.name) > 0) target_.GetObjects().Drop(*copy);
      target_.GetObjects().Create(ObjectKind::kView, target_.FreeName(view.name), view.definition);
      done_.push_back({view.name.ToString(), "copied the view"});
    }
  }

  table::Transaction& source_;
  table::Transaction& target_;
  const Name& name_;
  std::string setting_;
  std::optional<std::string> stored_;
  Progress before_;
  Progress after_;
  std::vector<Replicated> done_;
};

void MeasureLag(const table::Lake& source, std::vector<Replicated>& done) {
  const auto now = source.Catalog().Snapshot();
  for (const catalog::TableRecord& table : done.empty() ? std::vector<catalog::TableRecord>() : now->Tables()) {
    const auto entry = std::ranges::find(done, table.name.ToString(), &Replicated::name);
    if (entry == done.end()) continue;
    const auto unapplied = now->Transactions(table.id, entry->through, table.last_txn);
    entry->lag_transactions = std::ssize(unapplied);
    entry->lag = unapplied.empty() ? 0 : std::max<Millis>(source.Now() - unapplied.front().committed_at, 0);
  }
}

}  // namespace

std::vector<Replicated> ReplicateOnce(const table::Lake& source, const table::Lake& target, const Name& name) {
  std::vector<Replicated> done;
  table::RunTransaction(target, [&](table::Transaction& writing) {
    table::Transaction reading(source);
    done = Round(reading, writing, name).Run();
  });
  MeasureLag(source, done);
  return done;
}

bool IsReplicated(const table::Lake& target, const Name& name) {
  return target.Catalog().Snapshot()->Setting(SettingFor(name)).has_value();
}

}  // namespace moulin::stream
