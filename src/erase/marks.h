#pragma once

#include "dynamic/plan/lineage.h"
#include "table/erase/erased_rows.h"

namespace moulin::erase {

/// What tells the rows of a dynamic table, in any of its versions, that were made from erased rows.
class Marks {
 public:
  /// `names` are those of its query's columns.
  Marks(columnar::Engine& engine, const table::Table& table, std::vector<std::string> names)
      : engine_(engine), table_(table), names_(std::move(names)) {}

  /// The rows that have what the flow makes of the erased rows. Returns false if others have that too.
  bool AddValues(const dynamic::Flow& flow, const table::ErasedRows& source);
  /// Those that pass the source's test, if the flow repeats its columns. The source may have forgotten their rows.
  void AddCondition(const dynamic::Flow& flow, const table::RowTest& test);

  table::RowTest Test() const;

 private:
  /// Null unless every version of the table has had that column, and it can be compared.
  const iceberg::Field* FindColumn(size_t place) const;
  /// The one that repeats a column of the source.
  std::optional<size_t> PlaceOf(const dynamic::Flow& flow, FieldId source_column) const;
  /// As AddValues, by the copies at these places. Throws what computing them does.
  bool AddCopies(const dynamic::Flow& flow, const std::vector<size_t>& places, const table::ErasedRows& source,
                 bool spares_shared);

  columnar::Engine& engine_;
  const table::Table& table_;
  std::vector<std::string> names_;
  columnar::Fields columns_;
  std::vector<std::function<table::PositionsPtr(const columnar::RowSourcePtr&)>> finders_;
};

}  // namespace moulin::erase
