#include "common/error.h"
#include "common/text/properties.h"
#include "table/merge/merge_function.h"
#include "table/merge/sums.h"

namespace moulin::table {
namespace {

using iceberg::TypeId;

enum class Kind : uint8_t { kLastNonNull, kSum, kMin, kMax, kCount, kFirst, kLast, kAnd, kOr, kListAgg };

Kind KindFor(const iceberg::Field& column, const std::string& name) {
  const std::vector<std::string> names = {"last_non_null_value", "sum",        "min",      "max",     "count",
                                          "first_value",         "last_value", "bool_and", "bool_or", "listagg"};
  const std::string property = "the aggregate function of '" + column.name + "'";
  const auto kind = static_cast<Kind>(std::ranges::find(names, ParseChoice(property, name, names)) - names.begin());
  const TypeId type = column.type.id;
  const bool integer = type == TypeId::kInt || type == TypeId::kLong;
  const auto needs = [&](bool suits, std::string_view types) {
    if (suits) return;
    throw InputError("{} takes {}, but '{}' is {}", name, types, column.name, iceberg::TypeName(column.type));
  };
  if (kind == Kind::kSum) needs(integer || type == TypeId::kDecimal || column.type.IsFloating(), "a number");
  if (kind == Kind::kCount) needs(integer, "an INT or BIGINT");
  if (kind == Kind::kAnd || kind == Kind::kOr) needs(type == TypeId::kBoolean, "a BOOLEAN");
  if (kind == Kind::kListAgg) needs(type == TypeId::kString, "a STRING");
  return kind;
}

/// Each column folds its incoming values into the stored one with a function of its own. All but first_value and
/// last_value pass over NULLs.
class Aggregate final : public MergeFunction {
 public:
  Aggregate(const MergeRules& rules, const columnar::Fields& columns) : columns_(columns) {
    for (const iceberg::Field& column : columns) {
      const auto named = rules.aggregates.find(column.id);
      kinds_.push_back(named == rules.aggregates.end() ? Kind::kLastNonNull : KindFor(column, named->second));
      if (std::ranges::count(rules.sequence, column.id) > 0 && kinds_.back() != Kind::kLastNonNull) {
        throw InputError("'{}' is the sequence field, so it takes no aggregate function", column.name);
      }
    }
  }

  bool Merge(Cells& cells, MergedRow& row, CellId incoming) const override {
    if (!row.exists) row.Take(cells.Null());
    for (size_t column = 0; column < kinds_.size(); ++column) {
      CellId& stored = row.cells[column];
      const Kind kind = kinds_[column];
      const bool given = !cells.IsNull(column, incoming);
      if (kind == Kind::kCount) {
        if (cells.IsNull(column, stored)) stored = cells.Add(column, int64_t{0});
        if (given) AddTo(columns_[column], cells.Change(column, stored), int64_t{1});
      } else if (kind == Kind::kFirst || kind == Kind::kLast) {
        if (kind == Kind::kLast || !row.exists) stored = incoming;
      } else if (given && cells.IsNull(column, stored)) {
        stored = incoming;
      } else if (given) {
        Combine(cells, column, stored, incoming);
      }
    }
    return true;
  }

  void Retract(Cells& cells, MergedRow& row, CellId old) const override {
    for (size_t column = 0; column < kinds_.size(); ++column) {
      CellId& stored = row.cells[column];
      // A total that no value has reached, as in a column that was added later, has none to give back.
      if (cells.IsNull(column, old) || cells.IsNull(column, stored)) continue;
      if (kinds_[column] == Kind::kSum) {
        TakeFrom(columns_[column], cells.Change(column, stored), cells.Value(column, old));
      } else if (kinds_[column] == Kind::kCount && std::get<int64_t>(cells.Value(column, stored)) > 0) {
        TakeFrom(columns_[column], cells.Change(column, stored), int64_t{1});
      }
    }
  }

 private:
  void Combine(Cells& cells, size_t column, CellId& stored, CellId incoming) const {
    switch (kinds_[column]) {
      case Kind::kSum:
        AddTo(columns_[column], cells.Change(column, stored), cells.Value(column, incoming));
        break;
      case Kind::kListAgg:
        std::get<std::string>(cells.Change(column, stored)) +=
            "," + std::get<std::string>(cells.Value(column, incoming));
        break;
      case Kind::kMin:
      case Kind::kAnd:
        if (cells.Compare(column, incoming, stored) < 0) stored = incoming;
        break;
      case Kind::kMax:
      case Kind::kOr:
        if (cells.Compare(column, incoming, stored) > 0) stored = incoming;
        break;
      default:
        stored = incoming;
    }
  }

  columnar::Fields columns_;
  std::vector<Kind> kinds_;
};

const bool kAggregateRegistered = RegisterMergeFunction<Aggregate>("aggregate");

}  // namespace
}  // namespace moulin::table
