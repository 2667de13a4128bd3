#pragma once

// Maintenance runs with nobody to tell, so its failures are kept in the catalog until it succeeds. Keeping them is
// itself done as well as can be: none of these functions throws because the catalog cannot be written.

#include <functional>
#include <string>
#include <vector>

#include "table/lake/lake.h"

namespace moulin::table {

// The kinds of maintenance that this room does by itself. The optimizing service has more.
inline constexpr const char* kFoldMaintenance = "fold";
inline constexpr const char* kCleanupMaintenance = "cleanup";
/// Of garbage, which belongs to no table. It is kept under ObjectId().
inline constexpr const char* kDeletionMaintenance = "deletion";

struct MaintenanceFailure {
  ObjectId table;
  std::string kind;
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

void NoteMaintenanceFailure(const Lake& lake, ObjectId table, const std::string& kind, const std::string& error);
/// Forgets the table's failures of each kind that `is_over`.
void ForgetMaintenanceFailures(const Lake& lake, ObjectId table,
                               const std::function<bool(const std::string&)>& is_over);

/// Runs `work`, and notes its failure or forgets earlier ones. Throws what it throws.
void AttemptMaintenance(const Lake& lake, ObjectId table, const std::string& kind, const std::function<void()>& work);

/// Those of the lake, and of tables that are not dropped.
std::vector<MaintenanceFailure> MaintenanceFailures(catalog::Reader& snapshot);

}  // namespace moulin::table
