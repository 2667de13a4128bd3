#include "table/lake/metrics.h"

#include "table/lake/metrics_json.h"

namespace moulin::table {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Report, source, files, bytes, rows, pending, merge_micros, usage)

void Usage::Add(const Usage& more) {
  scans += more.scans;
  for (const auto& [column, count] : more.filters) filters[column] += count;
  for (const auto& [column, count] : more.lookups) lookups[column] += count;
}

Report Report::From(const catalog::EventRecord& event) { return catalog::FromJson<Report>(event.body, "a report"); }

void Record(catalog::Writer& writer, const std::string& kind, ObjectId table, Millis now, const Report& report) {
  writer.AddEvent({.table = table, .kind = kind, .at = now, .body = catalog::ToJson(report)});
  writer.ForgetEvents(kind, now - (kind == kScanEvent ? kDay : kHour));
}

Usage UsageOf(catalog::Reader& snapshot, ObjectId table, Millis since) {
  constexpr int64_t kMostEvents = 300;
  Usage usage;
  for (const catalog::EventRecord& event : snapshot.LastEvents(kScanEvent, table, kMostEvents)) {
    if (event.at >= since) usage.Add(Report::From(event).usage);
  }
  return usage;
}

}  // namespace moulin::table
