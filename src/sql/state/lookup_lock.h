#pragma once

#include <duckdb/main/client_context_state.hpp>
#include <mutex>

namespace moulin::sql {

/// A statement's transaction and state are for one thread at a time. But DuckDB's own tables of tables and columns
/// look names up, and bind views, on several threads while a query runs. So each way in from DuckDB holds this.
[[nodiscard]] inline std::unique_lock<std::recursive_mutex> LockLookups(duckdb::ClientContext& context) {
  struct Lookups final : duckdb::ClientContextState {
    std::recursive_mutex mutex;
  };
  return std::unique_lock(context.registered_state->GetOrCreate<Lookups>("moulin_lookups")->mutex);
}

}  // namespace moulin::sql
