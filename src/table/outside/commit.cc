#include "table/outside/commit.h"

#include <algorithm>
#include <charconv>
#include <list>

#include "common/error.h"
#include "iceberg/json/table_update.h"
#include "storage/url.h"
#include "table/commit/transaction.h"
#include "table/commit/write.h"
#include "table/lake/ownership.h"
#include "table/outside/history.h"
#include "table/outside/own_folder.h"
#include "table/outside/proposal.h"
#include "table/outside/rows.h"
#include "table/outside/served.h"

namespace moulin::table {
namespace {

using iceberg::TableMetadata;

/// The id in the location that NewTable gives a base store.
std::optional<ObjectId> IdIn(std::string_view location) {
  constexpr std::string_view kEnding = "0123456789abcdef/base";
  if (location.size() < kEnding.size()) return std::nullopt;
  int64_t id = 0;
  const char* digits = location.end() - kEnding.size();
  std::from_chars(digits, digits + kEnding.find('/'), id, 16);
  return id > 0 ? std::optional(ObjectId(id)) : std::nullopt;
}

void TakeSortOrder(TableMetadata& base, const TableMetadata& proposed) {
  for (const iceberg::SortOrder& order : proposed.sort_orders) {
    for (const iceberg::SortField& field : order.fields) {
      const iceberg::Field* source = iceberg::FindField(proposed.CurrentSchema().fields, field.source_id);
      if (order.id != proposed.default_sort_order_id || (source != nullptr && !source->type.IsNested())) continue;
      throw InputError("the table cannot be sorted by field {}, which is no column of a simple type",
                       field.source_id.value);
    }
  }
  base.sort_orders = proposed.sort_orders;
  base.default_sort_order_id = proposed.default_sort_order_id;
}

/// One table's part of a commit. It reads the writer's files first, so that the write lock is held only to write.
class TableChange {
 public:
  TableChange(Transaction& transaction, const OutsideCommit& commit)
      : lake_(transaction.GetLake()), commit_(commit), read_(transaction.FindTable(commit.table)) {
    if (commit.store == Store::kBinlog) throw InputError("only Moulin writes a binlog; write the table instead");
    if (commit.store == Store::kChange && !(read_ && read_->definition.HasKey())) {
      throw ConflictError("{} was dropped meanwhile", commit.table.ToString());
    }
    if (commit.id && (!read_ || Id() != commit.id)) {
      throw ConflictError("{} was dropped or renamed meanwhile", commit.table.ToString());
    }
    if (read_) {
      const TableMetadata seen = Seen(*read_);
      Prepare(seen, Proposed(seen), transaction.GetObjects());
      return;
    }
    iceberg::CheckRequirements(commit.requirements, nullptr);
    const TableMetadata proposed = iceberg::Updated({}, commit.updates, lake_.Now());
    read_ = std::make_shared<Table>(StagedTable(lake_, transaction.FreeName(commit.table), proposed));
    CheckFolderIsFree(lake_, transaction.Snapshot(), *read_);
    created_ = proposed;
    created_->location = read_->Base().location;
    Prepare({}, *created_, transaction.GetObjects());
  }

  ObjectId Id() const { return read_->record.id; }

  Table Newest(catalog::Reader& now) const {
    if (created_) return *read_;
    const auto record = now.FindTable(commit_.table);
    if (!record || record->id != Id()) throw ConflictError("{} was dropped or renamed meanwhile", read_->Name());
    return *lake_.Load(*record);
  }

  void AddTo(PendingCommit& commit, catalog::Reader& now) const {
    const Store store = commit_.store;
    if (commit.Current().definition != read_->definition)
      throw ConflictError("{} was altered meanwhile", read_->Name());
    // The requirements held when the commit came, and Moulin's own commits since then do not count against it.
    const TableMetadata seen = created_ ? TableMetadata() : AsSeen(*commit.Current().Metadata(store), start_);
    const TableMetadata proposed = created_ ? *created_ : Proposed(seen);
    if (definition_ != read_->definition) AlterInCommit(commit, definition_);
    if (rows_) {
      CheckSpecs(commit.Current(), proposed);
      commit.NameNextSnapshot(store, history_.id, history_.summary);
      rows_->AddTo(commit, now);
      for (const std::string& url : handed_over_) {
        if (storage::IsInFolder(url, IncomingFolder(proposed))) commit.Discard(url);
      }
    }
    if (store == Store::kChange) return;
    TakeHistory(commit, seen, proposed);
    if (proposed.sort_orders != seen.sort_orders || proposed.default_sort_order_id != seen.default_sort_order_id ||
        definition_ != read_->definition) {
      TakeSortOrder(commit.Edit(store), proposed);
    }
    if (proposed.other_keys != seen.other_keys) commit.Edit(store).other_keys = proposed.other_keys;
    if (definition_ != read_->definition) SettleAlteration(commit, read_->definition);
  }

 private:
  /// The store as it is, or else as the writer was shown it.
  TableMetadata Seen(const Table& table) const {
    const TableMetadata& store = *table.Metadata(commit_.store);
    try {
      iceberg::CheckRequirements(commit_.requirements, &store);
    } catch (const ConflictError&) {
      if (!commit_.shown && !commit_.only_try) throw;
      return AsSeen(store, commit_.shown ? HeadOf(*commit_.shown) : RequiredHead(store));
    }
    return store;
  }

  /// Where the commit requires main to stand.
  Head RequiredHead(const TableMetadata& store) const {
    for (const iceberg::JsonValue& requirement : commit_.requirements) {
      if (requirement.FindString("type") != "assert-ref-snapshot-id") continue;
      if (requirement.FindString("ref") != iceberg::kMainBranch) continue;
      const auto id = requirement.Find("snapshot-id");
      if (!id) return {};
      if (const auto snapshot = store.SnapshotById(SnapshotId(id->Long()))) {
        return {snapshot->id, snapshot->sequence_number};
      }
    }
    return HeadOf(store);
  }

  TableMetadata Proposed(const TableMetadata& seen) const {
    iceberg::CheckRequirements(commit_.requirements, &seen);
    TableMetadata proposed = iceberg::Updated(seen, commit_.updates, lake_.Now());
    if (proposed.location != seen.location || proposed.uuid != seen.uuid) {
      throw InputError("the location and the UUID of {} cannot be changed", read_->Name());
    }
    return proposed;
  }

  void Prepare(const TableMetadata& seen, const TableMetadata& proposed, const Objects& objects) {
    start_ = HeadOf(seen);
    CheckNewStatistics(lake_, seen, proposed);
    history_ = ProposedHistory(lake_, *read_, seen, proposed);
    definition_ = read_->definition;
    if (commit_.store == Store::kChange) {
      CheckOnlyAppends(seen, proposed);
    } else if (!created_) {
      definition_ = ProposedDefinition(*read_, proposed, history_.starts_anew);
    }
    CheckOwner(objects, *read_, {}, definition_);
    if (!history_.writes) {
      // A rollback can do anything to the rows, and so can a branch that main is set to later.
      const bool moves = proposed.current_snapshot_id != seen.current_snapshot_id ||
                         proposed.last_sequence_number != seen.last_sequence_number;
      if (moves && commit_.check) commit_.check({.inserts = true, .deletes = true});
      return;
    }
    CheckOwner(objects, *read_, {}, "written");
    const iceberg::SnapshotPtr before = seen.CurrentSnapshot();
    OutsideWrite write{commit_.store, before, history_.operation,
                       DifferenceOf(lake_, proposed, definition_.key, before, proposed.CurrentSnapshot()),
                       !history_.metadata.empty()};
    handed_over_.insert(write.difference.metadata.begin(), write.difference.metadata.end());
    handed_over_.insert(history_.metadata.begin(), history_.metadata.end());
    for (const FilePtr& file : write.difference.added) spec_ids_.insert(file->spec_id);
    rows_ = ReadOutsideRows(lake_, definition_ == read_->definition ? *read_ : Redefined(*read_, definition_),
                            std::move(write));
    if (commit_.check) commit_.check(rows_->Effects(lake_));
  }

  void CheckOnlyAppends(const TableMetadata& seen, const TableMetadata& proposed) const {
    const auto tags = [](const TableMetadata& store) {
      return store.refs.size() - store.refs.count(iceberg::kMainBranch);
    };
    if (proposed.schemas == seen.schemas && proposed.current_schema_id == seen.current_schema_id &&
        proposed.specs == seen.specs && proposed.default_spec_id == seen.default_spec_id &&
        proposed.sort_orders == seen.sort_orders && proposed.properties == seen.properties &&
        proposed.other_keys == seen.other_keys && tags(proposed) == tags(seen)) {
      return;
    }
    throw InputError("the change store only takes appends; alter {} itself", read_->Name());
  }

  /// Files that are kept as they are must mean by their spec's id what the table does.
  void CheckSpecs(const Table& table, const TableMetadata& proposed) const {
    if (table.definition.HasKey()) return;
    const auto same = [](const iceberg::PartitionField& a, const iceberg::PartitionField& b) {
      return a.source_id == b.source_id && a.transform == b.transform;
    };
    for (const int id : spec_ids_) {
      const auto& specs = table.Base().specs;
      const auto ours = std::ranges::find(specs, id, &iceberg::PartitionSpec::id);
      if (ours != specs.end() && std::ranges::equal(ours->fields, proposed.SpecById(id).fields, same)) continue;
      throw InputError("files are written in a partition spec that is new in this commit; commit the spec first");
    }
  }

  const Lake& lake_;
  const OutsideCommit& commit_;
  TablePtr read_;
  /// What the commit makes of nothing, if it creates the table.
  std::optional<TableMetadata> created_;
  Head start_;
  History history_;
  Definition definition_;
  std::unique_ptr<OutsideRows> rows_;
  /// The writer's manifests and their lists.
  std::set<std::string> handed_over_;
  std::set<int> spec_ids_;
};

void CommitUnderNames(const Lake& lake, NewFiles& files, const std::vector<PendingCommit*>& commits) {
  CommitAll(lake, files, commits, [&](catalog::Writer& writer) {
    for (const PendingCommit* commit : commits) VerifyName(writer, commit->Current().record.name);
  });
}

}  // namespace

std::vector<Table> CommitOutside(const Lake& lake, const std::vector<OutsideCommit>& commits) {
  Transaction reading(lake);
  std::list<TableChange> changes;
  std::map<ObjectId, std::unique_ptr<catalog::Lease>> locks;
  for (const OutsideCommit& commit : commits) {
    if (!locks.try_emplace(changes.emplace_back(reading, commit).Id()).second) {
      throw InputError("a transaction changes {} twice; put its changes together", commit.table.ToString());
    }
  }
  for (auto& [id, held] : locks) held = lake.TakeWriteLock(id);
  const auto now = lake.Catalog().Snapshot();
  NewFiles files(lake);
  std::list<PendingCommit> pending;
  std::vector<PendingCommit*> changed;
  for (const TableChange& change : changes) {
    PendingCommit& commit = pending.emplace_back(lake, files, change.Newest(*now));
    commit.MoveInlined();
    change.AddTo(commit, *now);
    if (commit.Changed()) changed.push_back(&commit);
  }
  if (!changed.empty()) CommitUnderNames(lake, files, changed);
  std::vector<Table> tables;
  for (const PendingCommit& commit : pending) tables.push_back(commit.Current());
  return tables;
}

Table StagedTable(const Lake& lake, const catalog::Name& name, const TableMetadata& proposed) {
  const ObjectId id = IdIn(proposed.location).value_or(ObjectId(NewRandomId()));
  Table table = lake.NewTable(name, ProposedDefinition(proposed), id);
  if (!proposed.location.empty() && proposed.location != table.Base().location) {
    throw InputError("Moulin chooses where a table is kept; leave out the location");
  }
  const auto base = std::make_shared<TableMetadata>(table.Base());
  if (!proposed.uuid.empty()) base->uuid = proposed.uuid;
  TakeSortOrder(*base, proposed);
  table.stores[static_cast<size_t>(Store::kBase)] = base;
  return table;
}

Table StoreNewTable(const Lake& lake, Table table) {
  NewFiles files(lake);
  PendingCommit commit(lake, files, std::move(table));
  CommitUnderNames(lake, files, {&commit});
  return commit.Current();
}

}  // namespace moulin::table
