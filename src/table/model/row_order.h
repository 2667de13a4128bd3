#pragma once

// The property `sort-order`: `a, b`, `zorder(a, b)` or `auto`.

#include <optional>
#include <string>
#include <vector>

#include "iceberg/metadata.h"
#include "table/model/definition.h"

namespace moulin::table {

/// How rewrites order a table's rows. With no columns, by its key.
struct RowOrder {
  std::vector<FieldId> columns;
  bool zorder = false;

  /// How the names of files in this order end, since Iceberg's sort orders cannot describe a Z-order. Empty if it has
  /// no columns.
  std::string FileEnding() const;
  bool operator==(const RowOrder&) const = default;
};

/// `stored` are the base store's properties, which hold what `auto` chose. Throws InputError if the order cannot work.
RowOrder OrderOf(const Definition& definition, const Properties& stored = {});

/// Makes `order` the store's default sort order, or none if Iceberg cannot describe it.
void RecordSortOrder(iceberg::TableMetadata& base, const RowOrder& order);

/// For the manifest entries of files in that order.
std::optional<int> SortOrderId(const iceberg::TableMetadata& base, const RowOrder& order);

/// The property's value after a column has been renamed.
std::string RenamedInSortOrder(const std::string& value, const std::string& from, const std::string& to);

/// The property's value for `order`.
std::string AsProperty(const Definition& definition, const RowOrder& order);

bool CanSortBy(const Definition& definition, FieldId id);
bool HasAutomaticOrder(const Definition& definition);
/// As RecordSortOrder, for the order that `auto` chose.
void RecordChosenOrder(iceberg::TableMetadata& base, const RowOrder& order);

}  // namespace moulin::table
