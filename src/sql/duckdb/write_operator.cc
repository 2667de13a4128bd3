#include "sql/duckdb/write_operator.h"

#include <atomic>
#include <duckdb/execution/expression_executor.hpp>

#include "catalog/sql_name.h"
#include "columnar/vectors.h"
#include "sql/duckdb/returning.h"
#include "sql/duckdb/row_writer.h"
#include "sql/state/statement_state.h"
#include "table/read/retraction.h"

namespace moulin::sql {
namespace {

using duckdb::DataChunk;
using duckdb::ExecutionContext;
using duckdb::idx_t;
using duckdb::MergeActionCondition;
using duckdb::MergeActionType;
using duckdb::unique_ptr;
using Rows = std::vector<uint32_t>;

struct SharedWrite final : duckdb::GlobalSinkState {
  std::mutex mutex;
  /// By the input's batch index, or in any order if it has none.
  std::multimap<idx_t, RowWriter::Written> pieces;
  /// What RETURNING gives, in the same way, and then all of it.
  std::multimap<idx_t, columnar::RowBuffer> returned_pieces;
  columnar::RowBuffer returned;
  size_t batches_returned = 0;
  TouchedRows touched;
  std::atomic<int64_t> count = 0;
};

/// `rows` of some of the columns of `input`.
std::unique_ptr<DataChunk> Picked(DataChunk& input, std::span<const idx_t> columns, const Rows& rows) {
  auto picked = std::make_unique<DataChunk>();
  for (const idx_t column : columns) picked->data.emplace_back(input.data[column]);
  picked->SetCardinality(input);
  if (rows.size() == input.size()) return picked;
  duckdb::SelectionVector selection(rows.size());
  std::ranges::copy(rows, selection.data());
  picked->Slice(selection, rows.size());
  return picked;
}

class ThreadWrite final : public duckdb::LocalSinkState {
 public:
  ThreadWrite(duckdb::ClientContext& context, const Target& target, const WritePlan& plan)
      : target_(target),
        plan_(plan),
        rows_(StatementState::Of(context).Lake().Engine(), *target.table),
        changes_(StatementState::Of(context).Lake().Engine(), target.shape.columns),
        returned_(StatementState::Of(context).Lake().Engine(), ReturnedColumns(target)) {
    for (const WriteAction& action : plan.actions) {
      Evaluators& own = evaluators_.emplace_back();
      if (action.condition) own.condition = std::make_unique<duckdb::ExpressionExecutor>(context, *action.condition);
      if (action.values.empty()) continue;
      own.values = std::make_unique<duckdb::ExpressionExecutor>(context, action.values);
      duckdb::vector<duckdb::LogicalType> types;
      for (const auto& value : action.values) types.push_back(value->return_type);
      own.result = std::make_unique<DataChunk>();
      own.result->Initialize(context, types);
    }
  }

  void Write(DataChunk& input, SharedWrite& shared) {
    std::vector<idx_t> all_columns(input.ColumnCount());
    std::iota(all_columns.begin(), all_columns.end(), 0);
    std::vector<bool> done(input.size());
    for (size_t i = 0; i < plan_.actions.size(); ++i) {
      const WriteAction& action = plan_.actions[i];
      Rows rows = RowsFor(action, input, done);
      if (action.condition && !rows.empty())
        KeepPassing(*evaluators_[i].condition, *Picked(input, all_columns, rows), rows);
      for (const uint32_t row : rows) done[row] = true;
      const bool touches = action.type == MergeActionType::MERGE_UPDATE || action.type == MergeActionType::MERGE_DELETE;
      if (touches) Claim(action, input, rows, shared.touched);
      if (rows.empty() || action.type == MergeActionType::MERGE_DO_NOTHING) continue;
      if (evaluators_[i].values) {
        evaluators_[i].result->Reset();
        evaluators_[i].values->Execute(*Picked(input, all_columns, rows), *evaluators_[i].result);
      }
      const auto old_rows = touches ? Picked(input, std::span(plan_.row_id_columns).subspan(1), rows) : nullptr;
      Apply(action, old_rows, evaluators_[i].result.get());
      if (!plan_.returned_types.empty())
        Return(action.type, evaluators_[i].result ? *evaluators_[i].result : *old_rows);
      shared.count += std::ssize(rows);
    }
  }

  /// Hands over the rows so far, which come from one batch of the input.
  void Flush(SharedWrite& shared) {
    RowWriter::Written written = rows_.Finish();
    if (target_.writes == Target::Writes::kChanges) written.second = changes_.Finish();
    const std::scoped_lock lock(shared.mutex);
    shared.pieces.emplace(batch_, std::move(written));
    shared.returned_pieces.emplace(batch_, returned_.Finish());
  }

  void NoteBatch() { batch_ = partition_info.batch_index.IsValid() ? partition_info.batch_index.GetIndex() : 0; }

 private:
  struct Evaluators {
    std::unique_ptr<duckdb::ExpressionExecutor> condition;
    std::unique_ptr<duckdb::ExpressionExecutor> values;
    std::unique_ptr<DataChunk> result;
  };

  Rows RowsFor(const WriteAction& action, DataChunk& input, const std::vector<bool>& done) const {
    const auto is_null = [&](idx_t column, uint32_t row) {
      return duckdb::FlatVector::IsNull(input.data[column], row);
    };
    if (action.when) input.data[plan_.row_id_columns.front()].Flatten(input.size());
    if (plan_.source_marker) input.data[*plan_.source_marker].Flatten(input.size());
    const auto kind_of = [&](uint32_t row) {
      if (plan_.source_marker && is_null(*plan_.source_marker, row))
        return MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE;
      return is_null(plan_.row_id_columns.front(), row) ? MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET
                                                        : MergeActionCondition::WHEN_MATCHED;
    };
    Rows rows;
    rows.reserve(input.size());
    for (uint32_t row = 0; row < input.size(); ++row) {
      if (!done[row] && (!action.when || kind_of(row) == action.when)) rows.push_back(row);
    }
    return rows;
  }

  static void KeepPassing(duckdb::ExpressionExecutor& condition, DataChunk& picked, Rows& rows) {
    duckdb::SelectionVector passing(columnar::kBatchRows);
    Rows kept(condition.SelectExpression(picked, passing));
    for (size_t i = 0; i < kept.size(); ++i) kept[i] = rows[passing.get_index(i)];
    std::ranges::sort(kept);
    rows = std::move(kept);
  }

  // A join may bring a row twice. UPDATE and DELETE then take either, as in PostgreSQL, and MERGE must not choose.
  void Claim(const WriteAction& action, DataChunk& input, Rows& rows, TouchedRows& touched) const {
    if (touched.Claim(input.data[plan_.row_id_columns.front()], input.size(), rows) || !action.when) return;
    const auto updates = [](const WriteAction& other) { return other.type == MergeActionType::MERGE_UPDATE; };
    if (std::ranges::none_of(plan_.actions, updates)) return;
    throw InputError(
        "MERGE matched one row of {} with more than one row of its source; keep one for each key, such as "
        "with QUALIFY row_number() OVER (PARTITION BY key ORDER BY ... DESC) = 1",
        target_.table->Name());
  }

  void Apply(const WriteAction& action, const std::unique_ptr<DataChunk>& old_rows, DataChunk* values) {
    switch (action.type) {
      case MergeActionType::MERGE_INSERT:
        return target_.writes == Target::Writes::kChanges ? changes_.Append(*values) : rows_.Insert(*values);
      case MergeActionType::MERGE_UPDATE:
        return rows_.Update(*old_rows, *values);
      case MergeActionType::MERGE_DELETE:
        return rows_.Delete(*old_rows);
      default:
        throw InputError("MERGE met its ERROR clause{}",
                         values != nullptr ? ": " + values->GetValue(0, 0).ToString() : "");
    }
  }

  void Return(MergeActionType action, DataChunk& rows) {
    const auto batch = columnar::NewBatch(ReturnedColumns(target_));
    for (size_t i = 0; i + 1 < batch->ColumnCount(); ++i) batch->data[i].Reinterpret(rows.data[i]);
    batch->data.back().Reference(duckdb::Value(action == MergeActionType::MERGE_INSERT   ? "INSERT"
                                               : action == MergeActionType::MERGE_UPDATE ? "UPDATE"
                                                                                         : "DELETE"));
    batch->SetCardinality(rows);
    returned_.Append(*batch);
  }

  const Target& target_;
  const WritePlan& plan_;
  RowWriter rows_;
  columnar::RowBufferWriter changes_;
  columnar::RowBufferWriter returned_;
  std::vector<Evaluators> evaluators_;
  idx_t batch_ = 0;
};

class WriteOperator final : public duckdb::PhysicalOperator {
 public:
  WriteOperator(duckdb::PhysicalPlan& physical_plan, Target target, WritePlan plan, bool parallel, bool by_batch)
      : PhysicalOperator(physical_plan, duckdb::PhysicalOperatorType::EXTENSION,
                         plan.returned_types.empty() ? duckdb::vector<duckdb::LogicalType>{duckdb::LogicalType::BIGINT}
                                                     : plan.returned_types,
                         1),
        target_(std::move(target)),
        plan_(std::move(plan)),
        parallel_(parallel),
        by_batch_(by_batch) {}

  std::string GetName() const override { return "LAKE_" + plan_.operation; }
  bool IsSource() const override { return true; }
  bool IsSink() const override { return true; }
  bool ParallelSink() const override { return parallel_; }
  bool SinkOrderDependent() const override { return by_batch_ || !parallel_; }
  duckdb::OperatorPartitionInfo RequiredPartitionInfo() const override {
    return duckdb::OperatorPartitionInfo(by_batch_);
  }

  unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(duckdb::ClientContext& /*context*/) const override {
    return duckdb::make_uniq<SharedWrite>();
  }
  unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(ExecutionContext& context) const override {
    return duckdb::make_uniq<ThreadWrite>(context.client, target_, plan_);
  }

  duckdb::SinkResultType Sink(ExecutionContext& context, DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override {
    auto& own = input.local_state.Cast<ThreadWrite>();
    own.NoteBatch();
    StatementState::Of(context.client).Guarded([&] { own.Write(chunk, input.global_state.Cast<SharedWrite>()); });
    return duckdb::SinkResultType::NEED_MORE_INPUT;
  }

  duckdb::SinkNextBatchType NextBatch(ExecutionContext& context,
                                      duckdb::OperatorSinkNextBatchInput& input) const override {
    Flush(context, input.local_state, input.global_state);
    return duckdb::SinkNextBatchType::READY;
  }

  duckdb::SinkCombineResultType Combine(ExecutionContext& context,
                                        duckdb::OperatorSinkCombineInput& input) const override {
    Flush(context, input.local_state, input.global_state);
    return duckdb::SinkCombineResultType::FINISHED;
  }

  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/,
                                    duckdb::ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override {
    StatementState& state = StatementState::Of(context);
    state.Guarded([&] { Stage(state, input.global_state.Cast<SharedWrite>()); });
    return duckdb::SinkFinalizeType::READY;
  }

 protected:
  duckdb::SourceResultType GetDataInternal(ExecutionContext& /*context*/, DataChunk& chunk,
                                           duckdb::OperatorSourceInput& /*input*/) const override {
    auto& shared = sink_state->Cast<SharedWrite>();
    if (!plan_.returned_types.empty()) {
      if (shared.batches_returned == shared.returned.Batches().size()) return duckdb::SourceResultType::FINISHED;
      const auto batch = shared.returned.Batches()[shared.batches_returned++]->Load();
      for (size_t i = 0; i < chunk.ColumnCount(); ++i) chunk.data[i].Reinterpret(batch->data[i]);
      chunk.SetCardinality(*batch);
      return duckdb::SourceResultType::HAVE_MORE_OUTPUT;
    }
    chunk.SetValue(0, 0, duckdb::Value::BIGINT(shared.count));
    chunk.SetCardinality(1);
    return duckdb::SourceResultType::FINISHED;
  }

 private:
  static void Flush(ExecutionContext& context, duckdb::LocalSinkState& own, duckdb::GlobalSinkState& shared) {
    StatementState::Of(context.client).Guarded([&] { own.Cast<ThreadWrite>().Flush(shared.Cast<SharedWrite>()); });
  }

  void Stage(StatementState& state, SharedWrite& shared) const {
    const table::Table& table = *target_.table;
    const auto pieces = std::exchange(shared.pieces, {});
    columnar::RowBuffer rows(pieces.empty() ? columnar::Fields() : pieces.begin()->second.second.Columns());
    for (const auto& [batch, written] : pieces) rows.Add(written.first);
    for (const auto& [batch, written] : pieces) rows.Add(written.second);
    if (target_.writes == Target::Writes::kChanges && !rows.Empty()) {
      rows = OrderedChanges(state.Lake().Engine(), table, std::move(rows));
      std::set<FieldId> left_out;
      std::set<FieldId> defaulted;
      for (const idx_t column : plan_.left_out) {
        const FieldId id = *left_out.insert(target_.shape.columns[column].id).first;
        if (table.definition.defaults.contains(id)) defaulted.insert(id);
      }
      const auto is_given_value = [&](const iceberg::Field& column) {
        return !left_out.contains(column.id) && !table.definition.IsKey(column.id) &&
               std::ranges::count(table.rules.sequence, column.id) == 0;
      };
      // A stream's old rows are whole, even those that are NULL in all that the statement takes of them.
      rows = !state.stream_reads.empty() && std::ranges::any_of(table.definition.columns, is_given_value)
                 ? WithWholeDeletes(state.Lake().Engine(), table, rows)
                 : WithBareDeletes(state.Lake().Engine(), table, rows, defaulted);
    }
    shared.returned = columnar::RowBuffer(ReturnedColumns(target_));
    for (const auto& [batch, piece] : std::exchange(shared.returned_pieces, {})) shared.returned.Add(piece);
    const bool returns_merged = !shared.returned.Empty() && MergesInserts(table);
    // So that the commit conflicts with any that would change what is returned.
    if (returns_merged) state.Transaction().Read(table.record.id);
    const std::string operation = state.overwrite ? "INSERT OVERWRITE" : plan_.operation;
    if (state.overwrite) state.Transaction().Truncate(table.record.id, operation);
    state.Transaction().Stage(table.record.id, rows, operation,
                              table.definition.HasKey() ? std::vector<int64_t>() : shared.touched.All());
    state.wrote_table = true;
    if (returns_merged) shared.returned = AsMerged(state.Transaction(), table, shared.returned);
  }

  Target target_;
  WritePlan plan_;
  bool parallel_;
  bool by_batch_;
};

void NeedToWrite(StatementState& state, const Target& target, const WritePlan& plan) {
  // It may have been prepared while the session could write.
  state.rights.CheckWrite(plan.operation);
  Privileges needed;
  for (const WriteAction& action : plan.actions) {
    if (action.type == MergeActionType::MERGE_INSERT) needed.insert(Privilege::kInsert);
    if (action.type == MergeActionType::MERGE_UPDATE) needed.insert(Privilege::kUpdate);
    if (action.type == MergeActionType::MERGE_DELETE) needed.insert(Privilege::kDelete);
  }
  if (state.overwrite) needed.insert(Privilege::kDelete);
  if (target.writes == Target::Writes::kChanges) needed.insert({Privilege::kUpdate, Privilege::kDelete});
  if (!plan.returned_types.empty()) needed.insert(Privilege::kSelect);
  for (const Privilege privilege : needed) state.GrantsToBind().Need(privilege, target.table->record);
}

}  // namespace

duckdb::PhysicalOperator& PlanWrite(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                    const TableEntry& table, WritePlan plan, duckdb::PhysicalOperator& input) {
  const Target& target = table.GetTarget();
  if (target.writes == Target::Writes::kNothing ||
      (target.writes == Target::Writes::kChanges && plan.operation != "INSERT")) {
    throw InputError("{} cannot change {}; only a table can be written, and its change store by INSERT", plan.operation,
                     target.shape.name);
  }
  StatementState& state = StatementState::Of(context);
  state.Guarded([&] { NeedToWrite(state, target, plan); });
  if (target.writes == Target::Writes::kChanges && !plan.returned_types.empty())
    throw InputError("a change is no row of the table, so an INSERT into {} has no RETURNING", target.shape.name);
  const auto deletes = [](const WriteAction& action) { return action.type == MergeActionType::MERGE_DELETE; };
  if (target.table->rules.ignore_delete && std::ranges::any_of(plan.actions, deletes)) {
    throw InputError(
        "table {0} has ignore-delete set; to delete from it, first run ALTER TABLE {0} SET "
        "('ignore-delete' = 'false')",
        AsSql(target.table->record.name));
  }
  // The user's setting may not turn this off, as the order decides which row wins.
  const bool ordered =
      duckdb::PhysicalPlanGenerator::OrderPreservationRecursive(input) != duckdb::OrderPreservationType::NO_ORDER;
  const bool by_batch = ordered && duckdb::PhysicalPlanGenerator::UseBatchIndex(context, input);
  auto& write = planner.Make<WriteOperator>(target, std::move(plan), by_batch || !ordered, by_batch);
  write.children.push_back(input);
  return write;
}

}  // namespace moulin::sql
