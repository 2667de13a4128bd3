#pragma once

#include <roaring/roaring.hh>
#include <span>
#include <vector>

#include "load/query/bound_query.h"

namespace moulin::load {

/// The deletes of a query's source that lack the values which the query goes by. A WHERE or a join drops them for that
/// alone, though their rows may be in the table. It refers to what it is given.
class BareDeletes {
 public:
  /// `rows` have the columns of `source`, and `actions` are theirs, or empty if all insert.
  BareDeletes(const Copy& copy, const format::LoadTarget& source, const columnar::RowBuffer& rows,
              std::span<const table::Action> actions, const BoundQuery& query);

  const columnar::Positions& All() const { return all_; }
  /// False if the query computes the table's key.
  bool ShowKeys() const { return show_keys_; }
  /// Some of them, as the query would have given them.
  std::vector<BoundQuery::AddedRow> AsResults(const columnar::Positions& positions) const;

 private:
  const columnar::RowBuffer& rows_;
  columnar::Positions all_;
  bool show_keys_ = true;
  /// For each column of the result, the source's that it takes.
  std::vector<std::optional<size_t>> origins_;
};

}  // namespace moulin::load
