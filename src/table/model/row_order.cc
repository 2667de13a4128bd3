#include "table/model/row_order.h"

#include <algorithm>

#include "columnar/sort/zorder.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/model/property_names.h"

namespace moulin::table {
namespace {

/// The field ids that `auto` chose. Two make a Z-order.
constexpr const char* kChosenProperty = "moulin.auto.sort-order";

struct Written {
  std::vector<std::string> columns;
  bool zorder = false;
  bool automatic = false;
};

Written Parse(std::string_view value) {
  value = Trim(value);
  if (EqualsIgnoreCase(value, "auto")) return {.automatic = true};
  const size_t open = value.find('(');
  if (open == std::string_view::npos || !value.ends_with(')') ||
      !EqualsIgnoreCase(Trim(value.substr(0, open)), "zorder")) {
    return {Split(value, ',')};
  }
  return {Split(value.substr(open + 1, value.size() - open - 2), ','), true};
}

std::string Spelled(const std::vector<std::string>& columns, bool zorder) {
  return zorder ? "zorder(" + Join(columns, ", ") + ")" : Join(columns, ", ");
}

std::string IdsOf(const RowOrder& order) {
  std::vector<std::string> ids;
  ids.reserve(order.columns.size());
  for (const FieldId id : order.columns) ids.push_back(std::to_string(id.value));
  return Join(ids, ",");
}

std::vector<iceberg::SortField> IcebergFields(const iceberg::TableMetadata& base, const RowOrder& order) {
  std::vector<iceberg::SortField> fields;
  for (const FieldId id : order.columns) {
    // Iceberg puts -0 before 0, which we hold to be equal.
    if (order.zorder || iceberg::FindField(base.CurrentSchema().fields, id)->type.IsFloating()) break;
    fields.push_back({.source_id = id});
  }
  return fields;
}

}  // namespace

std::string RowOrder::FileEnding() const {
  if (columns.empty()) return "";
  return Formatted("-{}{:08x}.parquet", zorder ? 'z' : 's', static_cast<uint32_t>(iceberg::HashBytes(IdsOf(*this))));
}

RowOrder OrderOf(const Definition& definition, const Properties& stored) {
  const Written written = Parse(PropertyOr(definition.properties, kSortOrderProperty));
  RowOrder order;
  if (written.automatic) {
    for (const std::string& text : Split(PropertyOr(stored, kChosenProperty), ',')) {
      const FieldId id(ParseNumber(kChosenProperty, text, 0, INT32_MAX));
      if (CanSortBy(definition, id)) order.columns.push_back(id);
    }
    order.zorder = order.columns.size() > 1;
    return order;
  }
  for (const std::string& name : written.columns) {
    const iceberg::Field* column = iceberg::FindField(definition.columns, name);
    if (column == nullptr || column->type.IsNested() || std::ranges::count(order.columns, column->id) > 0) {
      throw InputError(
          "sort-order is 'a, b', 'zorder(a, b)' or 'auto', and names columns of simple types, once each; it cannot "
          "sort by '{}'",
          name);
    }
    order.columns.push_back(column->id);
  }
  if (written.zorder && (order.columns.empty() || order.columns.size() > columnar::kMostZOrderColumns)) {
    throw InputError("zorder in sort-order takes from 1 to {} columns", columnar::kMostZOrderColumns);
  }
  order.zorder = written.zorder && order.columns.size() > 1;
  return order;
}

void RecordSortOrder(iceberg::TableMetadata& base, const RowOrder& order) {
  const std::vector<iceberg::SortField> fields = IcebergFields(base, order);
  auto& orders = base.sort_orders;
  auto found = std::ranges::find(orders, fields, &iceberg::SortOrder::fields);
  if (found == orders.end()) {
    // Zero is reserved for no order.
    const int id = fields.empty() ? 0 : std::ranges::max(orders, {}, &iceberg::SortOrder::id).id + 1;
    found = orders.insert(orders.end(), {id, fields});
  }
  base.default_sort_order_id = found->id;
}

std::optional<int> SortOrderId(const iceberg::TableMetadata& base, const RowOrder& order) {
  const std::vector<iceberg::SortField> fields = IcebergFields(base, order);
  const auto found = std::ranges::find(base.sort_orders, fields, &iceberg::SortOrder::fields);
  return fields.empty() || found == base.sort_orders.end() ? std::nullopt : std::optional(found->id);
}

std::string RenamedInSortOrder(const std::string& value, const std::string& from, const std::string& to) {
  Written written = Parse(value);
  const auto named = std::ranges::find_if(written.columns, [&](const auto& c) { return EqualsIgnoreCase(c, from); });
  if (named == written.columns.end()) return value;
  *named = to;
  // A Z-order of one column is its plain order, and cannot be mistaken for the keyword.
  return Spelled(written.columns, written.zorder || (written.columns.size() == 1 && Parse(to).automatic));
}

std::string AsProperty(const Definition& definition, const RowOrder& order) {
  std::vector<std::string> names;
  names.reserve(order.columns.size());
  for (const FieldId id : order.columns) names.push_back(definition.Column(id).name);
  return Spelled(names, order.zorder);
}

bool CanSortBy(const Definition& definition, FieldId id) {
  const size_t index = columnar::IndexOf(definition.columns, id);
  return index < definition.columns.size() && !definition.columns[index].type.IsNested();
}

bool HasAutomaticOrder(const Definition& definition) {
  return Parse(PropertyOr(definition.properties, kSortOrderProperty)).automatic;
}

void RecordChosenOrder(iceberg::TableMetadata& base, const RowOrder& order) {
  base.properties[kChosenProperty] = IdsOf(order);
  RecordSortOrder(base, order);
}

}  // namespace moulin::table
