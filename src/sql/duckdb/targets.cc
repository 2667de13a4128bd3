#include "sql/duckdb/targets.h"

#include <chrono>
#include <duckdb/transaction/meta_transaction.hpp>

#include "columnar/rows/pruning.h"
#include "common/text/text.h"
#include "connector/fed_streams.h"
#include "sql/system_tables/metadata_tables.h"
#include "table/lake/reporter.h"
#include "table/model/change_columns.h"

namespace moulin::sql {
namespace {

using table::Store;
using table::TablePtr;

table::ScanPlan ReportedScan(const table::Lake& lake, const table::TableView& view,
                             const columnar::Projection& projection) {
  const auto start = std::chrono::steady_clock::now();
  table::ScanPlan plan = PlanScan(lake, view, projection);
  table::Report report{.files = plan.files_read,
                       .bytes = plan.file_bytes,
                       .pending = view.through.value - view.watermark.value,
                       .merge_micros = (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1),
                       .usage = {.scans = 1}};
  const columnar::FilePruner pruner(projection);
  for (const auto& [column, filter] : projection.filters) {
    report.usage.filters[column] = 1;
    if (pruner.WantsOnlyPoints(column)) report.usage.lookups[column] = 1;
  }
  lake.Reports().Add(table::kScanEvent, view.table->record.id, report);
  return plan;
}

Target ReadOnly(const RelationPtr& relation) {
  return {*relation, [relation] { return relation; }};
}

Relation ChangeShape(const std::string& name, const table::Table& table) {
  return {name, table::WithChangeColumns(table.definition.columns), table.definition.json};
}

table::TableView ViewAt(duckdb::ClientContext& context, const table::Lake& lake, const TablePtr& table,
                        const duckdb::BoundAtClause& at) {
  catalog::Reader& snapshot = StatementState::Of(context).Transaction().Snapshot();
  const duckdb::Value& value = at.GetValue();
  if (value.IsNull()) throw InputError("AT takes a transaction id, a tag or a timestamp, not NULL");
  if (EqualsIgnoreCase(at.Unit(), "TIMESTAMP")) {
    // now() goes by this machine's clock, which may have jumped, or be behind the lake's.
    const Millis time = TimeOf(context, value);
    const bool is_now =
        time == duckdb::MetaTransaction::Get(context).GetCurrentTransactionStartTimestamp().value / 1000;
    return ViewAtTime(lake, table, snapshot, is_now ? INT64_MAX : time);
  }
  const auto txn = ParseInteger(value.ToString());
  return txn ? ViewAtTransaction(lake, table, snapshot, TxnId(*txn)) : ViewAtTag(table, value.ToString());
}

Target ChangeStore(const table::Lake& lake, const std::string& name, const TablePtr& table) {
  Relation relation = ChangeShape(name, *table);
  relation.estimated_rows = table::SummaryNumber(table->Metadata(Store::kChange)->CurrentSnapshot(), "total-records");
  relation.plan = [&lake, table](const columnar::Projection& projection) {
    return PlanLogScan(lake, *table, Store::kChange, TxnId(), table->record.last_txn, projection);
  };
  Target target = ReadOnly(std::make_shared<Relation>(std::move(relation)));
  target.writes = Target::Writes::kChanges;
  target.table = table;
  return target;
}

Store StoreNamed(const table::Table& table, const std::string& part) {
  if (part == "binlog") stream::CheckHasBinlog(table);
  if (part == "change" && !table.definition.HasKey()) {
    throw InputError("table {} has no primary key, and so no change store; its rows are all in {}$base", table.Name(),
                     table.record.name.name);
  }
  return part == "base" ? Store::kBase : part == "change" ? Store::kChange : Store::kBinlog;
}

Target PartOfTable(StatementState& state, const std::string& name, const TablePtr& table,
                   std::vector<std::string> parts) {
  const table::Lake& lake = state.Lake();
  std::vector<std::string> known = MetadataTableNames();
  known.insert(known.end(), {"base", "change", "binlog"});
  const std::string first = KnownName("part of a table", parts.front(), known);
  const bool of_store = first == "base" || first == "change" || first == "binlog";
  const Store store = of_store ? StoreNamed(*table, first) : Store::kBase;
  if (of_store) parts.erase(parts.begin());
  if (!parts.empty()) {
    const std::string kind = KnownName("metadata table", Join(parts, "$"), MetadataTableNames());
    return ReadOnly(RelationOf(lake.Engine(), name, MetadataTable(state.Transaction(), *table, store, kind)));
  }
  if (store == Store::kBase) return ReadOnly(ViewRelation(lake, name, table::BaseView(table)));
  if (store == Store::kChange) return ChangeStore(lake, name, table);
  return {ChangeShape(name, *table), [&state, name, table] {
            const stream::ChangeRange range = stream::TableChanges(
                state.Transaction(), table, table->TrimmedThrough(Store::kBinlog), table->record.last_txn);
            return ChangesRelation(state.Lake(), name, range, stream::ConsumeType::kDefault);
          }};
}

Target StreamTarget(StatementState& state, const std::string& name, const stream::Stream& stream,
                    const std::vector<std::string>& parts) {
  const TablePtr table = state.Transaction().FindTable(stream.state.table);
  connector::CheckNotStale(state.Transaction(), stream);
  if (parts.empty()) return {ChangeShape(name, *table), [&state, stream] { return StreamRelation(state, stream, {}); }};
  KnownName("part of a stream", Join(parts, "$"), {"snapshot"});
  const table::Lake& lake = state.Lake();
  const stream::ChangeRange range = OpenStream(state.Transaction(), stream).range;
  return ReadOnly(std::make_shared<Relation>(
      name, table->definition.columns, table->definition.json, EstimateRows(lake, table::CurrentView(table)),
      [&lake, range](const columnar::Projection& /*projection*/) { return PlanRowsAtOffset(lake, range); }));
}

}  // namespace

std::optional<Target> FindTarget(duckdb::ClientContext& context, const catalog::Name& name,
                                 const duckdb::BoundAtClause* at) {
  StatementState& state = StatementState::Of(context);
  table::Transaction& transaction = state.Transaction();
  const size_t dollar = name.name.find('$');
  const catalog::Name owner = {name.db, name.name.substr(0, dollar)};
  std::vector<std::string> parts;
  if (dollar != std::string::npos) parts = Split(name.name.substr(dollar + 1) + " ", '$');
  const TablePtr table = transaction.FindTable(owner);
  const auto stream = table ? std::nullopt : transaction.GetObjects().Find(catalog::ObjectKind::kStream, owner);
  if ((!table && !stream) || (dollar != std::string::npos && parts.empty())) return std::nullopt;
  const std::string shown = name.ToString();
  if (stream) {
    NeedToRead(state, *stream);
  } else if (at != nullptr || !parts.empty()) {
    NeedToRead(state, table->record);
  } else {
    state.GrantsToBind().NeedToSee(table->record);
  }
  if (at != nullptr && (stream || !parts.empty())) {
    throw InputError("AT reads an earlier version of a table, and {} is not one; for changes, use table_changes",
                     shown);
  }
  if (stream) return StreamTarget(state, shown, stream::Stream::From(*stream), parts);
  if (!parts.empty()) return PartOfTable(state, shown, table, std::move(parts));
  if (at != nullptr) return ReadOnly(ViewRelation(state.Lake(), shown, ViewAt(context, state.Lake(), table, *at)));
  return Target{{shown, table->definition.columns, table->definition.json},
                [&state, shown, table] {
                  if (!state.writes_blindly) NeedToRead(state, table->record);
                  const auto relation = ViewRelation(
                      state.Lake(), shown,
                      state.pin ? table::CurrentView(state.pin(table)) : state.Transaction().Read(table->record.id));
                  relation->table = table;
                  return relation;
                },
                Target::Writes::kRows,
                table};
}

void NeedToRead(StatementState& state, const catalog::TableRecord& table) {
  state.has_read_table = true;
  state.GrantsToBind().Need(Privilege::kSelect, table);
}

void NeedToRead(StatementState& state, const catalog::ObjectRecord& stream) {
  state.has_read_table = true;
  state.GrantsToBind().NeedToRead(stream);
}

std::shared_ptr<Relation> ViewRelation(const table::Lake& lake, const std::string& name, const table::TableView& view) {
  return std::make_shared<Relation>(
      name, view.columns, view.table->definition.json, EstimateRows(lake, view),
      [&lake, view](const columnar::Projection& projection) { return ReportedScan(lake, view, projection); });
}

RelationPtr StreamRelation(StatementState& state, const stream::Stream& stream, stream::ReadLimits limits) {
  connector::CheckNotStale(state.Transaction(), stream);
  limits.only_folded = state.only_folded;
  const auto read = std::make_shared<const stream::StreamRead>(OpenStream(state.Transaction(), stream, limits));
  const auto relation =
      std::make_shared<Relation>(*ChangesRelation(state.Lake(), stream.Name(), read->range, read->type));
  relation->read = read;
  return relation;
}

RelationPtr ChangesRelation(const table::Lake& lake, const std::string& name, const stream::ChangeRange& range,
                            stream::ConsumeType type) {
  const auto relation = std::make_shared<Relation>(ChangeShape(name, *range.table));
  const TxnId after = range.from.ReadThrough().value_or(range.through);
  for (const table::FilePtr& file : LogFiles(lake, *range.folded, Store::kBinlog, after, range.through)) {
    relation->estimated_rows += file->record_count;
  }
  relation->estimated_rows += range.unlogged.Rows();
  if (range.from.AnyUnseeded()) relation->estimated_rows += EstimateRows(lake, table::CurrentView(range.table));
  relation->plan = [&lake, range, type](const columnar::Projection& projection) {
    return PlanChanges(lake, range, type, projection);
  };
  return relation;
}

Millis TimeOf(duckdb::ClientContext& context, const duckdb::Value& value) {
  const duckdb::Value time = value.CastAs(context, duckdb::LogicalType::TIMESTAMP_TZ);
  if (time.IsNull()) throw InputError("a timestamp is needed here, not NULL");
  return time.GetValueUnsafe<int64_t>() / 1000;
}

}  // namespace moulin::sql
