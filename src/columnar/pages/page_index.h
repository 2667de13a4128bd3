#pragma once

// Parquet's statistics and its page index, which tell a reader the row groups and the pages that it can pass over.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "columnar/pages/paged_file.h"
#include "columnar/rows/pruning.h"

namespace moulin::columnar {

/// One of a column chunk's bounds.
iceberg::Literal FromStatistic(const iceberg::Type& type, const duckdb_parquet::ColumnMetaData& chunk,
                               std::string bytes);

/// What the statistics of a column chunk say of its values.
ValueSet ValuesIn(const duckdb_parquet::ColumnMetaData& chunk, const iceberg::Type& type);

/// A data page, which begins at a byte of its file and at a row of its group.
struct PagePlace {
  Stretch bytes;
  int64_t first_row = 0;
};

/// The data pages of a chunk's bytes, which lie at `offset`. In a nested column, a page's rows count as its values do.
std::vector<PagePlace> FindPages(std::string_view chunk, int64_t offset);
/// Parquet's OffsetIndex.
std::string EncodePagePlaces(std::span<const PagePlace> pages);
/// None if the file has no such index for the chunk.
std::vector<PagePlace> ReadPagePlaces(PagedFile& file, const duckdb_parquet::ColumnChunk& chunk);

/// Parquet's ColumnIndex, for one of the columns of `batches` in pages of `page_rows`. Empty if the column has a NULL,
/// a long value, or a type whose bounds Parquet and Iceberg spell differently.
/// With `only_if_ascending`, also if a page does not follow the one before it, which most columns soon show.
std::string EncodePageBounds(std::span<const std::shared_ptr<duckdb::DataChunk>> batches, size_t column,
                             const iceberg::Type& type, int64_t page_rows, bool only_if_ascending);

/// The rows from `first` up to `end`.
struct RowRun {
  int64_t first = 0;
  int64_t end = 0;
};

using BoundsTest = std::function<bool(const ValueSet& values)>;

/// The runs of a row group's rows that the bounds of a column do not rule out, as positions in the file.
std::vector<RowRun> RowsThatMayPass(PagedFile& file, size_t group, const PagedFile::Column& column,
                                    const iceberg::Type& type, const BoundsTest& may_pass);

}  // namespace moulin::columnar
