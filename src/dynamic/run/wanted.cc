#include "dynamic/run/wanted.h"

namespace moulin::dynamic {

Wanted Wanted::Among(const ColumnSet& columns) const {
  Wanted some = *this;
  std::erase_if(some.keys, [&](const Key& key) { return !ReadsOnly(key.key, columns); });
  return some;
}

Wanted Wanted::Through(const std::vector<Named>& columns) const {
  Wanted below = *this;
  for (Key& key : below.keys) key.key = Substituted(key.key, columns);
  return below;
}

Wanted PartnersOf(Algebra& algebra, const Held& rows, const std::vector<Equality>& equalities) {
  const bool are_columns =
      std::ranges::all_of(equalities, [](const Equality& equality) { return PlainColumn(equality.from).has_value(); });
  Wanted wanted;
  std::vector<Named> values;
  for (const auto& [from, to, null_matches] : equalities) {
    values.push_back({are_columns ? ColumnsIn(from).front() : algebra.NewColumn(from->return_type), from});
    wanted.keys.push_back({to, values.back().column, null_matches});
  }
  wanted.values = are_columns ? rows : algebra.Hold(algebra.Select(algebra.From(rows), values));
  return wanted;
}

LazyRows Exactly(Algebra& algebra, LazyRows rows, const Wanted& wanted) {
  if (wanted.keys.empty()) return rows;
  using enum duckdb::ExpressionType;
  std::vector<Named> values;
  SidedJoin join{duckdb::JoinType::SEMI};
  for (const Wanted::Key& key : wanted.keys) {
    values.push_back({algebra.NewColumn(key.value.type), Ref(key.value)});
    join.conditions.push_back(
        Compare(wanted.WantsNull(key) ? COMPARE_NOT_DISTINCT_FROM : COMPARE_EQUAL, key.key, Ref(values.back().column)));
  }
  return algebra.Joined(std::move(rows), algebra.Select(algebra.From(wanted.values), values), join);
}

}  // namespace moulin::dynamic
