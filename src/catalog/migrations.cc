#include "catalog/migrations.h"

#include <array>

#include "catalog/schema.h"
#include "catalog/writer.h"
#include "common/scope_exit.h"
#include "common/text/text.h"

namespace moulin::catalog {
namespace {

/// The catalog's tables stay as they are. The number keeps out programs that do not know of dynamic tables.
void ToVersion5(Connection& /*connection*/, Dialect /*dialect*/) {}

constexpr std::array kMigrations = {Migration{2, ToVersion2}, Migration{3, ToVersion3}, Migration{4, ToVersion4},
                                    Migration{5, ToVersion5}, Migration{6, ToVersion6}, Migration{7, ToVersion7}};
static_assert(kMigrations.size() == kFormatVersion - 1 && kMigrations.back().to_version == kFormatVersion);

}  // namespace

std::span<const Migration> Migrations() { return kMigrations; }

void Migrate(Backend& backend, Connection& connection, std::span<const Migration> steps) {
  Writer writer(connection);
  const auto stored_version = [&] {
    const std::string version = writer.Setting("format_version").value_or("");
    CheckFormat(version);
    return *ParseInteger(version);
  };
  const ScopeExit end([&] { connection.Rollback(); });
  connection.BeginRead();
  if (stored_version() >= steps.back().to_version) return;
  connection.Rollback();
  connection.BeginWrite();
  // Another process may have come first.
  const int64_t from = stored_version();
  if (from >= steps.back().to_version) return;
  if (!backend.Announced().empty()) {
    throw UnavailableError(
        "this lake has format version {}, and a server of an older Moulin is running on it; stop all its servers, and "
        "the lake is upgraded when it is next opened",
        from);
  }
  for (const Migration& step : steps) {
    if (step.to_version <= from) continue;
    step.apply(connection, backend.GetDialect());
    writer.PutSetting("format_version", std::to_string(step.to_version));
  }
  connection.Commit();
}

}  // namespace moulin::catalog
