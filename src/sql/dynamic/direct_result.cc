#include "sql/dynamic/direct_result.h"

#include <duckdb/execution/operator/helper/physical_result_collector.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/main/prepared_statement_data.hpp>
#include <mutex>

#include "sql/state/statement_state.h"

namespace moulin::sql {
namespace {

class DirectCollector final : public duckdb::PhysicalResultCollector {
 public:
  DirectCollector(duckdb::ClientContext& context, duckdb::PreparedStatementData& data, const columnar::RowSink& rows)
      : PhysicalResultCollector(*data.physical_plan, data),
        context_(context),
        rows_(rows),
        is_sorted_(duckdb::PhysicalPlanGenerator::OrderPreservationRecursive(plan) ==
                   duckdb::OrderPreservationType::FIXED_ORDER) {}

  bool ParallelSink() const override { return !is_sorted_; }
  bool SinkOrderDependent() const override { return is_sorted_; }

  duckdb::SinkResultType Sink(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& batch,
                              duckdb::OperatorSinkInput& /*input*/) const override {
    const std::scoped_lock lock(mutex_);
    StatementState::Of(context_).Guarded([&] { rows_(batch); });
    return duckdb::SinkResultType::NEED_MORE_INPUT;
  }

  duckdb::unique_ptr<duckdb::QueryResult> GetResult(duckdb::GlobalSinkState& /*state*/) const override {
    return duckdb::make_uniq<duckdb::MaterializedQueryResult>(
        statement_type, properties, names,
        duckdb::make_uniq<duckdb::ColumnDataCollection>(duckdb::Allocator::DefaultAllocator(), types),
        context_.GetClientProperties());
  }

 private:
  duckdb::ClientContext& context_;
  const columnar::RowSink& rows_;
  bool is_sorted_;
  mutable std::mutex mutex_;
};

}  // namespace

duckdb::get_result_collector_t DirectResult(const columnar::RowSink& rows) {
  return [&rows](duckdb::ClientContext& context, duckdb::PreparedStatementData& data) {
    return duckdb::make_uniq_base<duckdb::PhysicalOperator, DirectCollector>(context, data, rows);
  };
}

}  // namespace moulin::sql
