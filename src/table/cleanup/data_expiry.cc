#include "table/cleanup/data_expiry.h"

#include <duckdb.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>

#include "columnar/vectors.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/commit/transaction.h"
#include "table/model/change_columns.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {
namespace {

using iceberg::TypeId;

constexpr int64_t kRowsInATransaction = 1'000'000;

/// Rows with a lower value have expired. A date expires when all of its day has.
duckdb::Value FirstKept(const Table& table, Millis now) {
  const Millis cutoff = std::max<Millis>(now - table.settings.data_retention, 0);
  const iceberg::Type& type = ExpiryColumn(table.definition).type;
  if (type.id == TypeId::kDate) return columnar::ToValue(type, cutoff / kDay);
  if (type.id != TypeId::kLong) return columnar::ToValue(type, cutoff * 1000);
  const std::string format = PropertyOr(table.definition.properties, kNumberFormatProperty);
  return columnar::ToValue(type, EqualsIgnoreCase(Trim(format), "TIMESTAMP_S") ? cutoff / kSecond : cutoff);
}

/// Stages the deletes of about kRowsInATransaction rows at most, and returns how many.
int64_t StageExpired(Transaction& transaction, ObjectId id, Millis now) {
  const TablePtr table = transaction.FindTable(id);
  if (!table || !table->settings.data_expiry_enabled) return 0;
  const Lake& lake = transaction.GetLake();
  const Definition& definition = table->definition;
  const duckdb::ConstantFilter filter(duckdb::ExpressionType::COMPARE_LESSTHAN, FirstKept(*table, now));
  columnar::Projection projection{definition.columns, {{ExpiryColumn(definition).id, &filter}}};
  projection.columns.push_back(columnar::PositionField());
  const ScanPlan plan = PlanScan(lake, transaction.Read(id), projection);

  const columnar::Fields columns = WithStagingColumns(definition.columns);
  const size_t width = definition.columns.size();
  const auto staged = columnar::NewBatch(columns);
  staged->data[width].Reference(duckdb::Value(std::string(NameOf(Action::kDelete))));
  staged->data[width + 1].Reference(duckdb::Value(std::string(kExactHint)));
  columnar::RowBufferWriter rows(lake.Engine(), columns);
  std::vector<int64_t> row_ids;
  for (size_t i = 0; i < plan.parts.size(); ++i) {
    const columnar::ScanPart& part = plan.parts[i];
    for (size_t split = 0; split < part.source->Splits() && std::ssize(row_ids) < kRowsInATransaction; ++split) {
      part.source->Read(split, projection, part.mask, [&](duckdb::DataChunk& batch) {
        columnar::ReferenceLeading(batch, width, *staged);
        rows.Append(*staged);
        columnar::ForEachStored<int64_t>(batch.data[width], batch.size(), [&](size_t /*row*/, int64_t position) {
          row_ids.push_back(plan.RowId(i, position));
        });
      });
    }
  }
  transaction.Stage(id, rows.Finish(), "EXPIRE", definition.HasKey() ? std::vector<int64_t>() : row_ids);
  return std::ssize(row_ids);
}

}  // namespace

int64_t ExpireData(const Lake& lake, ObjectId table) {
  const Millis now = lake.Time().Sure();
  int64_t total = 0;
  for (int64_t rows = kRowsInATransaction; rows >= kRowsInATransaction; total += rows) {
    RunTransaction(lake, [&](Transaction& transaction) { rows = StageExpired(transaction, table, now); });
  }
  return total;
}

}  // namespace moulin::table
