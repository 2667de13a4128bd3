#pragma once

// SQL fills a table's columns by position, but the columns of a query and of its target can change while a statement's
// text stays. These keep each value going to the column that it was meant for.

#include <string>
#include <vector>

#include "common/ids.h"

namespace moulin::sql {

/// A column of a query's result, or of a table.
struct FillSlot {
  std::string name;
  std::string type;
  /// For a query's, the column of the stream's table that has its name. Zero if there is none.
  FieldId id;

  bool operator==(const FillSlot&) const = default;
};

struct Fill {
  FillSlot from;
  FillSlot into;

  bool operator==(const Fill&) const = default;
};

/// What one INSERT, or one clause of a MERGE, gives, and the table that it gives it to.
struct Filling {
  std::string table;
  std::vector<FillSlot> given;
  /// All of the table's.
  std::vector<FillSlot> columns;
};

/// Each of these returns a Fill for each given column, and throws InputError, with the remedy, if one has no place.

/// `names` are as many as the given columns.
std::vector<Fill> FillsOfNames(const Filling& filling, const std::vector<std::string>& names);

/// For a query with `*` and no list of columns. It goes by position, unless names show that to be a mistake: a name is
/// at two different places, or a column would be filled from another one than the `former` column of its name. Then it
/// goes by name, and every column has to be filled.
std::vector<Fill> FillsOfStar(const Filling& filling, const std::vector<FillSlot>& former);

/// The fills that carry on from those `before`. Renamed columns keep their partners, and new ones go by name. A column
/// that was filled may not be left behind with old values.
std::vector<Fill> FillsAfter(const Filling& filling, const std::vector<Fill>& before);

}  // namespace moulin::sql
