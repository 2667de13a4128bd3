#include "sql/duckdb/scan_function.h"

#include <atomic>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>
#include <list>

#include "columnar/rows/pruning.h"
#include "columnar/rows/read_ahead.h"
#include "columnar/vectors.h"
#include "common/threads/cancellation.h"
#include "common/threads/scan_meter.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {
namespace {

using duckdb::ClientContext;
using duckdb::FunctionData;
using duckdb::idx_t;
using duckdb::unique_ptr;
using Details = duckdb::InsertionOrderPreservingMap<std::string>;

struct ScanBind final : FunctionData {
  unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<ScanBind>(*this); }
  bool Equals(const FunctionData& other) const override { return relation == other.Cast<ScanBind>().relation; }
  // A cached plan would keep reading the snapshot that it was bound in.
  bool SupportStatementCache() const override { return false; }

  RelationPtr relation;
  idx_t number = 0;
  duckdb::TableCatalogEntry* entry = nullptr;
};

struct SharedScan final : duckdb::GlobalTableFunctionState {
  explicit SharedScan(std::shared_ptr<std::atomic<int64_t>> total) : total_bytes(std::move(total)) {}
  ~SharedScan() override { *total_bytes += meter.bytes; }

  idx_t MaxThreads() const override { return std::max<size_t>(splits.size(), 1); }

  /// What fills one column of the output.
  struct Output {
    std::optional<size_t> column;
    bool row_id = false;
  };

  columnar::Projection projection;
  /// Where both DuckDB and the relation filter a column.
  std::list<duckdb::ConjunctionAndFilter> joined_filters;
  std::vector<Output> outputs;
  table::ScanPlan plan;
  /// A part, and a split of it.
  std::vector<std::pair<size_t, size_t>> splits;
  std::atomic<size_t> next = 0;
  columnar::ReadAhead ahead;
  ScanMeter meter;
  std::shared_ptr<std::atomic<int64_t>> total_bytes;
  std::stop_token cancel_token;
};

struct ThreadScan final : duckdb::LocalTableFunctionState {
  std::unique_ptr<columnar::RowCursor> cursor;
  size_t split = 0;
};

SharedScan::Output Want(const Relation& relation, duckdb::column_t id, columnar::Projection& projection) {
  if (id == duckdb::COLUMN_IDENTIFIER_EMPTY) return {};
  const iceberg::Field& field = id == kRowIdColumn
                                    ? columnar::PositionField()
                                    : relation.columns.at(id > kRowIdColumn ? id - kRowIdColumn - 1 : id);
  if (relation.untyped.contains(field.id)) return {};
  columnar::AddMissing(projection.columns, {field});
  return {columnar::IndexOf(projection.columns, field.id), id == kRowIdColumn};
}

void AddOwnFilters(const Relation& relation, SharedScan& scan) {
  for (const auto& [column, own] : relation.filters) {
    columnar::AddMissing(scan.projection.columns, {relation.columns.at(columnar::IndexOf(relation.columns, column))});
    const duckdb::TableFilter*& filter = scan.projection.filters[column];
    duckdb::ConjunctionAndFilter& both = scan.joined_filters.emplace_back();
    both.child_filters.push_back(own->Copy());
    if (filter != nullptr) both.child_filters.push_back(filter->Copy());
    filter = &both;
  }
}

unique_ptr<duckdb::GlobalTableFunctionState> StartScan(ClientContext& context, duckdb::TableFunctionInitInput& input) {
  const Relation& relation = *input.bind_data->Cast<ScanBind>().relation;
  // The optimizer, which has usually done so already, can be turned off.
  StatementState::Of(context).NoteScan(relation);
  auto scan = duckdb::make_uniq<SharedScan>(StatementState::Of(context).bytes_read);
  std::vector<SharedScan::Output> wanted;
  for (const duckdb::column_t id : input.column_ids) wanted.push_back(Want(relation, id, scan->projection));
  if (input.filters) {
    for (const auto& [index, filter] : input.filters->filters) {
      if (input.column_ids[index] >= kRowIdColumn)
        throw InputError("columns that start with '$' are Moulin's own; use the table's");
      scan->projection.filters[relation.columns.at(input.column_ids[index]).id] = filter.get();
    }
  }
  AddOwnFilters(relation, *scan);
  if (input.projection_ids.empty()) scan->outputs = wanted;
  for (const idx_t index : input.projection_ids) scan->outputs.push_back(wanted[index]);
  scan->cancel_token = StatementState::Of(context).cancel_token;
  const ScanMeter::Scope metered(&scan->meter);
  scan->plan = StatementState::Of(context).Guarded([&] { return relation.plan(scan->projection); });
  for (size_t part = 0; part < scan->plan.parts.size(); ++part) {
    for (size_t split = 0; split < scan->plan.parts[part].source->Splits(); ++split)
      scan->splits.emplace_back(part, split);
  }
  scan->ahead.Add(scan->plan.parts, scan->projection);
  return scan;
}

duckdb::DataChunk* NextBatch(SharedScan& shared, ThreadScan& own) {
  const CancelScope scope(shared.cancel_token);
  const ScanMeter::Scope metered(&shared.meter);
  while (true) {
    if (duckdb::DataChunk* batch = own.cursor ? own.cursor->Next() : nullptr) return batch;
    own.cursor.reset();
    const size_t split = shared.next++;
    if (split >= shared.splits.size()) return nullptr;
    own.split = split;
    shared.ahead.Before(split);
    const columnar::ScanPart& part = shared.plan.parts[shared.splits[split].first];
    own.cursor = part.source->Open(shared.splits[split].second, shared.projection, part.mask);
  }
}

void Scan(ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  auto& shared = input.global_state->Cast<SharedScan>();
  auto& own = input.local_state->Cast<ThreadScan>();
  duckdb::DataChunk* batch = nullptr;
  try {
    batch = NextBatch(shared, own);
  } catch (const Error&) {
    StatementState::Of(context).Guarded([] { throw; });
  }
  if (batch == nullptr) return;
  for (size_t i = 0; i < shared.outputs.size(); ++i) {
    const SharedScan::Output& source = shared.outputs[i];
    if (!source.column) {
      columnar::SetAllNull(output.data[i]);
    } else if (source.row_id) {
      const int64_t first = shared.plan.RowId(shared.splits[own.split].first, 0);
      auto* ids = columnar::FlatData<int64_t>(output.data[i]);
      columnar::ForEachStored<int64_t>(batch->data[*source.column], batch->size(),
                                       [&](size_t row, int64_t position) { ids[row] = first + position; });
    } else {
      output.data[i].Reinterpret(batch->data[*source.column]);
    }
  }
  output.SetCardinality(*batch);
}

Details DetailsOf(const SharedScan& scan) {
  Details details;
  details["Files read"] = std::to_string(scan.plan.files_read);
  details["Files skipped"] = std::to_string(scan.plan.files_skipped);
  details["Bytes read"] = std::to_string(scan.meter.bytes);
  if (scan.meter.files_indexed == 0) return details;
  details["Files indexed"] = std::to_string(scan.meter.files_indexed);
  details["Files ruled out"] = std::to_string(scan.meter.files_ruled_out);
  details["Rows ruled out"] = std::to_string(scan.meter.rows_ruled_out);
  return details;
}

void AddCallbacks(duckdb::TableFunction& function) {
  function.init_local =
      [](duckdb::ExecutionContext& /*context*/, duckdb::TableFunctionInitInput& /*input*/,
         duckdb::GlobalTableFunctionState* /*shared*/) -> unique_ptr<duckdb::LocalTableFunctionState> {
    return duckdb::make_uniq<ThreadScan>();
  };
  // Splits are numbered in order, which is how DuckDB keeps the order of rows across threads.
  function.get_partition_data = [](ClientContext& /*context*/, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<ThreadScan>().split);
  };
  function.table_scan_progress = [](ClientContext& /*context*/, const FunctionData* /*bind*/,
                                    const duckdb::GlobalTableFunctionState* state) {
    const auto& shared = state->Cast<SharedScan>();
    return std::min(100.0, 100.0 * static_cast<double>(shared.next) / static_cast<double>(shared.splits.size() + 1));
  };
  function.cardinality = [](ClientContext& /*context*/, const FunctionData* bind) {
    return duckdb::make_uniq<duckdb::NodeStatistics>(bind->Cast<ScanBind>().relation->estimated_rows);
  };
  function.statistics = [](ClientContext& context, const FunctionData* bind, duckdb::column_t column) {
    duckdb::TableCatalogEntry* entry = bind->Cast<ScanBind>().entry;
    return entry != nullptr ? entry->GetStatistics(context, column) : nullptr;
  };
  function.get_bind_info = [](duckdb::optional_ptr<FunctionData> bind) {
    duckdb::TableCatalogEntry* entry = bind->Cast<ScanBind>().entry;
    return entry != nullptr ? duckdb::BindInfo(*entry) : duckdb::BindInfo(duckdb::ScanType::EXTERNAL);
  };
  function.get_virtual_columns = [](ClientContext& /*context*/, duckdb::optional_ptr<FunctionData> bind) {
    return VirtualColumns(*bind->Cast<ScanBind>().relation);
  };
  function.supports_pushdown_type = [](const FunctionData& bind, idx_t column) {
    const Relation& relation = *bind.Cast<ScanBind>().relation;
    return column < kRowIdColumn && !relation.untyped.contains(relation.columns.at(column).id);
  };
  function.pushdown_expression = [](ClientContext& /*context*/, const duckdb::LogicalGet& /*get*/,
                                    duckdb::Expression& expression) { return columnar::IsNullTest(expression); };
  function.to_string = [](duckdb::TableFunctionToStringInput& input) {
    Details details;
    details["Table"] = input.bind_data->Cast<ScanBind>().relation->name;
    return details;
  };
  function.dynamic_to_string = [](duckdb::TableFunctionDynamicToStringInput& input) {
    return DetailsOf(input.global_state->Cast<SharedScan>());
  };
}

// The optimizer copies and compares parts of a plan by serializing them, within the one statement.
void AddSerialization(duckdb::TableFunction& function) {
  function.serialize = [](duckdb::Serializer& out, duckdb::optional_ptr<FunctionData> bind,
                          const duckdb::TableFunction& /*function*/) {
    out.WriteProperty(100, "relation", bind->Cast<ScanBind>().number);
  };
  function.deserialize = [](duckdb::Deserializer& in, duckdb::TableFunction& /*function*/) {
    auto& context = in.Get<ClientContext&>();
    return BindScan(context,
                    RelationPtr(StatementState::Of(context).relations.at(in.ReadProperty<idx_t>(100, "relation"))),
                    nullptr);
  };
}

}  // namespace

duckdb::virtual_column_map_t VirtualColumns(const Relation& relation) {
  duckdb::virtual_column_map_t columns;
  columns[duckdb::COLUMN_IDENTIFIER_EMPTY] = {"", duckdb::LogicalType::BOOLEAN};
  columns[kRowIdColumn] = {"$row_id", duckdb::LogicalType::BIGINT};
  for (size_t i = 0; i < relation.columns.size(); ++i) {
    const bool is_hidden = i + relation.hidden >= relation.columns.size();
    columns[kRowIdColumn + 1 + i] = {(is_hidden ? "" : "$old_") + relation.columns[i].name,
                                     relation.TypeOf(relation.columns[i])};
  }
  return columns;
}

duckdb::TableFunction ScanFunction(const std::string& name, const duckdb::vector<duckdb::LogicalType>& arguments) {
  duckdb::TableFunction function(name, arguments, Scan, nullptr, StartScan);
  function.projection_pushdown = function.filter_pushdown = function.filter_prune = true;
  AddCallbacks(function);
  AddSerialization(function);
  return function;
}

const Relation* ScannedBy(const duckdb::LogicalOperator& op) {
  if (op.type != duckdb::LogicalOperatorType::LOGICAL_GET) return nullptr;
  const auto& get = op.Cast<duckdb::LogicalGet>();
  return get.function.function == Scan ? get.bind_data->Cast<ScanBind>().relation.get() : nullptr;
}

void NoteScans(ClientContext& context, const duckdb::LogicalOperator& plan) {
  if (const Relation* relation = ScannedBy(plan)) StatementState::Of(context).NoteScan(*relation);
  for (const auto& child : plan.children) NoteScans(context, *child);
}

unique_ptr<FunctionData> BindScan(ClientContext& context, const RelationPtr& relation,
                                  duckdb::TableCatalogEntry* entry) {
  std::vector<RelationPtr>& relations = StatementState::Of(context).relations;
  auto bind = duckdb::make_uniq<ScanBind>();
  bind->relation = relation;
  bind->entry = entry;
  bind->number = std::ranges::find(relations, relation) - relations.begin();
  if (bind->number == relations.size()) relations.push_back(relation);
  return bind;
}

}  // namespace moulin::sql
