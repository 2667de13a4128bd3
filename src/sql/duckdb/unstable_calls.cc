#include "sql/duckdb/unstable_calls.h"

#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/main/extension/extension_loader.hpp>

#include "sql/state/lookup_lock.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {
namespace {

constexpr auto kUnstableFunctions = std::to_array<std::string_view>(
    {"age", "current_date", "current_localtime", "current_localtimestamp", "current_setting", "gen_random_uuid",
     "get_current_time", "get_current_timestamp", "getvariable", "now", "random", "stream_has_data", "today",
     "transaction_timestamp", "uuid", "uuidv4", "uuidv7"});

/// What the function did on being bound before it was watched, which is the same in every instance of DuckDB.
template <size_t Place>
std::atomic<duckdb::function_bind_expression_t> own_callback = nullptr;

template <size_t Place>
duckdb::unique_ptr<duckdb::Expression> NoteCall(duckdb::FunctionBindExpressionInput& input) {
  // With two arguments, age() is their difference.
  if (kUnstableFunctions[Place] != "age" || input.children.size() == 1) {
    const auto lock = LockLookups(input.context);
    StatementState::Of(input.context).unstable_call = kUnstableFunctions[Place];
  }
  const duckdb::function_bind_expression_t own = own_callback<Place>;
  return own != nullptr ? own(input) : nullptr;
}

template <size_t Place>
void Watch(duckdb::ExtensionLoader& loader) {
  for (auto& function : loader.GetFunction(std::string(kUnstableFunctions[Place])).functions.functions) {
    own_callback<Place> = function.GetBindExpressionCallback();
    function.SetBindExpressionCallback(NoteCall<Place>);
  }
}

}  // namespace

void WatchUnstableCalls(duckdb::DatabaseInstance& database) {
  duckdb::ExtensionLoader loader(database, kWorkspace);
  [&]<size_t... Places>(std::index_sequence<Places...> /*places*/) {
    (Watch<Places>(loader), ...);
  }(std::make_index_sequence<kUnstableFunctions.size()>());
}

}  // namespace moulin::sql
