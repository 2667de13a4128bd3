#include "sql/system_tables/dynamic_tables.h"

#include <ranges>

#include "common/error.h"
#include "common/text/text.h"
#include "dynamic/model/history.h"
#include "dynamic/model/standing.h"
#include "sql/system_tables/sight.h"

namespace moulin::sql {
namespace {

double InSeconds(Millis time) { return static_cast<double>(time) / kSecond; }

int64_t HiddenBytes(table::Transaction& transaction, const dynamic::RefreshProgress& progress) {
  int64_t bytes = 0;
  for (const ObjectId id : progress.hidden_tables) {
    try {
      bytes += table::SummaryNumber(transaction.GetLake().Load(transaction.Snapshot(), id)->Base().CurrentSnapshot(),
                                    "total-files-size");
    } catch (const CorruptError&) {
      // The next refresh makes it anew.
    }
  }
  return bytes;
}

}  // namespace

Listing DynamicTables(StatementState& state, const std::function<bool(const catalog::Name&)>& wanted) {
  table::Transaction& transaction = state.Transaction();
  Listing listing(
      "db_name text, table_name text, state text, lag_seconds real, data_time time, refresh_seconds real, refresh_mode "
      "text, reason text, "
      "schedule text, target_lag_seconds real, virtual_cluster text, source_versions map, state_bytes long, error "
      "text, query text, settings map");
  const dynamic::Standings standings = dynamic::StandingsOf(transaction.GetLake(), transaction.Snapshot());
  for (const catalog::ObjectRecord& record : transaction.Snapshot().Objects(catalog::ObjectKind::kDynamicTable)) {
    if (wanted && !wanted(record.name)) continue;
    const dynamic::Standing& standing = standings.at(record.id);
    const dynamic::Declaration& declared = standing.table.declared;
    const dynamic::RefreshProgress& progress = standing.table.progress;
    const std::string schedule = standing.table.ScheduleClause();
    Properties settings = declared.settings;
    settings.insert({{"TimeZone", declared.time_zone}, {"search_path", Join(declared.search_path, ",")}});
    const bool has_lag = declared.schedule == dynamic::Schedule::kTargetLag;
    listing.Add(
        {record.name.db, record.name.name, standing.State(), InSeconds(standing.LagAt(transaction.GetLake().Now())),
         progress.data_time, InSeconds(progress.duration), progress.whole_reason.empty() ? "INCREMENTAL" : "FULL",
         TextOrNull(progress.whole_reason), schedule.empty() ? "ON CHANGE" : schedule,
         has_lag ? std::optional(InSeconds(declared.period)) : std::nullopt, declared.cluster, VersionsOf(progress),
         HiddenBytes(transaction, progress), TextOrNull(progress.error), declared.query, settings});
  }
  return Censored(state, std::move(listing), {Securable::Kind::kTable, "table_name", {"error"}});
}

Listing DynamicTableSources(table::Transaction& transaction) {
  Listing listing(
      "db_name text, table_name text, source_db_name text, source_name text, transaction_id long, "
      "latest_transaction_id long");
  for (const dynamic::DynamicTable& table : dynamic::AllDynamicTables(transaction.Snapshot())) {
    for (const dynamic::SourceMark& source : table.progress.sources) {
      const auto now = transaction.Snapshot().FindTable(source.id);
      listing.Add({table.record.name.db, table.record.name.name, source.name.db, source.name.name, source.version.txn,
                   now && !now->dropped_at ? std::optional(now->last_txn) : std::nullopt});
    }
  }
  return listing;
}

Listing DynamicTableRefreshes(table::Transaction& transaction) {
  Listing listing(
      "db_name text, table_name text, start_time time, status text, mode text, reason text, rows long, rows_added "
      "long, "
      "rows_removed long, seconds real, transaction_id long, source_versions map, error text");
  for (const dynamic::DynamicTable& table : dynamic::AllDynamicTables(transaction.Snapshot())) {
    for (const dynamic::RefreshRecord& refresh : RefreshesOf(transaction.Snapshot(), table) | std::views::reverse) {
      const bool failed = !refresh.error.empty();
      listing.Add({table.record.name.db, table.record.name.name, refresh.started_at, failed ? "FAILED" : "SUCCEEDED",
                   TextOrNull(failed                   ? ""
                              : refresh.is_incremental ? "INCREMENTAL"
                                                       : "FULL"),
                   TextOrNull(refresh.reason), refresh.rows_added + refresh.rows_removed, refresh.rows_added,
                   refresh.rows_removed, InSeconds(refresh.duration),
                   failed ? std::nullopt : std::optional(refresh.txn), refresh.sources, TextOrNull(refresh.error)});
    }
  }
  return listing;
}

}  // namespace moulin::sql
