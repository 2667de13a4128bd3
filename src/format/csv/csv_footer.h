#pragma once

#include <memory>
#include <optional>
#include <string>

#include "format/csv/csv_tokenizer.h"
#include "format/rows/text_blocks.h"

namespace moulin::format {

/// The next block of whole rows, or null. The last `footer_lines` of the file that are not blank are left out, and the
/// last row before them is in the block that `text` has ended with.
std::shared_ptr<const TextBlock> NextBlock(TextBlocks& text, const CsvTokenizer& tokenizer, int64_t footer_lines);

/// Whether `text`, which starts a row, has only blank ones.
bool IsBlank(std::string_view text, const CsvDialect& dialect);

/// Whether a row is a word for "total" and then only numbers, as spreadsheets end a table.
bool LooksLikeTotals(const CsvRow& row);

}  // namespace moulin::format
