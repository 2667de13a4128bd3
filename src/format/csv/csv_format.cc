#include <algorithm>
#include <numeric>

#include "common/error.h"
#include "common/text/utf8.h"
#include "format/bytes/characters.h"
#include "format/bytes/limits.h"
#include "format/csv/csv_footer.h"
#include "format/csv/csv_layout.h"
#include "format/rows/format.h"
#include "format/rows/in_order.h"
#include "format/rows/piece_rows.h"
#include "format/rows/spelling.h"
#include "format/rows/type_guess.h"

namespace moulin::format {
namespace {

/// The slot of each field of a row. Null for one that the header does not name, which must then be empty.
using FieldSlots = std::vector<const Slot*>;

std::vector<size_t> ByPosition(const ColumnMap& columns, size_t width) {
  std::vector<size_t> slots(columns.Width());
  std::iota(slots.begin(), slots.end(), 0);
  // A tool's first copy of a table has no actions.
  if (columns.NeedsAction() && width + 1 == slots.size()) {
    std::erase_if(slots, [&](size_t slot) { return columns.Slots()[slot].is_action; });
  }
  return slots;
}

/// The slots of the fields that have names, or of all if they go by position.
std::vector<size_t> MatchHeader(const CsvLayout& layout, const Input& input, const ColumnMap& columns) {
  std::vector<std::string> names = layout.names;
  std::erase(names, "");
  const size_t known =
      std::ranges::count_if(names, [&](const std::string& name) { return columns.Find(name).has_value(); });
  const bool is_renamed = !input.declared.empty() && input.settings.header == true && known < layout.width;
  if (is_renamed && layout.width == columns.Width()) return ByPosition(columns, layout.width);
  try {
    return columns.Match(names);
  } catch (const InputError& error) {
    const bool is_guess = !input.settings.header && known * 2 <= names.size();
    throw InputError("line {}: {}{}", layout.header_line, error.what(),
                     is_guess ? " (if this line is data and not a header, set the option 'header' to false)" : "");
  }
}

FieldSlots SlotsOfFields(const CsvLayout& layout, const ColumnMap& columns, const std::vector<size_t>& slots) {
  const bool has_gaps = slots.size() < layout.names.size();
  FieldSlots fields;
  for (size_t next = 0; fields.size() < std::max(slots.size(), layout.names.size());) {
    fields.push_back(has_gaps && layout.names[fields.size()].empty() ? nullptr : &columns.Slots()[slots[next++]]);
  }
  fields.resize(fields.size() + layout.spare);
  return fields;
}

/// For guessing types: where numbers have decimal commas, as they often do beside semicolons, 1.234 may be over a
/// thousand.
DecimalMark JudgeDecimalMark(TextBlocks& text, const CsvTokenizer& tokenizer) {
  std::string_view sample = SampleRows(text, tokenizer, 64 << 10);
  bool has_point = false;
  bool has_comma = false;
  Arena arena;
  for (CsvRow row; tokenizer.Next(sample, arena, row);) {
    for (const Cell& cell : row.fields) {
      const std::optional<DecimalMark> mark = EvidentMark(Strip(cell.Text()));
      has_point = has_point || mark == DecimalMark::kPoint;
      has_comma = has_comma || mark == DecimalMark::kComma;
    }
  }
  // Elsewhere, 1,5 is as likely a list.
  if (tokenizer.Dialect().separator == ";" && !has_point)
    return has_comma ? DecimalMark::kComma : DecimalMark::kInDoubt;
  return has_comma ? DecimalMark::kInDoubt : DecimalMark::kUnknown;
}

/// Turns blocks of one file into rows. Safe on any thread.
class BlockReader {
 public:
  BlockReader(const CsvLayout& layout, const CsvTokenizer& tokenizer, FieldSlots slots)
      : layout_(layout), tokenizer_(tokenizer), slots_(std::move(slots)) {}

  /// `may_end_in_footer` if the block is the last, and no option says what follows the data.
  void Read(const TextBlock& block, bool may_end_in_footer, PieceRows& rows) const {
    std::string_view text = block.Text();
    const bool is_utf8 = IsUtf8(text);
    CellGrid grid(block, layout_.dialect.line_end, slots_.size());
    CsvRow row;
    std::vector<std::pair<size_t, BadRow>> malformed;
    for (; !text.empty(); grid.Clear(), malformed.clear()) {
      while (!grid.Full() && tokenizer_.Next(text, grid.arena, row)) {
        const size_t number = grid.AddRow(row.raw);
        std::optional<BadRow> bad = CheckShape(row, is_utf8);
        if (may_end_in_footer && IsBlank(text, layout_.dialect)) CheckLastRow(row, bad);
        if (bad) {
          malformed.emplace_back(number, std::move(*bad));
          continue;
        }
        for (size_t i = 0; i < slots_.size(); ++i) grid.At(number, i) = row.fields[i];
      }
      if (grid.Rows() == 0) return;
      rows.Begin(grid.Rows());
      for (auto& [number, bad] : malformed) rows.Reject(number, bad.column, std::move(bad.error), bad.form);
      for (size_t i = 0; i < slots_.size(); ++i) Fill(i, grid.Column(i), rows);
      rows.End([&](size_t number, BadRow& bad) { grid.Locate(number, bad); });
    }
  }

 private:
  void Fill(size_t field, std::span<const Cell> cells, PieceRows& rows) const {
    if (slots_[field] != nullptr) return rows.Fill(*slots_[field], cells);
    for (size_t row = 0; row < cells.size(); ++row) {
      if (Strip(cells[row].Text()).empty()) continue;
      rows.Reject(row, "",
                  Formatted("field {} is {}, but the header has no name for it", field + 1, Shown(cells[row].Text())));
    }
  }

  std::string NameOf(size_t field) const {
    return field < slots_.size() && slots_[field] != nullptr ? slots_[field]->name : "";
  }

  static void CheckLastRow(const CsvRow& row, std::optional<BadRow>& bad) {
    if (LooksLikeTotals(row)) {
      bad = BadRow{.error = Formatted("the last row looks like totals: {}; set the option 'skipFooter' to 1 to pass "
                                      "over it, or to 0 to load it",
                                      Shown(row.raw)),
                   .form = RawForm::kUnfit};
    } else if (bad && row.fields.size() == 1 && !row.bad_quote) {
      bad->error += "; if the line is a note below the data, set the option 'skipFooter' to 1";
    }
  }

  std::optional<BadRow> CheckShape(const CsvRow& row, bool is_utf8) const {
    if (row.bad_quote) {
      return BadRow{
          .column = NameOf(row.fields.size()),
          .error = Formatted("a quote is not closed at the end of its field in {}; double the quotes inside a "
                             "field, or set the option 'escape' or 'quote'",
                             Shown(row.raw))};
    }
    if (row.fields.size() != slots_.size()) {
      return BadRow{.error = Formatted("the row has {}{} field{}, but {} {}, in {}",
                                       row.fields.size() > kMaxColumns ? "at least " : "", row.fields.size(),
                                       row.fields.size() == 1 ? "" : "s",
                                       layout_.names.empty() ? "without a header it needs" : "the header has",
                                       slots_.size(), Shown(row.raw))};
    }
    if (slots_.size() > 1 && row.raw == layout_.header_text)
      return BadRow{.error = "the row repeats the header", .form = RawForm::kUnfit};
    for (size_t i = 0; !is_utf8 && i < row.fields.size(); ++i) {
      const std::string_view text = row.fields[i].Text();
      if (IsUtf8(text)) continue;
      return BadRow{.column = NameOf(i),
                    .error = Shown(text) + " is not valid in the file's encoding; check the option 'encoding'"};
    }
    return std::nullopt;
  }

  const CsvLayout& layout_;
  const CsvTokenizer& tokenizer_;
  FieldSlots slots_;
};

FileRows ReadOnce(const Input& input, const LoadTarget& target) {
  const ColumnMap columns(input, target);
  TextBlocks text(input);
  const CsvLayout layout = DetectLayout(text, input.settings, &columns);
  const std::vector<size_t> slots =
      layout.names.empty() ? ByPosition(columns, layout.width) : MatchHeader(layout, input, columns);
  if (layout.width > 0) columns.CheckEnough(slots);

  const CsvTokenizer tokenizer(layout.dialect);
  const FieldSlots fields = SlotsOfFields(layout, columns, slots);
  std::atomic<Clues>* clues = input.settings.values.clues;
  if (clues != nullptr && layout.dialect.separator == ";") *clues |= kShowsSemicolons;
  const BlockReader reader(layout, tokenizer, fields);
  FileRows file = ReadPieces(input, columns, "line", [&]() -> Piece {
    const auto block = NextBlock(text, tokenizer, input.settings.skip_footer.value_or(0));
    if (!block) return nullptr;
    const bool may_end_in_footer = text.Ended() && !input.settings.skip_footer;
    return [&reader, block, may_end_in_footer](PieceRows& rows) { reader.Read(*block, may_end_in_footer, rows); };
  });
  file.absent = columns.Absent(slots);
  const auto option = [](std::string_view text) {
    std::string escaped;
    for (const char c : text) escaped += c == '\\' || c == 0 ? Formatted("\\x{:02x}", c) : std::string(1, c);
    return escaped;
  };
  const CsvDialect& dialect = layout.dialect;
  file.spelling = {layout.header_text, option(dialect.separator), option({&dialect.quote, 1}),
                   option({&dialect.escape, 1})};
  return file;
}

FileRows Read(const Input& input, const LoadTarget& target) { return ReadByItsSpelling(input, target, ReadOnce); }

LoadTarget Describe(const Input& input) {
  TextBlocks text(input);
  const CsvLayout layout = DetectLayout(text, input.settings, nullptr);
  const CsvTokenizer tokenizer(layout.dialect);
  ValueRules rules = input.settings.values;
  if (rules.decimal == DecimalMark::kUnknown) rules.decimal = JudgeDecimalMark(text, tokenizer);
  std::vector<TypeGuess> guesses(layout.width);
  RunInOrder(input, [&]() -> OrderedWork {
    const auto block = NextBlock(text, tokenizer, input.settings.skip_footer.value_or(0));
    if (!block) return nullptr;
    return [&, block]() -> Merge {
      std::vector<TypeGuess> own(layout.width);
      std::string_view rest = block->Text();
      Arena arena;
      for (CsvRow row; tokenizer.Next(rest, arena, row);) {
        if (row.bad_quote || row.fields.size() != own.size() + layout.spare || row.raw == layout.header_text) continue;
        for (size_t i = 0; i < own.size(); ++i) own[i].Add(row.fields[i], rules);
      }
      return [&guesses, own = std::move(own)] {
        for (size_t i = 0; i < own.size(); ++i) guesses[i].Add(own[i]);
      };
    };
  });
  LoadTarget target;
  for (size_t i = 0; i < guesses.size(); ++i) {
    const std::string name = layout.names.empty() ? Formatted("column{}", i + 1) : layout.names[i];
    if (!name.empty()) guesses[i].AddColumn(name, target);
  }
  return target;
}

}  // namespace

Format CsvFormat() {
  return {.name = "CSV",
          .options = {"header", "sep", "quote", "escape", "nullValue", "lineSep", "multiLine", "encoding", "skip",
                      "skipFooter"},
          .read = Read,
          .describe = Describe};
}

}  // namespace moulin::format
