#pragma once

// This room's headers may include DuckDB, except session.h and those that it includes.

#include <duckdb.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "columnar/rows/row_buffer.h"
#include "common/clock.h"
#include "common/text/properties.h"

namespace moulin::sql {

/// One value of a listing, from whatever our records hold.
struct Item {
  Item(std::nullopt_t /*null*/) {}
  Item(bool flag) : value(duckdb::Value::BOOLEAN(flag)) {}
  Item(int32_t number) : value(duckdb::Value::INTEGER(number)) {}
  Item(int64_t number) : value(duckdb::Value::BIGINT(number)) {}
  Item(double number) : value(duckdb::Value::DOUBLE(number)) {}
  Item(const std::string& text);
  Item(const char* text) : Item(std::string(text)) {}
  Item(const Properties& properties);
  template <typename Tag, typename Number>
  Item(StrongId<Tag, Number> id) : Item(id.value) {}
  template <typename T>
  Item(const std::optional<T>& maybe) : Item(maybe ? Item(*maybe) : Item(std::nullopt)) {}

  duckdb::Value value;
};

/// NULL for empty text.
Item TextOrNull(const std::string& text);

/// A small table about the lake: the result of SHOW, or a metadata table.
class Listing {
 public:
  /// `columns` is like "name text, size long". The types are text, int, long, real, bool, map, and time, given as
  /// Millis.
  explicit Listing(std::string_view columns);

  void Add(const std::vector<Item>& row);
  /// Keeps the rows for which `keeps` holds. It gets each row's values by the names of their columns, to read or
  /// change.
  using Row = std::function<duckdb::Value&(std::string_view column)>;
  void KeepIf(const std::function<bool(const Row&)>& keeps);
  /// Keeps the rows at these places, in this order.
  void Keep(const std::vector<size_t>& places);

  const columnar::Fields& Columns() const { return columns_; }
  columnar::RowBuffer Rows(columnar::Engine& engine) const;

 private:
  columnar::Fields columns_;
  std::vector<std::vector<Item>> rows_;
};

/// A TIMESTAMPTZ, or NULL.
duckdb::Value TimeValue(std::optional<Millis> time);
/// As "2026-05-09 13:00:00.123+00".
std::string TimeText(Millis time);

}  // namespace moulin::sql
