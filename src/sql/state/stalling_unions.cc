#include "sql/state/stalling_unions.h"

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/main/prepared_statement_data.hpp>

namespace moulin::sql {
namespace {

bool HasSink(const duckdb::PhysicalOperator& op) {
  return op.IsSink() || std::ranges::any_of(op.GetChildren(), HasSink);
}

bool MayStall(duckdb::ClientContext& context, const duckdb::PhysicalOperator& op) {
  const auto children = op.GetChildren();
  // An aggregate or a sort takes all rows from below before it gives any.
  if (op.IsSink() && children.size() == 1) return false;
  bool waits = false;
  for (const duckdb::PhysicalOperator& child : children) {
    if (MayStall(context, child)) return true;
    if (op.type != duckdb::PhysicalOperatorType::UNION || !HasSink(child)) continue;
    if (waits) return true;
    waits = child.CanSaturateThreads(context);
  }
  return false;
}

}  // namespace

StallingUnions& StallingUnions::Of(duckdb::ClientContext& context) {
  return *context.registered_state->GetOrCreate<StallingUnions>("stalling unions");
}

duckdb::RebindQueryInfo StallingUnions::OnFinalizePrepare(duckdb::ClientContext& context,
                                                          duckdb::PreparedStatementData& prepared,
                                                          duckdb::PreparedStatementMode /*mode*/) {
  if (prepared.physical_plan && MayStall(context, prepared.physical_plan->Root())) {
    prepared.properties.output_type = duckdb::QueryResultOutputType::FORCE_MATERIALIZED;
  }
  return duckdb::RebindQueryInfo::DO_NOT_REBIND;
}

}  // namespace moulin::sql
