#include "sql/system_tables/system_tables.h"
#include "load/copy.h"

#include <ranges>

#include "compute/jobs.h"
#include "sql/system_tables/dynamic_tables.h"
#include "sql/system_tables/flow_tables.h"
#include "sql/system_tables/optimizing_tables.h"
#include "sql/system_tables/problems_table.h"
#include "stream/status.h"
#include "volume/volume.h"

namespace moulin::sql {
namespace {

struct StreamFacts {
  stream::Stream stream;
  catalog::Name table;
  bool stale = false;
  std::string reason;
};

std::vector<StreamFacts> AllStreams(table::Transaction& transaction) {
  std::vector<StreamFacts> all;
  for (catalog::ObjectRecord& record : transaction.GetObjects().List(catalog::ObjectKind::kStream)) {
    const stream::Stream stream = stream::Stream::From(std::move(record));
    const table::TablePtr table = transaction.FindTable(stream.state.table);
    const std::string reason = StaleReason(stream, table.get());
    all.push_back({stream, table ? table->record.name : stream.state.table_name, !reason.empty(),
                   reason.empty() ? "N/A" : reason});
  }
  return all;
}

Listing Streams(table::Transaction& transaction) {
  Listing listing(
      "DB_NAME text, STREAM_NAME text, STREAM_ID long, CONSUME_TYPE text, STREAM_COMMENT text, BASE_TABLE_NAME text, "
      "BASE_TABLE_DB text, ENABLED bool, IS_STALE bool, STALE_REASON text, STALE_AFTER time");
  for (const auto& [stream, table, stale, reason] : AllStreams(transaction)) {
    const catalog::ObjectRecord& record = stream.record;
    listing.Add({record.name.db, record.name.name, record.id, stream.state.type, stream.state.comment, table.name,
                 table.db, !stale, stale, reason, StaleAfter(transaction, stream)});
  }
  return listing;
}

Listing Consumption(table::Transaction& transaction) {
  Listing listing(
      "DB_NAME text, STREAM_NAME text, STREAM_ID long, UNIT text, CONSUMPTION_STATUS long, LAG long, "
      "LAST_CONSUMPTION_TIME time, STALE_REASON text");
  for (const StreamFacts& facts : AllStreams(transaction)) {
    const catalog::ObjectRecord& record = facts.stream.record;
    for (const stream::UnitStatus& status : StatusByUnit(transaction, facts.stream)) {
      listing.Add({record.name.db, record.name.name, record.id, status.unit, status.offset.txn, status.lag,
                   status.offset.consumed_at, facts.reason});
    }
  }
  return listing;
}

const std::map<std::string, Listing (*)(table::Transaction&)>& SystemTables() {
  static const std::map<std::string, Listing (*)(table::Transaction&)> kTables = {
      {"dynamic_table_refreshes", DynamicTableRefreshes},
      {"dynamic_table_sources", DynamicTableSources},
      {"dynamic_tables", [](table::Transaction& transaction) { return DynamicTables(transaction); }},
      {"job_history", [](table::Transaction& transaction) { return JobHistory(transaction, ""); }},
      {"mirror_tables", MirrorTables},
      {"mirrors", Mirrors},
      {"optimizers", Optimizers},
      {"optimizing_history", OptimizingHistory},
      {"optimizing_queue", OptimizingQueue},
      {"pipes", PipeStatus},
      {"problems", Problems},
      {"stream_status", StreamStatus},
      {"table_metrics", TableMetrics},
      {"table_optimizing", TableOptimizing},
      {"table_stream_consumption", Consumption},
      {"table_streams", Streams},
  };
  return kTables;
}

}  // namespace

std::vector<std::string> SystemTableNames() {
  const auto names = SystemTables() | std::views::keys;
  return {names.begin(), names.end()};
}

Listing SystemTableNamed(table::Transaction& transaction, const std::string& name) {
  return SystemTables().at(name)(transaction);
}

Listing JobHistory(table::Transaction& transaction, const std::string& cluster) {
  Listing listing(
      "job_id text, job_type text, status text, job_text text, start_time time, end_time time, execution_time real, "
      "input_bytes long, rows_produced long, error_message text, virtual_cluster text, query_tag text");
  for (const catalog::JobRecord& job :
       transaction.Snapshot().Jobs(transaction.GetLake().Now() - compute::kHistoryAge)) {
    if (!cluster.empty() && job.cluster != cluster) continue;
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
