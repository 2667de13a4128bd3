#pragma once

#include <string_view>
#include <vector>

#include "format/csv/csv_tokenizer.h"
#include "format/rows/column_map.h"

namespace moulin::format {

/// The first rows of a file as one dialect splits them.
struct CsvCandidate {
  CsvDialect dialect;
  std::vector<CsvRow> rows;
  size_t bad_quotes = 0;
  size_t usual_width = 0;
  size_t usual_rows = 0;  ///< That have the usual width.
  size_t most_names = 0;  ///< Known names in any one row.
  size_t named_row = 0;   ///< The first row that has that many.
};

/// The fields that are not blank.
size_t CountFilled(const CsvRow& row);

/// Reads `sample` by the escape, and unless `knows_separator` the separator, that make the best table of it. `columns`
/// may be null. Throws InputError if two separators do equally well.
CsvCandidate BestCandidate(std::string_view sample, CsvDialect dialect, bool knows_separator,
                           const FormatSettings& settings, const ColumnMap* columns, Arena& arena);

}  // namespace moulin::format
