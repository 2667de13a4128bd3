#include "sql/system_tables/flow_tables.h"

#include "common/error.h"
#include "connector/pipe.h"
#include "connector/sink.h"
#include "pipe/endpoints.h"
#include "source/mirror/mirror_source.h"
#include "source/mirror/status.h"
#include "stream/lag.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;

/// How far back a pipe's batches are looked at.
constexpr Millis kRecently = 10 * kMinute;

struct Activity {
  int64_t rows = 0;
  int64_t bytes = 0;
  std::optional<Millis> last_time;
  std::string last_error;
};

/// By the tag of a pipe's jobs.
std::map<std::string, Activity> RecentActivity(table::Transaction& transaction, Millis now) {
  std::map<std::string, Activity> all;
  for (const catalog::JobRecord& job : transaction.Snapshot().Jobs(now - kRecently)) {
    Activity& activity = all.try_emplace(job.tag, 0, 0, job.ended_at, job.error).first->second;
    if (job.ended_at <= now - kMinute) continue;
    activity.rows += job.rows;
    activity.bytes += job.input_bytes;
  }
  return all;
}

/// The columns from is_stale to stale_after.
std::vector<Item> StandingOf(table::Transaction& transaction, const stream::Stream& stream, Millis now) {
  const Item none = std::nullopt;
  try {
    const table::TablePtr table = transaction.FindTable(stream.state.table);
    const std::string reason = StaleReason(stream, table.get());
    if (!reason.empty()) return {true, reason, none, none, none, none};
    const stream::Lag lag = LagOf(transaction, stream, table);
    const double seconds = static_cast<double>(std::max<Millis>(now - lag.since.value_or(now), 0)) / kSecond;
    return {false, none, lag.transactions, lag.rows, seconds, lag.stale_after};
  } catch (const CorruptError& error) {
    // One damaged table must not hide the other streams.
    return {none, error.what(), none, none, none, none};
  }
}

}  // namespace

Listing PipeStatus(table::Transaction& transaction) {
  Listing listing(
      "db_name text, pipe_name text, status text, input_kind text, input_db text, input_name text, output_kind text, "
      "output_db text, output_name text, volume_url text, virtual_cluster text, rows_last_minute long, "
      "bytes_last_minute long, last_batch_time time, failures_in_a_row long, last_error text, statement text");
  const Millis now = transaction.GetLake().Now();
  std::map<std::string, Activity> activities = RecentActivity(transaction, now);
  for (catalog::ObjectRecord& record : transaction.GetObjects().List(ObjectKind::kPipe)) {
    const connector::Pipe pipe = connector::Pipe::From(std::move(record));
    const connector::PipeState& state = pipe.state;
    const pipe::Endpoint input = pipe::InputOf(pipe);
    const pipe::Endpoint output = pipe::OutputOf(transaction, pipe);
    std::optional<catalog::ObjectRecord> volume;
    std::string reason = pipe.Reason();
    try {
      if (pipe.Loads() ? SourceOf(state).reads == ObjectKind::kVolume : SinkOf(state).writes == ObjectKind::kVolume)
        volume = transaction.GetObjects().Find(ObjectKind::kVolume, pipe.Loads() ? state.input : state.output);
    } catch (const CorruptError& error) {
      reason = error.what();
    }
    const catalog::JobRecord job = JobOf(pipe, now);
    const Activity& activity = activities[job.tag];
    listing.Add({pipe.record.name.db, pipe.record.name.name, pipe.Status(), input.noun, TextOrNull(input.name.db),
                 input.name.name, output.noun, TextOrNull(output.name.db), output.name.name,
                 TextOrNull(volume ? volume::Volume::From(*volume).location : ""), job.cluster, activity.rows,
                 activity.bytes, activity.last_time, state.failures_in_a_row,
                 TextOrNull(reason.empty() ? activity.last_error : reason), state.statement});
  }
  return listing;
}

Listing Mirrors(table::Transaction& transaction) {
  Listing listing(
      "db_name text, pipe_name text, status text, table_db text, lag_seconds real, retained_log_bytes long");
  for (const connector::Pipe& pipe : connector::AllPipes(transaction)) {
    if (!mirror::IsMirror(pipe)) continue;
    const auto [lag, retained] = mirror::LagOf(transaction, pipe);
    listing.Add({pipe.record.name.db, pipe.record.name.name, pipe.Status(), pipe.state.output.db,
                 lag ? Item(static_cast<double>(*lag) / kSecond) : std::nullopt, retained});
  }
  return listing;
}

Listing MirrorTables(table::Transaction& transaction) {
  Listing listing(
      "db_name text, pipe_name text, source_table text, table_db text, table_name text, phase text, "
      "rows_copied long, rows_estimated long, times_copied long, detail text");
  for (const connector::Pipe& pipe : connector::AllPipes(transaction)) {
    if (!mirror::IsMirror(pipe)) continue;
    for (const mirror::TableStatus& table : mirror::StatusOfTables(transaction, pipe)) {
      listing.Add({pipe.record.name.db, pipe.record.name.name, table.source_table, pipe.state.output.db, table.name,
                   NameOf(table.phase), table.rows_copied, table.rows_estimated, table.times_copied,
                   TextOrNull(table.detail)});
    }
  }
  return listing;
}

Listing StreamStatus(table::Transaction& transaction) {
  Listing listing(
      "db_name text, stream_name text, table_db text, table_name text, consume_type text, is_stale bool, "
      "stale_reason text, lag_transactions long, lag_rows long, lag_seconds real, stale_after time, "
      "last_consumption_time time");
  const Millis now = transaction.GetLake().Now();
  for (catalog::ObjectRecord& record : transaction.GetObjects().List(ObjectKind::kStream)) {
    const stream::Stream stream = stream::Stream::From(std::move(record));
    const auto table = transaction.Snapshot().FindTable(stream.state.table);
    const catalog::Name& source = table ? table->name : stream.state.table_name;
    std::vector<Item> row = {stream.record.name.db, stream.record.name.name, source.db, source.name, stream.state.type};
    std::ranges::move(StandingOf(transaction, stream, now), std::back_inserter(row));
    std::optional<Millis> consumed = stream.state.offsets.rest.consumed_at;
    for (const auto& [unit, offset] : stream.state.offsets.units) consumed = std::max(consumed, offset.consumed_at);
    row.emplace_back(consumed);
    listing.Add(row);
  }
  return listing;
}

}  // namespace moulin::sql
