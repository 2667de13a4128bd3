#include "server/dashboard/metrics.h"

#include "common/format.h"
#include "common/os/module.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "iceberg/json/json_reader.h"
#include "server/dashboard/exposition.h"
#include "server/dashboard/script.h"

namespace moulin::server::dashboard {
namespace {

struct Measure {
  std::string name;
  /// In SQL. NULL gives no sample.
  std::string value;
  std::string help;
};

/// Gauges that one query gives, with a sample for each of its rows.
struct Group {
  std::string from;
  /// Each name with its SQL.
  std::vector<std::pair<std::string, std::string>> labels;
  std::vector<Measure> measures;

  std::string Query() const {
    std::vector<std::string> columns;
    columns.reserve(labels.size() + measures.size());
    for (const auto& [name, value] : labels) columns.push_back(value);
    for (const Measure& measure : measures) columns.push_back(Formatted("({})::DOUBLE", measure.value));
    return Formatted("SELECT {} FROM {};\n", Join(columns, ", "), from);
  }
};

Group Problems() {
  return {"information_schema.problems", {}, {{"problems", "count(*)", "Problems that need a person."}}};
}

Group ProblemsByObject() {
  return {"information_schema.problems GROUP BY ALL ORDER BY ALL",
          {{"kind", "kind"}, {"db", "db_name"}, {"object", "object_name"}},
          {{"object_problems", "count(*)", "Problems of one kind that a pipe, table or stream has."}}};
}

Group Tables() {
  return {"information_schema.table_optimizing",
          {{"db", "db_name"}, {"table", "table_name"}},
          {{"table_data_files", "data_files", "Data files in the base store."},
           {"table_small_files", "small_files", "Data files that are small enough to merge."},
           {"table_delete_files", "delete_files", "Position delete files."},
           {"table_data_bytes", "data_bytes", "The size of the data files."},
           {"table_stored_rows", "stored_rows", "Rows in the data files, live or dead."},
           {"table_dead_rows", "dead_rows", "Stored rows that were deleted or replaced."},
           {"table_pending_transactions", "pending_transactions", "Transactions that are not yet folded."},
           {"table_pending_rows", "pending_rows", "Change rows that are not yet folded."},
           {"table_pending_files", "pending_files", "Change files that are not yet folded."},
           {"table_scans_last_hour", "scans_last_hour", "Scans in the last hour."},
           {"table_optimizing_failed", "status = 'failed'", "1 if the table's optimizing has failed."}}};
}

Group Pipes() {
  return {"information_schema.pipes",
          {{"db", "db_name"}, {"pipe", "pipe_name"}},
          {{"pipe_paused", "status = 'PAUSED'", "1 if the pipe is paused."},
           {"pipe_blocked", "status = 'BLOCKED'", "1 if the pipe waits at input that it cannot apply."},
           {"pipe_invalid", "status = 'INVALID'", "1 if the pipe has stopped after too many failures."},
           {"pipe_failures_in_a_row", "failures_in_a_row", "Batches that failed since the last that did not."},
           {"pipe_rows_last_minute", "rows_last_minute", "Rows that the pipe moved in the last minute."},
           {"pipe_bytes_last_minute", "bytes_last_minute", "Input bytes that it read in the last minute."}}};
}

Group Mirrors() {
  return {"information_schema.mirrors",
          {{"db", "db_name"}, {"pipe", "pipe_name"}},
          {{"mirror_lag_seconds", "lag_seconds", "How long ago the source had just what the lake has."},
           {"mirror_retained_log_bytes", "retained_log_bytes", "The log that the source keeps for the pipe."}}};
}

Group MirroredTables() {
  return {"information_schema.mirror_tables",
          {{"db", "db_name"}, {"pipe", "pipe_name"}, {"table", "table_name"}, {"phase", "phase"}},
          {{"mirror_table_phase", "1", "1 for the phase that a mirrored table is in."},
           {"mirror_table_rows_copied", "rows_copied", "Rows that a copy under way has read."}}};
}

Group Streams() {
  return {"information_schema.stream_status",
          {{"db", "db_name"}, {"stream", "stream_name"}},
          {{"stream_stale", "is_stale", "1 if the stream has lost changes."},
           {"stream_lag_transactions", "lag_transactions", "Transactions that the stream has not read."},
           {"stream_lag_rows", "lag_rows", "Rows that those transactions wrote."},
           {"stream_lag_seconds", "lag_seconds", "The age of the oldest of them."},
           {"stream_stale_after_timestamp_seconds", "epoch(stale_after)", "When it goes stale unless it is read."}}};
}

Group DynamicTables() {
  return {"information_schema.dynamic_tables",
          {{"db", "db_name"}, {"table", "table_name"}},
          {{"dynamic_table_lag_seconds", "lag_seconds", "The age of the oldest change that the table lacks."},
           {"dynamic_table_target_lag_seconds", "target_lag_seconds", "Its TARGET_LAG."},
           {"dynamic_table_on_change", "schedule = 'ON CHANGE'", "1 if it is refreshed as soon as a source changes."},
           {"dynamic_table_refresh_seconds", "refresh_seconds", "How long its last refresh took."},
           {"dynamic_table_suspended", "state = 'SUSPENDED'", "1 if it is suspended."},
           {"dynamic_table_failed", "error IS NOT NULL", "1 if its last refresh failed."}}};
}

// An idle cluster has zeros, since an autoscaler cannot tell an absent series from an outage.
Group Clusters() {
  return {R"((SELECT optimizer_group, NULL AS kind, NULL AS status FROM information_schema.table_optimizing
              UNION SELECT 'DEFAULT', NULL, NULL
              UNION ALL SELECT optimizer_group, kind, status FROM information_schema.optimizing_queue)
             WHERE optimizer_group IS NOT NULL GROUP BY 1 ORDER BY 1)",
          {{"vcluster", "upper(optimizer_group)"}},
          {{"optimizing_backlog", "count(*) FILTER (kind IN ('fold', 'rewrite'))",
            "Folds and rewrites that are queued or running."},
           {"optimizing_queued", "count(*) FILTER (status = 'queued')", "Tasks of any kind that are queued."},
           {"optimizing_running", "count(*) FILTER (status = 'running')", "Tasks of any kind that are running."}}};
}

Group Optimizers() {
  return {
      "(VALUES ('thread'), ('process')) kinds(kind) LEFT JOIN information_schema.optimizers USING (kind) GROUP BY 1",
      {{"kind", "kind"}},
      {{"optimizers", "count(name)", "Optimizers that are alive."}}};
}

Gauge GaugeOf(const Group& group, size_t measure, const Result& result) {
  Gauge gauge{"moulin_" + group.measures[measure].name, group.measures[measure].help};
  for (const auto& row : result.rows) {
    const std::optional<std::string>& value = row.at(group.labels.size() + measure);
    if (!value) continue;
    gauge.samples.push_back({.value = std::stod(*value)});
    for (size_t i = 0; i < group.labels.size(); ++i)
      gauge.samples.back().labels.emplace_back(group.labels[i].first, row[i].value_or(""));
  }
  return gauge;
}

/// The `offsetLag` of DESC PIPE, which asks the brokers. Negative if they have not told it in `time`.
int64_t UnreadMessages(const table::Lake& lake, const sql::SessionRights& rights, const std::string& pipe, Millis time,
                       const std::function<bool()>& abandoned) {
  if (time <= 0) return -1;
  for (const Result& result : RunScript(lake, rights, "DESC PIPE " + pipe, {.time = time}, abandoned).results) {
    for (const auto& row : result.rows) {
      const std::string json = row.at(1).value_or("");
      if (row.at(0) == "pipe_latency") return iceberg::JsonValue::Parse(json).Get("kafka").Get("offsetLag").Long();
    }
  }
  return -1;
}

/// Brokers that are down must not make the scrape fail, as Prometheus waits only ten seconds.
Gauge TopicLag(const table::Lake& lake, const sql::SessionRights& rights, const Result& pipes,
               const std::function<bool()>& abandoned) {
  constexpr int kSideBySide = 16;
  const Millis deadline = lake.Now() + (3 * kSecond);
  Gauge gauge{"moulin_pipe_lag_messages", "Offsets of its topics that the pipe has not read."};
  gauge.samples.resize(pipes.rows.size());
  ParallelFor(kSideBySide, pipes.rows.size(), [&](size_t i) {
    const std::string db = pipes.rows[i].at(0).value_or("");
    const std::string name = pipes.rows[i].at(1).value_or("");
    const int64_t unread =
        UnreadMessages(lake, rights, QuoteName(db) + "." + QuoteName(name), deadline - lake.Now(), abandoned);
    gauge.samples[i] = {{{"db", db}, {"pipe", name}}, static_cast<double>(unread)};
  });
  std::erase_if(gauge.samples, [](const Sample& sample) { return sample.value < 0; });
  return gauge;
}

}  // namespace

std::string Metrics(const table::Lake& lake, const sql::SessionRights& rights, const std::function<bool()>& abandoned) {
  const std::vector<Group> groups = {Problems(),       ProblemsByObject(), Tables(),        Pipes(),    Mirrors(),
                                     MirroredTables(), Streams(),          DynamicTables(), Clusters(), Optimizers()};
  std::string script;
  for (const Group& group : groups) script += group.Query();
  script += "SELECT db_name, pipe_name FROM information_schema.pipes WHERE input_kind = 'topic'";
  const ScriptOutcome outcome = RunScript(lake, rights, script, {}, abandoned);
  if (outcome.failure) std::rethrow_exception(outcome.failure);

  std::vector<Gauge> gauges;
  for (size_t i = 0; i < groups.size(); ++i) {
    for (size_t measure = 0; measure < groups[i].measures.size(); ++measure)
      gauges.push_back(GaugeOf(groups[i], measure, outcome.results.at(i)));
  }
  gauges.push_back(TopicLag(lake, rights, outcome.results.back(), abandoned));
  std::string text;
  reinterpret_cast<decltype(&MoulinExposeGauges)>(ModuleSymbol("prometheus", "MoulinExposeGauges"))(gauges, text);
  return text;
}

}  // namespace moulin::server::dashboard
