#pragma once

namespace moulin::table {

/// What another engine's commit does to a table's rows, by its files, whatever its summary says.
struct RowEffects {
  /// Also an upsert, as for INSERT.
  bool inserts = false;
  /// Rows end and others take their places: by key, or without one by their number.
  bool updates = false;
  bool deletes = false;
  /// Files are replaced, though no row ends.
  bool rewrites = false;
};

}  // namespace moulin::table
