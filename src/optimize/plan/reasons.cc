#include "optimize/plan/reasons.h"

#include "common/error.h"
#include "common/format.h"
#include "common/text/text.h"

namespace moulin::optimize {
namespace {

/// In the largest unit that gives it exactly.
std::string InWords(Millis time) {
  for (const auto& [length, unit] :
       {std::pair(kDay, "day"), {kHour, "hour"}, {kMinute, "minute"}, {kSecond, "second"}}) {
    if (time >= length && time % length == 0) return Counted(time / length, unit);
  }
  return Counted(time, "millisecond");
}

const char* WorkOf(table::MaintenanceKind kind) {
  using enum table::MaintenanceKind;
  switch (kind) {
    case kRewrite:
      return "Its files are merged";
    case kCleanup:
      return "It is cleaned up";
    case kChangeCompaction:
      return "Its files of changes are merged";
    case kBinlogCompaction:
      return "Its binlog is compacted";
    case kManifests:
      return "Its lists of files are joined";
    case kBuckets:
      return "It gets more buckets";
    case kSortOrder:
      return "It gets a new sort order";
    case kOrphans:
      return "It is searched for files that nothing uses";
    case kDataExpiry:
      return "Its expired rows are removed";
    case kIndex:
      return "Its indexes are brought up to date";
    case kAnalyze:
      return "Its statistics are gathered";
    case kFold:
    case kDeletion:
    case kReading:
      break;
  }
  throw BugError("this kind of maintenance is not planned from a cause");
}

}  // namespace

std::string FoldReason(const table::Settings& settings, const table::Backlog& backlog) {
  return Formatted("It has {} to fold, in {}. A fold starts at {}, or once a change is {} old.",
                   Counted(backlog.transactions, "commit"), Counted(backlog.files, "file"),
                   Counted(settings.minor_file_count, "file"), InWords(settings.minor_interval));
}

std::string TaskReason(table::MaintenanceKind kind, const std::string& cause) {
  return cause.empty() ? "" : Formatted("{} because {}.", WorkOf(kind), cause);
}

}  // namespace moulin::optimize
