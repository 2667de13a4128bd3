#include "table/commit/checkpoints.h"

#include <array>
#include <span>

#include "common/text/text.h"

namespace moulin::table {
namespace {

constexpr Millis kCheckpointAge = 7 * kDay;
/// On a checkpoint that has moved: when its writer made it.
constexpr const char* kMadeAtSummary = "moulin.checkpoint-time";

constexpr auto kWriterKeys = std::to_array({"flink.job-id", "flink.operator-id", "spark.sql.streaming.queryId"});
constexpr auto kProgressKeys = std::to_array({"flink.max-committed-checkpoint-id", "spark.sql.streaming.epochId"});

Properties EntriesOf(const iceberg::Snapshot& snapshot, std::span<const char* const> keys) {
  Properties entries;
  for (const char* key : keys) {
    if (const auto found = snapshot.summary.find(key); found != snapshot.summary.end()) entries.insert(*found);
  }
  return entries;
}

}  // namespace

std::vector<Properties> LastCheckpointsBefore(const iceberg::TableMetadata& store, size_t first_kept, Millis now) {
  std::map<Properties, iceberg::SnapshotPtr> by_writer;
  for (size_t i = 0; i < store.snapshots.size() && (i < first_kept || !by_writer.empty()); ++i) {
    const Properties writer = EntriesOf(*store.snapshots[i], kWriterKeys);
    if (i >= first_kept) {
      by_writer.erase(writer);
    } else if (!writer.empty()) {
      by_writer[writer] = store.snapshots[i];
    }
  }
  std::vector<Properties> checkpoints;
  for (const auto& [writer, snapshot] : by_writer) {
    const Millis made_at = ParseInteger(PropertyOr(snapshot->summary, kMadeAtSummary)).value_or(snapshot->timestamp);
    if (made_at < now - kCheckpointAge) continue;
    Properties& checkpoint = checkpoints.emplace_back(EntriesOf(*snapshot, kProgressKeys));
    checkpoint.insert(writer.begin(), writer.end());
    checkpoint[kMadeAtSummary] = std::to_string(made_at);
  }
  return checkpoints;
}

}  // namespace moulin::table
