#pragma once

// What writes and scans report. Reports are events in the catalog, so those of every process reach the optimizing
// service.

#include <map>
#include <string>

#include "catalog/writer.h"

namespace moulin::table {

// Kinds of event.
/// Any commit to a table, in that commit itself. Its `rows` are zero if it is maintenance or DDL.
inline constexpr const char* kCommitEvent = "commit";
inline constexpr const char* kScanEvent = "scan";
/// What another engine said of its commit.
inline constexpr const char* kOutsideWriteEvent = "outside-write";

/// How a table is read.
struct Usage {
  int64_t scans = 0;
  /// How many scans filtered on each column, and how many of those asked for single values.
  std::map<FieldId, int64_t> filters;
  std::map<FieldId, int64_t> lookups;

  void Add(const Usage& more);
};

/// One write or scan, or the sum of several.
struct Report {
  /// The engine, such as "spark".
  std::string source = "moulin";
  int64_t files = 0;
  int64_t bytes = 0;
  int64_t rows = 0;
  /// Transactions that were not folded.
  int64_t pending = 0;
  /// Spent on planning a scan, which is where pending changes are merged.
  int64_t merge_micros = 0;
  Usage usage;

  static Report From(const catalog::EventRecord& event);
};

/// Adds an event, and forgets old ones of its kind: scans after a day, and the others after an hour.
void Record(catalog::Writer& writer, const std::string& kind, ObjectId table, Millis now, const Report& report);

/// From the table's last few hundred scan events since `since`.
Usage UsageOf(catalog::Reader& snapshot, ObjectId table, Millis since = 0);

}  // namespace moulin::table
