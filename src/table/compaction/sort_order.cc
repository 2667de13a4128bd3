#include "table/compaction/sort_order.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "table/commit/pending_commit.h"

namespace moulin::table {
namespace {

/// The one or two columns that scans filter on most. Those of the present order count double, so that it is stable.
RowOrder OrderFor(const Table& table, const Usage& usage) {
  constexpr int64_t kFewestFilters = 3;
  const Definition& definition = table.definition;
  RowOrder present = OrderOf(table);
  if (!HasAutomaticOrder(definition)) return present;
  std::vector<std::pair<int64_t, FieldId>> weights;
  int64_t most = 0;
  for (const auto& [id, count] : usage.filters) {
    const bool partitions = std::ranges::any_of(definition.partitioning, [&, column = id](const auto& field) {
      return field.source_id == column && field.transform.kind == iceberg::TransformKind::kIdentity;
    });
    if (count < kFewestFilters || partitions || !CanSortBy(definition, id)) continue;
    most = std::max(most, count);
    weights.emplace_back(count * (1 + std::ranges::count(present.columns, id)), id);
  }
  if (weights.empty()) return present;
  std::ranges::sort(weights, std::greater());
  RowOrder order{{weights[0].second}, weights.size() > 1 && 2 * weights[1].first >= most};
  if (order.zorder) order.columns.push_back(weights[1].second);
  std::ranges::sort(order.columns);
  return !order.zorder && definition.HasKey() && order.columns[0] == definition.key[0] ? RowOrder() : order;
}

}  // namespace

std::string NewSortOrderDue(const Table& table, const Usage& usage) {
  const RowOrder order = OrderFor(table, usage);
  if (order == OrderOf(table)) return "";
  return "its filters call for the order " +
         (order.columns.empty() ? "of its key" : AsProperty(table.definition, order));
}

void ChooseSortOrder(const Lake& lake, ObjectId table, const Usage& usage) {
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*now*/) {
    const RowOrder order = OrderFor(commit.Current(), usage);
    if (order == OrderOf(commit.Current())) return;
    RecordChosenOrder(commit.Edit(Store::kBase), order);
  });
}

}  // namespace moulin::table
