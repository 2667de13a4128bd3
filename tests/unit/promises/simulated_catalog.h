#pragma once

#include <functional>
#include <memory>
#include <string>

#include "catalog/backend.h"

namespace moulin::testing {

/// A real catalog's database, which can be put back as it was.
class SimulatedCatalog {
 public:
  /// An empty one: in the PostgreSQL database that MOULIN_SWEEP_POSTGRES names, or else SQLite's in `folder`.
  static std::unique_ptr<SimulatedCatalog> Make(const std::string& folder);
  virtual ~SimulatedCatalog() = default;

  /// One process's way to it.
  virtual std::unique_ptr<catalog::Backend> Open() const = 0;
  /// Returns what puts it back, when no transaction is open.
  virtual std::function<void()> Save() const = 0;
};

}  // namespace moulin::testing
