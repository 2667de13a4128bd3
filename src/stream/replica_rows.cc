#include "stream/replica_rows.h"

#include <atomic>
#include <duckdb.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>

#include "columnar/keys.h"
#include "columnar/rows/filtered_source.h"
#include "columnar/vectors.h"
#include "stream/changes.h"
#include "table/model/change_columns.h"
#include "table/read/erasures.h"

namespace moulin::stream {
namespace {

using columnar::RowBuffer;
using table::Action;
using table::Store;

RowBuffer AsExact(const table::Lake& lake, const table::Table& table, std::vector<columnar::ScanPart> parts,
                  std::optional<Action> action) {
  columnar::Fields read = table.definition.columns;
  std::vector<std::pair<iceberg::Field, iceberg::Literal>> constants = {
      {table::HintField(), std::string(table::kExactHint)}};
  if (action) {
    constants.insert(constants.begin(), {table::ActionField(), std::string(NameOf(*action))});
  } else {
    read.push_back(table::ActionField());
  }
  return columnar::Collect(lake.Engine(), table::WithStagingColumns(table.definition.columns),
                           table::WithConstants(columnar::PiecesOf(std::move(parts), {read}), std::move(constants)));
}

/// Without a binlog, the change store tells which keys were written, and the table what they are now.
std::optional<RowBuffer> FromChangeStore(table::Transaction& transaction, const table::TablePtr& table, TxnId after) {
  const table::Lake& lake = transaction.GetLake();
  const catalog::TableRecord& record = table->record;
  const auto transactions = transaction.Snapshot().Transactions(record.id, after, record.last_txn);
  int64_t rows = 0;
  for (const catalog::TransactionRecord& txn : transactions) rows += txn.rows;
  constexpr int64_t kBytesPerKey = 128;
  if (after < table->TrimmedThrough(Store::kChange) || rows * kBytesPerKey > lake.Engine().WorkMemory() ||
      std::ranges::any_of(transactions, &catalog::TransactionRecord::direct)) {
    return std::nullopt;
  }
  const columnar::Fields key = table->definition.KeyColumns();
  const RowBuffer written = columnar::Collect(
      lake.Engine(), key,
      columnar::PiecesOf(PlanLogScan(lake, *table, Store::kChange, after, record.last_txn, {}).parts, {key}));
  columnar::Keys keys;
  written.ForEach([&](duckdb::DataChunk& batch) { keys.Append(batch, key.size()); });
  const columnar::KeyIndex index(keys);
  // Each key is given once: as its row if it has one, and otherwise as a delete.
  std::vector<std::atomic<bool>> given(index.Distinct());
  const auto not_yet_given = [&](duckdb::DataChunk& batch, std::vector<uint32_t>& kept) {
    columnar::Keys probes;
    probes.Append(batch, key.size());
    for (const auto& match : index.Find(probes)) {
      if (!given[match.number].exchange(true)) kept.push_back(match.row);
    }
  };
  std::vector<columnar::ScanPart> parts = PlanScan(lake, table::CurrentView(table), {table->definition.columns}).parts;
  for (columnar::ScanPart& part : parts) part.source = columnar::FilteredSource(part.source, key, not_yet_given);
  RowBuffer changed = AsExact(lake, *table, std::move(parts), Action::kInsert);
  const auto gone = columnar::FilteredSource(columnar::BufferSource(lake.Engine(), written), key, not_yet_given);
  changed.Add(AsExact(lake, *table, {{gone}}, Action::kDelete));
  return changed;
}

/// With neither key nor binlog, rows can be followed only while they are only added.
std::optional<RowBuffer> FromAppends(const table::Lake& lake, const table::Table& table, TxnId after) {
  std::vector<columnar::ScanPart> parts;
  int64_t appends = 0;
  for (const iceberg::SnapshotPtr& snapshot : table.Base().snapshots) {
    const std::string operation = PropertyOr(snapshot->summary, "operation");
    if (table::SummaryNumber(snapshot, table::kWatermarkSummary) <= after.value || operation != "append") continue;
    ++appends;
    const auto manifests = lake.ReadManifestList(snapshot->manifest_list);
    for (const iceberg::ManifestFile& manifest : *manifests) {
      if (manifest.added_snapshot_id != snapshot->id || manifest.added_files == 0) continue;
      const auto entries = lake.ReadManifest(manifest);
      for (const iceberg::ManifestEntry& entry : *entries)
        parts.push_back({columnar::FileSource(lake.Engine(), entry.file)});
    }
  }
  if (appends != table.record.last_txn.value - after.value) return std::nullopt;
  return AsExact(lake, table, std::move(parts), Action::kInsert);
}

/// By their places, filters that the rows pass, for those of the first columns that hold whole numbers and no NULL.
std::map<size_t, duckdb::ConjunctionAndFilter> BoundsOf(const RowBuffer& rows, size_t width) {
  using enum iceberg::TypeId;
  using duckdb::ExpressionType;
  // More would hardly rule a file out.
  constexpr int64_t kMostRows = 10'000;
  std::map<size_t, duckdb::ConjunctionAndFilter> filters;
  for (size_t column = 0; column < width && rows.Rows() <= kMostRows; ++column) {
    if (std::ranges::count(std::array{kInt, kLong, kDate, kTimestamp, kTimestampTz}, rows.Columns()[column].type.id) ==
        0)
      continue;
    std::vector<duckdb::Value> values;
    rows.ForEach([&](duckdb::DataChunk& batch) {
      for (size_t row = 0; row < batch.size(); ++row) values.push_back(batch.GetValue(column, row));
    });
    if (std::ranges::any_of(values, &duckdb::Value::IsNull)) continue;
    const auto [least, most] = std::ranges::minmax_element(values, std::less<>());
    auto& both = filters[column].child_filters;
    both.push_back(duckdb::make_uniq<duckdb::ConstantFilter>(ExpressionType::COMPARE_GREATERTHANOREQUALTO, *least));
    both.push_back(duckdb::make_uniq<duckdb::ConstantFilter>(ExpressionType::COMPARE_LESSTHANOREQUALTO, *most));
  }
  return filters;
}

}  // namespace

RowBuffer AllRows(const table::Lake& lake, const table::TablePtr& table) {
  return AsExact(lake, *table, PlanScan(lake, table::CurrentView(table), {table->definition.columns}).parts,
                 Action::kInsert);
}

std::optional<RowBuffer> RowsChangedSince(table::Transaction& transaction, const table::TablePtr& table, TxnId after) {
  const table::Lake& lake = transaction.GetLake();
  // Without a key, nothing tells which rows were erased.
  if (!table->definition.HasKey() && !table::ErasuresOf(transaction.Snapshot(), table->record.id, after).empty())
    return std::nullopt;
  if (!table->HasBinlog() || after < table->TrimmedThrough(Store::kBinlog)) {
    return table->definition.HasKey() ? FromChangeStore(transaction, table, after) : FromAppends(lake, *table, after);
  }
  const ChangeRange range = RangeOf(transaction, table, Offsets::At(after), table->record.last_txn);
  return AsExact(lake, *table, PlanChanges(lake, range, ConsumeType::kMinDelta, {}).parts, std::nullopt);
}

std::optional<std::vector<int64_t>> FindRemovedRows(table::Transaction& transaction, ObjectId copy,
                                                    const RowBuffer& changes) {
  const columnar::Fields columns = transaction.FindTable(copy)->definition.columns;
  const size_t width = columns.size();
  columnar::Keys images(true);
  std::vector<bool> removes;
  changes.ForEach([&](duckdb::DataChunk& batch) {
    images.Append(batch, width);
    columnar::ForEachStored<duckdb::string_t>(batch.data[width], batch.size(), [&](size_t /*row*/, const auto& action) {
      removes.push_back(Removes(table::ActionNamed(columnar::View(action))));
    });
  });
  std::vector<int64_t> ids;
  const auto wanted = static_cast<size_t>(std::ranges::count(removes, true));
  if (wanted == 0) return ids;
  const columnar::KeyIndex index(images);
  std::vector<int64_t> missing(index.Distinct());
  for (size_t row = 0; row < removes.size(); ++row) missing[index.NumberOf(row)] += removes[row] ? 1 : 0;

  const auto bounds = BoundsOf(changes, width);
  columnar::Projection projection{columns};
  for (const auto& [column, filter] : bounds) projection.filters[columns[column].id] = &filter;
  projection.columns.push_back(columnar::PositionField());
  const table::ScanPlan plan = PlanScan(transaction.GetLake(), transaction.Read(copy), projection);
  // The newest rows are the likeliest to change.
  for (size_t part = plan.parts.size(); part-- > 0 && ids.size() < wanted;) {
    plan.parts[part].source->ReadAll(projection, plan.parts[part].mask, [&](duckdb::DataChunk& batch) {
      columnar::Keys rows(true);
      rows.Append(batch, width);
      batch.data[width].Flatten(batch.size());
      for (const auto& match : index.Find(rows)) {
        if (missing[match.number]-- <= 0) continue;
        ids.push_back(plan.RowId(part, columnar::FlatData<int64_t>(batch.data[width])[match.row]));
      }
    });
  }
  return ids.size() == wanted ? std::optional(ids) : std::nullopt;
}

}  // namespace moulin::stream
