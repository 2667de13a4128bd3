#include "sql/system_tables/system_tables.h"
#include "load/copy.h"

#include <ranges>

#include "common/error.h"
#include "compute/jobs.h"
#include "sql/system_tables/dynamic_tables.h"
#include "sql/system_tables/flow_tables.h"
#include "sql/system_tables/optimizing_tables.h"
#include "sql/system_tables/problems_table.h"
#include "sql/system_tables/sight.h"
#include "sql/system_tables/view_sources.h"
#include "stream/status.h"
#include "table/lake/reporter.h"
#include "volume/volume.h"

namespace moulin::sql {
namespace {

struct StreamFacts {
  stream::Stream stream;
  catalog::Name table;
  bool stale = false;
  std::string reason;
};

StreamFacts FactsOf(table::Transaction& transaction, catalog::ObjectRecord record) {
  const stream::Stream stream = stream::Stream::From(std::move(record));
  const table::TablePtr table = transaction.FindTable(stream.state.table);
  const std::string reason = StaleReason(stream, table.get());
  return {stream, table ? table->record.name : stream.state.table_name, !reason.empty(),
          reason.empty() ? "N/A" : reason};
}

Listing Streams(table::Transaction& transaction) {
  Listing listing(
      "DB_NAME text, STREAM_NAME text, STREAM_ID long, CONSUME_TYPE text, STREAM_COMMENT text, BASE_TABLE_NAME text, "
      "BASE_TABLE_DB text, ENABLED bool, IS_STALE bool, STALE_REASON text, STALE_AFTER time");
  for (const catalog::ObjectRecord& record : transaction.GetObjects().List(catalog::ObjectKind::kStream)) {
    try {
      const auto [stream, table, stale, reason] = FactsOf(transaction, record);
      listing.Add({record.name.db, record.name.name, record.id, stream.state.type, stream.state.comment, table.name,
                   table.db, !stale, stale, reason, StaleAfter(transaction, stream)});
    } catch (const CorruptError& error) {
      const stream::StreamState state = stream::Stream::From(record).state;
      listing.Add({record.name.db, record.name.name, record.id, state.type, state.comment, state.table_name.name,
                   state.table_name.db, false, std::nullopt, error.what(), std::nullopt});
    }
  }
  return listing;
}

/// Its units are values of the table.
Listing Consumption(StatementState& state) {
  table::Transaction& transaction = state.Transaction();
  Listing listing(
      "DB_NAME text, STREAM_NAME text, STREAM_ID long, UNIT text, CONSUMPTION_STATUS long, LAG long, "
      "LAST_CONSUMPTION_TIME time, STALE_REASON text");
  for (const catalog::ObjectRecord& record : transaction.GetObjects().List(catalog::ObjectKind::kStream)) {
    if (!state.GrantsToBind().MayRead(record)) continue;
    state.UnlessDamaged(record.name, [&] {
      const StreamFacts facts = FactsOf(transaction, record);
      for (const stream::UnitStatus& status : StatusByUnit(transaction, facts.stream)) {
        listing.Add({record.name.db, record.name.name, record.id, status.unit, status.offset.txn, status.lag,
                     status.offset.consumed_at, facts.reason});
      }
    });
  }
  return listing;
}

Listing QueryHistory(StatementState& state) {
  const SessionRights& rights = state.RightsToBind();
  const bool is_admin = state.GrantsToBind().IsAdmin();
  Listing listing(
      "query_id long, user_name text, client text, query_text text, status text, start_time time, seconds real, "
      "rows long, bytes_read long, error_message text");
  for (const table::QueryRecord& query :
       state.Lake().Reports().Queries(is_admin ? std::nullopt : std::optional(rights.role))) {
    if (rights.read_only && query.user != rights.user) continue;
    listing.Add({query.id, query.user, query.client, query.text, query.error.empty() ? "SUCCEEDED" : "FAILED",
                 query.started_at, static_cast<double>(query.micros) / 1e6, query.rows, query.bytes_read,
                 TextOrNull(query.error)});
  }
  return listing;
}

/// Each shows only what its reader may see.
using SystemTable = std::function<Listing(StatementState&)>;

SystemTable About(RowSubject subject, Listing (*all)(table::Transaction&)) {
  return [subject = std::move(subject), all](StatementState& state) {
    return Censored(state, all(state.Transaction()), subject);
  };
}

const std::map<std::string, SystemTable>& SystemTables() {
  using enum Securable::Kind;
  static const std::map<std::string, SystemTable> kTables = {
      {"dynamic_table_refreshes", About({kTable, "table_name", {"error"}}, DynamicTableRefreshes)},
      {"dynamic_table_sources", About({kTable, "table_name"}, DynamicTableSources)},
      {"dynamic_tables", [](StatementState& state) { return DynamicTables(state); }},
      {"job_history", [](StatementState& state) { return JobHistory(state, ""); }},
      {"mirror_tables", About({kPipe, "pipe_name", {"detail"}}, MirrorTables)},
      {"mirrors", About({kPipe, "pipe_name"}, Mirrors)},
      {"optimizers", About({kLake}, Optimizers)},
      {"optimizing_history", About({kTable, "table_name", {"error_message"}}, OptimizingHistory)},
      {"optimizing_queue", About({kTable, "table_name"}, OptimizingQueue)},
      {"pipes", About({kPipe, "pipe_name", {"last_error"}}, PipeStatus)},
      {"problems", Problems},
      {"query_history", QueryHistory},
      {"stream_status", About({kStream, "stream_name"}, StreamStatus)},
      {"table_metrics", About({kTable, "table_name"}, TableMetrics)},
      {"table_optimizing", About({kTable, "table_name", {"last_error"}}, TableOptimizing)},
      {"table_stream_consumption", Consumption},
      {"table_streams", About({kStream, "stream_name"}, Streams)},
      {"view_sources", ViewSources},
  };
  return kTables;
}

}  // namespace

std::vector<std::string> SystemTableNames() {
  const auto names = SystemTables() | std::views::keys;
  return {names.begin(), names.end()};
}

Listing SystemTableNamed(StatementState& state, const std::string& name) { return SystemTables().at(name)(state); }

Listing JobHistory(StatementState& state, const std::string& cluster) {
  table::Transaction& transaction = state.Transaction();
  const Grants& grants = state.GrantsToBind();
  Listing listing(
      "job_id text, job_type text, status text, job_text text, start_time time, end_time time, execution_time real, "
      "input_bytes long, rows_produced long, error_message text, virtual_cluster text, query_tag text");
  for (const catalog::JobRecord& job :
       transaction.Snapshot().Jobs(transaction.GetLake().Now() - compute::kHistoryAge)) {
    if ((!cluster.empty() && job.cluster != cluster) || !(grants.IsAdmin() || grants.ActsAs(job.role))) continue;
    listing.Add({job.id, job.type, job.status, job.text, job.started_at, job.ended_at,
                 static_cast<double>(job.ended_at - job.started_at) / kSecond, job.input_bytes, job.rows,
                 TextOrNull(job.error), job.cluster, TextOrNull(job.tag)});
  }
  return listing;
}

Listing VolumeDirectory(table::Transaction& transaction, const catalog::Name& name) {
  const volume::Volume volume = volume::GetVolume(transaction, name);
  Listing listing("relative_path text, url text, size long, last_modified_time time");
  for (const storage::ObjectInfo& file : ListFiles(transaction.GetLake(), volume)) {
    listing.Add({volume.NameOf(file.url), file.url, file.size, file.modified});
  }
  return listing;
}

Listing LoadHistory(table::Transaction& transaction, const table::Table& table) {
  Listing listing(
      "file_path text, last_copy_time time, file_size long, status text, first_error_message text, rows_loaded long, "
      "rows_rejected long, transaction_id long");
  for (const catalog::LoadRecord& load : transaction.Snapshot().Loads(table.record.id)) {
    const std::string status = NameOf(load.status == load::kPassed ? load::kSkipped : load.status);
    listing.Add({load.url, load.loaded_at, load.size, status, TextOrNull(load.error), load.rows_loaded,
                 load.rows_rejected, load.txn});
  }
  return listing;
}

Listing LoadErrors(table::Transaction& transaction, const table::Table& table) {
  Listing listing("file_path text, line long, column_name text, error text, raw text");
  for (const catalog::LoadErrorRecord& error : transaction.Snapshot().LoadErrors(table.record.id)) {
    listing.Add({error.url, error.line, TextOrNull(error.column), error.error, TextOrNull(error.raw)});
  }
  return listing;
}

}  // namespace moulin::sql
