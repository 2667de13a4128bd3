#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/csv/csv_tokenizer.h"
#include "format/rows/column_map.h"
#include "format/rows/text_blocks.h"

namespace moulin::format {

/// How a CSV file is written: what the options say, and what its first rows show.
struct CsvLayout {
  CsvDialect dialect;
  /// One for each field, empty where the header has none. None at all without a header.
  std::vector<std::string> names;
  std::string header_text;
  int64_t header_line = 0;
  /// The fields in the header, or else in most of the first rows. Zero if the file has no rows.
  size_t width = 0;
  /// The empty fields with which the first rows of data all end, past the header's or the table's.
  size_t spare = 0;
};

/// Reads the start of a file, and leaves `text` at its first row of data. `columns` is null if there is no target to
/// go by. Throws InputError if it cannot be told where the data starts.
CsvLayout DetectLayout(TextBlocks& text, const FormatSettings& settings, const ColumnMap* columns);

/// Whole rows from the start of the text that has not been taken, enough to judge by. Valid until `text` is next used.
std::string_view SampleRows(TextBlocks& text, const CsvTokenizer& tokenizer, size_t size);

}  // namespace moulin::format
