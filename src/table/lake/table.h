#pragma once

#include <array>
#include <memory>
#include <string>

#include "catalog/records.h"
#include "iceberg/metadata.h"
#include "table/merge/merge_rules.h"
#include "table/model/definition.h"
#include "table/model/row_order.h"
#include "table/model/settings.h"

namespace moulin::table {

enum class Store : uint8_t { kBase, kChange, kBinlog };
inline constexpr std::array<Store, 3> kStores = {Store::kBase, Store::kChange, Store::kBinlog};

using MetadataPtr = std::shared_ptr<const iceberg::TableMetadata>;

/// A table at one moment: its catalog record, its stores' metadata, and what they say. Cheap to copy.
struct Table {
  catalog::TableRecord record;
  /// By Store. Null for one that the table does not have.
  std::array<MetadataPtr, 3> stores;
  Definition definition;
  Settings settings;
  MergeRules rules;

  const MetadataPtr& Metadata(Store store) const { return stores[static_cast<size_t>(store)]; }
  const iceberg::TableMetadata& Base() const { return *Metadata(Store::kBase); }
  bool HasBinlog() const { return Metadata(Store::kBinlog) != nullptr; }
  bool HasPendingChanges() const { return record.watermark < record.last_txn; }
  std::string Name() const { return record.name.ToString(); }

  /// The change store or the binlog holds every transaction after this one that it ever should.
  TxnId TrimmedThrough(Store store) const;
  /// The binlog has the deltas of every transaction up to this one, which may be ahead of the base store.
  TxnId LoggedThrough() const;
  /// Counts the times that the binlog has been turned on. Zero while it is off.
  int64_t BinlogEpoch() const;
  /// Binlog rows up to this transaction may be named by an earlier partitioning.
  TxnId RepartitionedAfter() const;
};

using TablePtr = std::shared_ptr<const Table>;

std::string& MetadataLocation(catalog::TableRecord& record, Store store);

/// Reads what the base store's metadata says of the table.
Table TableFrom(catalog::TableRecord record, std::array<MetadataPtr, 3> stores);

/// A table with no rows, in memory only, to be stored under `warehouse`.
Table NewTable(const catalog::Name& name, const Definition& definition, const std::string& warehouse, Millis now,
               ObjectId id = ObjectId(NewRandomId()));

/// The table with all its stores changed to `definition`, in memory only. A binlog appears or goes as it says.
Table Redefined(const Table& table, const Definition& definition);

RowOrder OrderOf(const Table& table);

/// From when a keyed table counts as idle, if no more rows come, so that even its few small files are worth merging.
std::optional<Millis> IdleFrom(const Table& table);

/// The last transaction before the table's key was added, as its binlog has it.
TxnId KeyedAfter(const Table& table);

/// The folder that holds all of a stored table's stores.
std::string FolderOf(const catalog::TableRecord& record);

// What Moulin records in Iceberg's properties and snapshot summaries. docs/reference/storage.md describes them.
inline constexpr std::string_view kTrimmedProperty = "moulin.trimmed-through";
inline constexpr std::string_view kLoggedProperty = "moulin.logged-through";
inline constexpr std::string_view kWatermarkSummary = "moulin.watermark";
inline constexpr std::string_view kTransactionSummary = "moulin.transaction";
inline constexpr std::string_view kChangeSequenceSummary = "moulin.change-sequence";
inline constexpr std::string_view kTombstonesSummary = "moulin.tombstones";
inline constexpr std::string_view kRowsOfSummary = "moulin.rows-of";

/// Whether it only rewrote files.
bool KeepsRows(const iceberg::Snapshot& snapshot);
/// The last snapshot up to this one that changed the rows, as far as can be told. Zero for null.
SnapshotId RowsSnapshotOf(const iceberg::TableMetadata& base, iceberg::SnapshotPtr snapshot);

/// A number in a snapshot's summary. Zero if it or the snapshot is absent.
int64_t SummaryNumber(const iceberg::SnapshotPtr& snapshot, std::string_view key);

}  // namespace moulin::table
