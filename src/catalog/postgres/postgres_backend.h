#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "catalog/backend.h"

namespace moulin::catalog {

inline constexpr std::string_view kNeedsWarehouse =
    "there is no lake in this PostgreSQL database yet; to create one, give --warehouse (for replicate, "
    "--to-warehouse) a bucket or a folder for its tables";

bool IsPostgresUrl(std::string_view location);

/// A catalog in a PostgreSQL database, whose locks and read leases are advisory locks. The server frees them when their
/// process ends, or has been silent for kLeaseTime by the server's clock.
class PostgresBackend : public Backend {
 public:
  Dialect GetDialect() const override { return Dialect::kPostgres; }
  /// Its URL without the password and other parameters.
  virtual const std::string& Name() const = 0;
};

/// If the database has no catalog, makes one if `create`, and otherwise throws InputError.
std::unique_ptr<PostgresBackend> OpenPostgres(const std::string& url, bool create);

/// What OpenPostgres calls in the module that links libpq. The caller owns the result.
extern "C" PostgresBackend* MoulinOpenPostgres(const std::string& url, bool create);

}  // namespace moulin::catalog
