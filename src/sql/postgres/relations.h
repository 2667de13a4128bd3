#pragma once

#include <duckdb.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/contents.h"

namespace moulin::sql::pg {

/// Takes a schema and the name of a relation. With an empty schema, a table of the user's by that name comes first.
inline constexpr const char* kRelationFunction = "lake_pg_catalog";

/// The one relation whose rows are those of a function of DuckDB's.
inline constexpr const char* kTimeZones = "pg_timezone_names";

inline constexpr Oid kClassCatalog = 1259;
inline constexpr Oid kNamespaceCatalog = 2615;
inline constexpr Oid kRewriteCatalog = 2618;
inline constexpr Oid kConstraintCatalog = 2606;
inline constexpr Oid kDefaultCollation = 100;

struct CatalogColumn {
  std::string name;
  /// PostgreSQL's name for it.
  std::string type;
  /// Its value in a row that gives none.
  duckdb::Value usual = duckdb::Value();
};

/// The type that stands for one of the catalog's.
duckdb::LogicalType HeldAs(const std::string& type);

template <typename T>
duckdb::Value ValueOf(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return duckdb::Value::BOOLEAN(value);
  } else if constexpr (std::is_same_v<T, char>) {
    return std::string(1, value);
  } else if constexpr (std::is_integral_v<T>) {
    return duckdb::Value::BIGINT(static_cast<int64_t>(value));
  } else if constexpr (std::is_constructible_v<duckdb::Value, T>) {
    return duckdb::Value(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value.has_value() ? ValueOf(*value) : duckdb::Value();
  } else {
    duckdb::vector<duckdb::Value> elements;
    for (const auto& element : value) elements.push_back(ValueOf(element));
    return duckdb::Value::LIST(ValueOf(typename T::value_type()).type(), std::move(elements));
  }
}

/// NULL for empty text or an empty list.
template <typename T>
duckdb::Value UnlessEmpty(const T& value) {
  return value.empty() ? duckdb::Value() : ValueOf(value);
}

/// One value of a row, with the name of its column.
struct NamedValue {
  template <typename T>
  NamedValue(const char* name, const T& given) : column(name), value(ValueOf(given)) {}

  std::string_view column;
  duckdb::Value value;
};

/// A row names only the columns in which it differs from the usual.
using CatalogRows = std::vector<std::vector<NamedValue>>;

/// A table or view of `pg_catalog` or `information_schema`.
struct CatalogRelation {
  using Fill = void (*)(Contents& contents, CatalogRows& rows);

  /// `qualified_name` is in `pg_catalog` unless it has a schema. `column_list` is like "name, size int4, kind char=r",
  /// where the type is text unless it is given. The usual value is false for a bool, zero for an oid, and otherwise
  /// NULL. A null `rows` makes it empty.
  CatalogRelation(const std::string& qualified_name, Oid number, std::string_view column_list, Fill rows = nullptr);

  /// PostgreSQL's tables have fixed numbers below these, and its views do not.
  bool IsView() const { return oid >= 12000; }

  std::string schema;
  std::string name;
  Oid oid;
  std::vector<CatalogColumn> columns;
  Fill fill;
};

const std::vector<CatalogRelation>& AllRelations();
/// By names in lower case. Null if there is none.
const CatalogRelation* FindRelation(std::string_view schema, std::string_view name);

/// Of the lake's databases, tables, views and indexes.
std::vector<CatalogRelation> ObjectRelations();
/// Of types, users, settings and the session.
std::vector<CatalogRelation> ServerRelations();
/// Those of `information_schema`.
std::vector<CatalogRelation> StandardViews();

}  // namespace moulin::sql::pg
