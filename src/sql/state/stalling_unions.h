#pragma once

#include <duckdb.hpp>
#include <duckdb/main/client_context_state.hpp>

namespace moulin::sql {

/// Keeps a query from streaming its result if that could hang. DuckDB starts the joins and aggregates of a later branch
/// of a UNION ALL only once a large earlier one has ended, but hands out no row before all of those have run.
class StallingUnions final : public duckdb::ClientContextState {
 public:
  static StallingUnions& Of(duckdb::ClientContext& context);

  /// Whether to look at the next statement, which DuckDB then has to copy.
  bool is_watching = false;

  bool CanRequestRebind() override { return is_watching; }
  duckdb::RebindQueryInfo OnFinalizePrepare(duckdb::ClientContext& context, duckdb::PreparedStatementData& prepared,
                                            duckdb::PreparedStatementMode mode) override;
};

}  // namespace moulin::sql
