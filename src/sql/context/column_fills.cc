#include "sql/context/column_fills.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "table/model/change_columns.h"

namespace moulin::sql {
namespace {

const FillSlot* Named(const std::vector<FillSlot>& slots, const std::string& name) {
  const auto found =
      std::ranges::find_if(slots, [&](const FillSlot& slot) { return EqualsIgnoreCase(slot.name, name); });
  return found == slots.end() ? nullptr : &*found;
}

/// The table's column that `was` is now. Without an id, as in a table that has been replaced, it is told by name.
const FillSlot* Present(const Filling& filling, const FillSlot& was) {
  if (was.id == FieldId()) return Named(filling.columns, was.name);
  const auto found = std::ranges::find(filling.columns, was.id, &FillSlot::id);
  return found == filling.columns.end() ? nullptr : &*found;
}

const FillSlot& ColumnFor(const Filling& filling, const std::string& name, const std::string& type) {
  if (const FillSlot* column = Named(filling.columns, name)) return *column;
  if (table::IsReservedColumn(name)) {
    throw InputError("{0} has no column {1}; to apply changes, insert into {0}$change, or else leave out {1}",
                     filling.table, name);
  }
  throw InputError(
      "the statement gives a column {1}, which {0} lacks; leave it out of the statement, or run ALTER TABLE {0} ADD "
      "COLUMN {1} {2}",
      filling.table, QuoteName(name), type);
}

[[noreturn]] void RefuseUnfilled(const Filling& filling, const FillSlot& column) {
  throw InputError(
      "the statement gives no values for column {1} of {0}, which would keep old ones; list the columns in "
      "the statement, or run ALTER TABLE {0} DROP COLUMN {1}",
      filling.table, QuoteName(column.name));
}

[[noreturn]] void RefuseDropped(const Filling& filling, const FillSlot& column) {
  throw InputError(
      "{0} has dropped the column {1}, and its values with it; leave it out of the statement, or run ALTER TABLE {0} "
      "ADD COLUMN {1} {2}, and then empty the table and reset the stream to fill it again",
      filling.table, QuoteName(column.name), column.type);
}

bool IsFilled(const std::vector<Fill>& fills, const FillSlot& column) {
  return std::ranges::any_of(fills, [&](const Fill& fill) { return fill.into.id == column.id; });
}

bool SameColumn(const FillSlot& a, const FillSlot& b) {
  return a.id != FieldId() && b.id != FieldId() ? a.id == b.id : EqualsIgnoreCase(a.name, b.name);
}

/// Other casts between the types that a column can have in its life fail for a value that does not fit.
bool LosesValues(const Fill& fill) {
  const std::string& from = fill.from.type;
  const std::string& into = fill.into.type;
  const auto has = [](const std::string& type, const char* part) { return type.find(part) != std::string::npos; };
  return from != into &&
         ((has(from, "STRUCT(") && has(into, "STRUCT(")) || (has(from, "DOUBLE") && has(into, "FLOAT")));
}

void CheckTypes(const Filling& filling, const Fill& was, const Fill& now) {
  if (!LosesValues(now) || (was.from.type == now.from.type && was.into.type == now.into.type)) return;
  throw InputError("column {} of {} is {}, but the statement now gives it {}; alter the column to that",
                   QuoteName(now.into.name), filling.table, now.into.type, now.from.type);
}

}  // namespace

std::vector<Fill> FillsOfNames(const Filling& filling, const std::vector<std::string>& names) {
  std::vector<Fill> fills;
  fills.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    fills.push_back({filling.given[i], ColumnFor(filling, names[i], filling.given[i].type)});
  }
  return fills;
}

std::vector<Fill> FillsOfStar(const Filling& filling, const std::vector<FillSlot>& former) {
  const auto may_fill = [&](const FillSlot& given, const FillSlot& column) {
    if (EqualsIgnoreCase(given.name, column.name)) return true;
    if (Named(filling.columns, given.name) != nullptr || Named(filling.given, column.name) != nullptr) return false;
    const FillSlot* namesake = Named(former, column.name);
    return namesake == nullptr || given.id == FieldId() || namesake->id == given.id;
  };
  const bool by_position = std::ranges::equal(filling.given, filling.columns, may_fill);
  std::vector<std::string> names;
  for (const FillSlot& slot : by_position ? filling.columns : filling.given) names.push_back(slot.name);
  std::vector<Fill> fills = FillsOfNames(filling, names);
  for (const FillSlot& column : filling.columns) {
    if (!IsFilled(fills, column) && !table::IsReservedColumn(column.name)) RefuseUnfilled(filling, column);
  }
  return fills;
}

std::vector<Fill> FillsAfter(const Filling& filling, const std::vector<Fill>& before) {
  std::vector<Fill> left = before;
  std::vector<Fill> fills;
  for (const FillSlot& given : filling.given) {
    const auto was = std::ranges::find_if(left, [&](const Fill& fill) { return SameColumn(fill.from, given); });
    const FillSlot* column = was == left.end() ? nullptr : Present(filling, was->into);
    if (column == nullptr) {
      const bool keeps_name = was != left.end() && Named(filling.columns, given.name) == nullptr;
      const FillSlot& model = keeps_name ? was->into : given;
      if (keeps_name && Named(filling.columns, model.name) == nullptr) RefuseDropped(filling, model);
      column = &ColumnFor(filling, model.name, model.type);
    }
    if (IsFilled(fills, *column)) {
      throw InputError(
          "column {1} of {0} takes the values of {2}, and the statement now gives another column for it; rename it "
          "after that, and add one for the other",
          filling.table, QuoteName(column->name), QuoteName(std::ranges::find(fills, *column, &Fill::into)->from.name));
    }
    fills.push_back({given, *column});
    if (was == left.end()) continue;
    CheckTypes(filling, *was, fills.back());
    left.erase(was);
  }
  for (const Fill& ended : left) {
    const FillSlot* column = Present(filling, ended.into);
    // In a table that has been replaced, a column of the same name holds none of the old values.
    if (column != nullptr && (ended.into.id != FieldId() || !IsFilled(fills, *column)))
      RefuseUnfilled(filling, *column);
  }
  return fills;
}

}  // namespace moulin::sql
