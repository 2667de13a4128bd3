#pragma once

// Maintenance runs with nobody to tell, so its failures are kept in the catalog until it succeeds. Keeping them is
// itself done as well as can be: none of these functions throws because the catalog cannot be written.

#include <functional>
#include <string>
#include <vector>

#include "table/lake/lake.h"
#include "table/lake/maintenance_kind.h"

namespace moulin::table {

struct MaintenanceFailure {
  ObjectId table;
  MaintenanceKind kind = MaintenanceKind::kFold;
  /// When the first of the attempts failed.
  Millis since = 0;
  /// In a row. Counting stops once it Persists.
  int attempts = 0;
  /// Of the last attempt.
  std::string error;
  /// Queries fold too, so a fold's failure is over once the table's watermark is no longer this.
  TxnId watermark;

  bool Persists() const { return attempts >= 3; }
};

void NoteMaintenanceFailure(const Lake& lake, ObjectId table, MaintenanceKind kind, const std::string& error);
/// Forgets the table's failures of each kind that `is_over`.
void ForgetMaintenanceFailures(const Lake& lake, ObjectId table, const std::function<bool(MaintenanceKind)>& is_over);

/// Those of the lake, and of tables that are not dropped.
std::vector<MaintenanceFailure> MaintenanceFailures(catalog::Reader& snapshot);

}  // namespace moulin::table
