#include "sql/system_tables/metadata_tables.h"
#include "table/cleanup/archiving.h"

namespace moulin::sql {
namespace {

using iceberg::ManifestContent;

struct Subject {
  table::Transaction& transaction;
  const table::Table& table;
  const iceberg::TableMetadata& store;

  std::string List() const { return table::ManifestListOf(store.CurrentSnapshot()); }

  table::Files DataAndDeleteFiles() const {
    table::Files files = LiveFiles(transaction.GetLake(), List());
    std::ranges::move(LiveFiles(transaction.GetLake(), List(), ManifestContent::kDeletes), std::back_inserter(files));
    return files;
  }

  std::string PartitionOf(const iceberg::DataFile& file) const {
    const iceberg::PartitionSpec& spec = store.SpecById(file.spec_id);
    return iceberg::PartitionPath(spec, store.SchemaForSpec(spec), file.partition);
  }
};

/// The transaction that a snapshot holds its store as of. NULL for another engine's.
Item TransactionOf(const iceberg::SnapshotPtr& snapshot) {
  for (const std::string_view key : {table::kWatermarkSummary, table::kTransactionSummary}) {
    if (snapshot->summary.contains(key)) return table::SummaryNumber(snapshot, key);
  }
  return std::nullopt;
}

Listing Transactions(const Subject& subject) {
  const catalog::TableRecord& record = subject.table.record;
  Listing listing("transaction_id long, committed_at time, operation text, row_count long, folded bool");
  for (const auto& txn :
       subject.transaction.Snapshot().Transactions(record.id, TxnId(record.oldest_txn.value - 1), record.last_txn)) {
    listing.Add({txn.id, txn.committed_at, txn.operation, txn.rows, txn.id <= record.watermark});
  }
  return listing;
}

Listing Snapshots(const Subject& subject) {
  Listing listing(
      "committed_at time, snapshot_id long, parent_id long, operation text, manifest_list text, summary map, "
      "sequence_number long, transaction_id long");
  for (const iceberg::SnapshotPtr& snapshot : subject.store.snapshots) {
    Properties summary = snapshot->summary;
    summary.erase("operation");
    listing.Add({snapshot->timestamp, snapshot->id, snapshot->parent_id, PropertyOr(snapshot->summary, "operation"),
                 snapshot->manifest_list, summary, snapshot->sequence_number, TransactionOf(snapshot)});
  }
  return listing;
}

Listing History(const Subject& subject) {
  std::map<SnapshotId, std::optional<SnapshotId>> parents;
  for (const iceberg::SnapshotPtr& snapshot : subject.store.snapshots) parents[snapshot->id] = snapshot->parent_id;
  std::set<SnapshotId> ancestors;
  for (auto id = subject.store.current_snapshot_id; id && ancestors.insert(*id).second;) id = parents[*id];
  Listing listing("made_current_at time, snapshot_id long, parent_id long, is_current_ancestor bool");
  for (const auto& [time, id] : subject.store.snapshot_log)
    listing.Add({time, id, parents[id], ancestors.contains(id)});
  return listing;
}

Listing Files(const Subject& subject) {
  Listing listing(
      "content int, file_path text, file_format text, spec_id int, partition text, record_count long, "
      "file_size_in_bytes long");
  for (const table::FilePtr& file : subject.DataAndDeleteFiles()) {
    listing.Add({static_cast<int32_t>(file->content), file->path, file->format, file->spec_id,
                 subject.PartitionOf(*file), file->record_count, file->size});
  }
  return listing;
}

Listing Manifests(const Subject& subject) {
  Listing listing(
      "content int, path text, length long, partition_spec_id int, added_snapshot_id long, added_data_files_count int, "
      "existing_data_files_count int, deleted_data_files_count int, added_delete_files_count int, "
      "existing_delete_files_count int, deleted_delete_files_count int");
  const auto manifests = subject.transaction.GetLake().ReadManifestList(subject.List());
  for (const iceberg::ManifestFile& manifest : *manifests) {
    std::vector<Item> row = {static_cast<int32_t>(manifest.content), manifest.path, manifest.length, manifest.spec_id,
                             manifest.added_snapshot_id};
    for (const ManifestContent content : {ManifestContent::kData, ManifestContent::kDeletes}) {
      for (const int32_t count : {manifest.added_files, manifest.existing_files, manifest.deleted_files}) {
        row.emplace_back(manifest.content == content ? count : 0);
      }
    }
    listing.Add(row);
  }
  return listing;
}

Listing Partitions(const Subject& subject) {
  struct Totals {
    int64_t rows = 0;
    int64_t files = 0;
    int64_t bytes = 0;
  };
  // Data files, then delete files.
  std::map<std::pair<int, std::string>, std::array<Totals, 2>> partitions;
  for (const table::FilePtr& file : subject.DataAndDeleteFiles()) {
    Totals& totals =
        partitions[{file->spec_id, subject.PartitionOf(*file)}][file->content == iceberg::FileContent::kData ? 0 : 1];
    totals = {totals.rows + file->record_count, totals.files + 1, totals.bytes + file->size};
  }
  Listing listing(
      "partition text, spec_id int, record_count long, file_count long, total_data_file_size_in_bytes long, "
      "position_delete_record_count long, position_delete_file_count long");
  for (const auto& [key, totals] : partitions) {
    listing.Add(
        {key.second, key.first, totals[0].rows, totals[0].files, totals[0].bytes, totals[1].rows, totals[1].files});
  }
  return listing;
}

Listing Refs(const Subject& subject) {
  Listing listing("name text, type text, snapshot_id long, transaction_id long");
  for (const auto& [name, ref] : subject.store.refs) {
    listing.Add({name, ref.is_tag ? "TAG" : "BRANCH", ref.snapshot_id,
                 TransactionOf(subject.store.SnapshotById(ref.snapshot_id))});
  }
  return listing;
}

const std::map<std::string, Listing (*)(const Subject&)>& Makers() {
  static const std::map<std::string, Listing (*)(const Subject&)> kMakers = {
      {"transactions", Transactions}, {"snapshots", Snapshots},   {"history", History}, {"files", Files},
      {"manifests", Manifests},       {"partitions", Partitions}, {"refs", Refs}};
  return kMakers;
}

}  // namespace

std::vector<std::string> MetadataTableNames() {
  std::vector<std::string> names;
  for (const auto& [name, maker] : Makers()) names.push_back(name);
  return names;
}

Listing MetadataTable(table::Transaction& transaction, const table::Table& table, table::Store store,
                      const std::string& name) {
  const table::Table whole = WithArchivedSnapshots(transaction.GetLake(), table);
  return Makers().at(name)({transaction, whole, *whole.Metadata(store)});
}

}  // namespace moulin::sql
