#include "table/outside/register.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "table/commit/pending_commit.h"
#include "table/commit/transaction.h"
#include "table/lake/validation.h"
#include "table/outside/own_folder.h"

namespace moulin::table {
namespace {

using iceberg::SnapshotPtr;
using iceberg::TableMetadata;

/// A table of another lake may be registered, but what that lake recorded in it does not hold here.
Properties WithoutOurs(Properties properties) {
  std::erase_if(properties, [](const auto& entry) { return entry.first.starts_with("moulin."); });
  return properties;
}

/// The table's columns, and as much of its partitioning and properties as we can write by.
Definition DefinitionOf(const TableMetadata& source, std::vector<std::string>& left_out) {
  Definition definition{.columns = source.CurrentSchema().fields, .last_column_id = source.last_column_id};
  Validate(definition);
  for (const iceberg::PartitionField& field : source.DefaultSpec().fields) {
    if (field.transform.kind == iceberg::TransformKind::kVoid) continue;
    if (columnar::IndexOf(definition.columns, field.source_id) < definition.columns.size()) {
      definition.partitioning.push_back(field);
    } else {
      left_out.push_back(Formatted("the partition field {} for new files", field.name));
    }
  }
  for (const auto& [name, value] : WithoutOurs(source.properties)) {
    definition.properties[name] = value;
    try {
      CheckNamesNoFolder(name);
      CheckCanHonour(name, value);
      Validate(definition);
    } catch (const InputError&) {
      definition.properties.erase(name);
      left_out.push_back("the property " + name);
    }
  }
  return definition;
}

/// The source's schemas, specs and sort orders under the identity of `blank`, without its history.
TableMetadata WithoutHistory(const TableMetadata& source, const TableMetadata& blank) {
  TableMetadata base = blank;
  base.last_sequence_number = source.last_sequence_number;
  base.last_updated = std::max(blank.last_updated, source.last_updated);
  base.last_column_id = source.last_column_id;
  base.schemas = source.schemas;
  base.current_schema_id = source.current_schema_id;
  base.specs = source.specs;
  base.default_spec_id = source.default_spec_id;
  base.last_partition_id = source.last_partition_id;
  // Files name the order that they were written in, but we write in none.
  std::ranges::copy_if(source.sort_orders, std::back_inserter(base.sort_orders),
                       [](const iceberg::SortOrder& order) { return order.id != 0; });
  return base;
}

/// The current snapshot and its ancestors, each with its place in that line, from 1.
std::map<SnapshotId, TxnId> NumberAncestors(const TableMetadata& source) {
  std::map<SnapshotId, TxnId> numbers;
  for (SnapshotPtr at = source.CurrentSnapshot(); at && numbers.emplace(at->id, TxnId(std::ssize(numbers))).second;) {
    at = at->parent_id ? source.SnapshotById(*at->parent_id) : nullptr;
  }
  for (auto& [id, number] : numbers) number = TxnId(std::ssize(numbers) - number.value);
  return numbers;
}

class Registration {
 public:
  Registration(const Lake& lake, const std::string& metadata_location, const UrlCheck& check)
      : lake_(lake),
        files_(lake),
        foreign_(lake, files_, metadata_location, check),
        source_(foreign_.Metadata()),
        numbers_(NumberAncestors(source_)) {}

  Registered Run(const catalog::Name& name) {
    const Definition definition = DefinitionOf(source_, left_out_);
    Table table = lake_.NewTable(name, {definition.columns});
    table.record.last_txn = table.record.watermark = TxnId(std::ssize(numbers_));
    table.stores = {std::make_shared<TableMetadata>(WithoutHistory(source_, table.Base()))};
    PendingCommit commit(lake_, files_, Redefined(table, definition));
    CopyHistory(commit);
    CommitAll(lake_, files_, {&commit}, [&](catalog::Writer& writer) {
      for (const auto& transaction : transactions_) writer.AddTransaction(table.record.id, transaction);
      VerifyName(writer, name);
    });
    return {lake_.Load(*lake_.Catalog().Snapshot(), table.record.id), std::move(left_out_)};
  }

 private:
  void CopyHistory(PendingCommit& commit) {
    TableMetadata& base = commit.Edit(Store::kBase);
    std::set<SnapshotId> named;
    for (const auto& [name, ref] : source_.refs) named.insert(ref.snapshot_id);
    std::vector<SnapshotPtr> in_order = source_.snapshots;
    std::ranges::stable_sort(in_order, {}, [](const SnapshotPtr& snapshot) { return snapshot->sequence_number; });
    std::vector<SnapshotId> gone;
    for (const SnapshotPtr& snapshot : in_order) {
      const bool wanted = numbers_.contains(snapshot->id) || named.contains(snapshot->id);
      if (!wanted || !Copy(commit, *snapshot)) gone.push_back(snapshot->id);
    }
    base.current_snapshot_id = source_.current_snapshot_id;
    base.refs = source_.refs;
    std::erase_if(base.refs, [&](const auto& ref) { return !base.SnapshotById(ref.second.snapshot_id); });
    base.snapshot_log = source_.snapshot_log;
    base.RemoveSnapshots(gone);
  }

  /// Returns false for a past snapshot that cannot be read.
  bool Copy(PendingCommit& commit, iceberg::Snapshot snapshot) {
    if (std::ranges::count(source_.schemas, snapshot.schema_id.value_or(-1), &iceberg::Schema::id) == 0) {
      snapshot.schema_id = source_.current_schema_id;
    }
    snapshot.summary = WithoutOurs(std::move(snapshot.summary));
    snapshot.summary.try_emplace("operation", "overwrite");
    if (const auto number = numbers_.find(snapshot.id); number != numbers_.end()) {
      snapshot.summary.emplace(kWatermarkSummary, std::to_string(number->second.value));
      transactions_.push_back({number->second, std::min(snapshot.timestamp, lake_.Now()), "REGISTER",
                               ParseInteger(PropertyOr(snapshot.summary, "added-records")).value_or(0), true,
                               *snapshot.schema_id, snapshot.id, commit.Current().rules.Encode()});
      commit.Record().created_at = std::min(commit.Record().created_at, snapshot.timestamp);
    }
    try {
      foreign_.CopyManifests(commit.Current(), snapshot);
    } catch (const CorruptError& error) {
      if (snapshot.id == source_.current_snapshot_id) throw;
      if (!std::exchange(lost_history_, true)) left_out_.push_back(Formatted("past snapshots, as {}", error.what()));
      return false;
    }
    commit.Edit(Store::kBase).snapshots.push_back(std::make_shared<const iceberg::Snapshot>(std::move(snapshot)));
    return true;
  }

  const Lake& lake_;
  NewFiles files_;
  ForeignFiles foreign_;
  const TableMetadata& source_;
  std::map<SnapshotId, TxnId> numbers_;
  std::vector<catalog::TransactionRecord> transactions_;
  std::vector<std::string> left_out_;
  bool lost_history_ = false;
};

}  // namespace

Registered RegisterTable(const Lake& lake, const catalog::Name& name, const std::string& metadata_location,
                         const UrlCheck& check) {
  // Its snapshot keeps orphan cleanup from the new files.
  Transaction reading(lake);
  const catalog::Name free = reading.FreeName(name);
  try {
    return Registration(lake, metadata_location, check).Run(free);
  } catch (const CorruptError& error) {
    throw InputError("cannot register {}: {}", free.ToString(), error.what());
  }
}

}  // namespace moulin::table
