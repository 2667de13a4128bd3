#include "table/erase/replay.h"

#include <duckdb.hpp>

#include "columnar/rows/filtered_source.h"
#include "columnar/vectors.h"
#include "common/threads/parallel.h"
#include "table/model/change_columns.h"
#include "table/resolve/bucket_groups.h"

namespace moulin::table {
namespace {

void KeepNewImages(duckdb::DataChunk& batch, std::vector<uint32_t>& kept) {
  columnar::ForEachStored<duckdb::string_t>(batch.data[0], batch.size(), [&](size_t row, const auto& action) {
    if (!Removes(ActionNamed(columnar::View(action)))) kept.push_back(row);
  });
}

/// Those of the view's transactions from `first` on.
std::vector<columnar::ScanPart> NewImages(const Lake& lake, const TableView& view, TxnId first,
                                          const columnar::Projection& wanted) {
  columnar::Engine& engine = lake.Engine();
  ResolveRequest request = RequestFor(view);
  request.columns = request.key;
  for (const iceberg::Field& column : wanted.columns) {
    if (const iceberg::Field* had = iceberg::FindField(view.columns, column.id))
      columnar::AddMissing(request.columns, {*had});
  }
  request.key_filters = wanted.filters;
  request.deltas = true;
  request.deltas_after = TxnId(first.value - 1);
  const std::vector<BucketGroup> groups = GroupByBucket(lake, view, lake.Now());
  const DeleteIndex deletes(lake, *view.table, view.base);
  std::vector<std::vector<columnar::RowBuffer>> deltas(groups.size());
  ParallelFor(engine.Threads(), groups.size(), [&](size_t i) {
    if (groups[i].HasChanges()) deltas[i] = Resolve(engine, groups[i].Input(engine, deletes), request).deltas;
  });
  std::vector<columnar::ScanPart> parts;
  for (std::vector<columnar::RowBuffer>& runs : deltas) {
    for (columnar::RowBuffer& run : runs)
      parts.push_back({FilteredSource(BufferSource(engine, std::move(run)), {ActionField()}, KeepNewImages)});
  }
  return parts;
}

}  // namespace

void ForEachReplay(
    const Lake& lake, catalog::Reader& snapshot, const TablePtr& table, const columnar::Projection& wanted,
    const std::function<void(std::vector<columnar::ScanPart> rows, const columnar::Fields& had)>& visit) {
  const catalog::TableRecord& record = table->record;
  const auto transactions = snapshot.Transactions(record.id, TxnId(record.oldest_txn.value - 1), record.last_txn);
  for (auto first = transactions.begin(); first != transactions.end();) {
    if (first->direct || !BaseSnapshotFor(*table, *first)) {
      ++first;
      continue;
    }
    const auto end = std::find_if(first, transactions.end(), [&](const catalog::TransactionRecord& later) {
      return later.direct || later.schema_id != first->schema_id || later.merge_rules != first->merge_rules;
    });
    TableView view = ViewAtTransaction(lake, table, snapshot, first->id);
    view.rules = MergeRules::Decode(first->merge_rules);
    view.through = std::prev(end)->id;
    if (view.HasPendingChanges() && view.watermark >= table->TrimmedThrough(Store::kChange))
      visit(NewImages(lake, view, first->id, wanted), view.columns);
    first = end;
  }
}

}  // namespace moulin::table
