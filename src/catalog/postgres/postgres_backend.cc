#include "catalog/postgres/postgres_backend.h"

#include "common/os/module.h"

namespace moulin::catalog {

bool IsPostgresUrl(std::string_view location) {
  return location.starts_with("postgresql://") || location.starts_with("postgres://");
}

std::unique_ptr<PostgresBackend> OpenPostgres(const std::string& url, bool create) {
  static const auto kOpen =
      reinterpret_cast<decltype(&MoulinOpenPostgres)>(ModuleSymbol("postgres", "MoulinOpenPostgres"));
  return std::unique_ptr<PostgresBackend>(kOpen(url, create));
}

}  // namespace moulin::catalog
