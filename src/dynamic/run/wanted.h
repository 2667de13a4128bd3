#pragma once

#include "dynamic/run/algebra.h"

namespace moulin::dynamic {

/// Says which rows of something are wanted: those whose keys have the values of some row of `values`. With no keys,
/// all are.
struct Wanted {
  struct Key {
    Expr key;
    Column value;
    bool null_matches = false;
  };

  std::vector<Key> keys;
  Held values;

  bool IsNothing() const { return !keys.empty() && values.Count() == 0; }
  bool WantsNull(const Key& key) const { return key.null_matches && values.HasNull(key.value); }
  /// With only the keys that these columns are enough for, so that more rows are wanted.
  Wanted Among(const ColumnSet& columns) const;
  /// In terms of what fills the columns.
  Wanted Through(const std::vector<Named>& columns) const;
};

/// The rows that `rows` meet by these equalities.
Wanted PartnersOf(Algebra& algebra, const Held& rows, const std::vector<Equality>& equalities);

/// The rows that are wanted, and no others.
LazyRows Exactly(Algebra& algebra, LazyRows rows, const Wanted& wanted);

}  // namespace moulin::dynamic
