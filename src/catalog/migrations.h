#pragma once

#include <span>

#include "catalog/backend.h"

namespace moulin::catalog {

/// The step from one format version to the next. It changes only the catalog, inside the caller's transaction. It uses
/// no type of the rest of the program, as those follow the newest format.
struct Migration {
  int64_t to_version = 0;
  void (*apply)(Connection& connection, Dialect dialect) = nullptr;
};

/// In order, up to kFormatVersion.
std::span<const Migration> Migrations();

/// Applies the steps that the catalog lacks, in one transaction, so that a kill leaves all of them or none.
/// `connection` is in no transaction. Throws InputError for a newer format, and UnavailableError while a server of an
/// older one runs, which would misread the result.
void Migrate(Backend& backend, Connection& connection, std::span<const Migration> steps = Migrations());

// The steps that change something, each in a file of its own under versions/.
void ToVersion2(Connection& connection, Dialect dialect);
void ToVersion3(Connection& connection, Dialect dialect);
void ToVersion4(Connection& connection, Dialect dialect);
void ToVersion6(Connection& connection, Dialect dialect);
void ToVersion7(Connection& connection, Dialect dialect);

}  // namespace moulin::catalog
