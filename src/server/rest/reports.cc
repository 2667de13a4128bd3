#include "server/rest/reports.h"

#include <algorithm>

#include "common/text/text.h"

namespace moulin::server::rest {
namespace {

using iceberg::JsonValue;

/// Small enough that sums cannot overflow.
int64_t Metric(const JsonValue& report, std::string_view name) {
  const auto metric = report.Get("metrics").Find(name);
  return metric ? std::clamp<int64_t>(metric->Get("value").Long(), 0, int64_t{1} << 48) : 0;
}

std::string EngineOf(const JsonValue& report) {
  constexpr size_t kLongest = 32;
  const auto metadata = report.Find("metadata");
  return ValidUtf8(
      (metadata ? metadata->FindString("engine-name") : std::nullopt).value_or("other").substr(0, kLongest));
}

void NoteColumns(const JsonValue& filter, const table::Table& table, table::Usage& usage) {
  // No filter is a bare `true`.
  if (!filter.Text().starts_with('{')) return;
  for (const char* part : {"left", "right", "child"}) {
    if (const auto inner = filter.Find(part)) NoteColumns(*inner, table, usage);
  }
  const auto term = filter.Find("term");
  const std::string type = filter.FindString("type").value_or("");
  // Spark adds a test for NULL to every comparison and every join.
  if (!term || !term->IsString() || type == "not-null") return;
  const iceberg::Field* column = iceberg::FindField(table.definition.columns, term->String());
  if (column == nullptr) return;
  usage.filters[column->id] = 1;
  if (type == "eq" || type == "in") usage.lookups[column->id] = 1;
}

}  // namespace

table::Report ReadScanReport(const JsonValue& report, const table::Table& table) {
  table::Report read{.source = EngineOf(report),
                     .files = Metric(report, "result-data-files") + Metric(report, "result-delete-files"),
                     .bytes = Metric(report, "total-file-size-in-bytes"),
                     .pending = table.record.last_txn.value - table.record.watermark.value,
                     .usage = {.scans = 1}};
  if (const auto filter = report.Find("filter")) NoteColumns(*filter, table, read.usage);
  return read;
}

table::Report ReadCommitReport(const JsonValue& report) {
  return {.source = EngineOf(report),
          .files = Metric(report, "added-data-files") + Metric(report, "added-delete-files"),
          .bytes = Metric(report, "added-files-size-bytes"),
          .rows = Metric(report, "added-records")};
}

}  // namespace moulin::server::rest
