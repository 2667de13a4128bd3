#include "sql/exchange/printers.h"

#include <duckdb.hpp>
#include <utf8proc_wrapper.hpp>

#include "columnar/json_text.h"
#include "columnar/vectors.h"
#include "common/format.h"
#include "common/text/text.h"

namespace moulin::sql {
namespace {

using Names = std::vector<std::string>;

/// Calls `visit(row, text)` for each value of a column that is not NULL.
template <typename Visit>
void ForEachText(duckdb::ClientContext& context, duckdb::Vector& values, size_t count, const Visit& visit) {
  duckdb::Vector texts(duckdb::LogicalType::VARCHAR);
  duckdb::VectorOperations::Cast(context, values, texts, count);
  columnar::ForEachStored<duckdb::string_t>(texts, count,
                                            [&](size_t row, const auto& text) { visit(row, columnar::View(text)); });
}

class Printer : public ResultSink {
 public:
  explicit Printer(Terminal& output) : output_(output) {}

  void Begin(const Names& names) override { names_ = names; }
  void End() override { output_.Flush(); }
  void Note(const std::string& text) override { output_.Note(text); }

 protected:
  Terminal& output_;
  Names names_;
};

class CsvPrinter final : public Printer {
 public:
  CsvPrinter(Terminal& output, bool one_header) : Printer(output), one_header_(one_header) {}

  void Begin(const Names& names) override {
    header_due_ = header_due_ || !one_header_ || names != names_;
    names_ = names;
  }

  void Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) override {
    PrintHeader();
    std::vector<std::string> lines(batch.size());
    for (size_t i = 0; i < names_.size(); ++i) {
      ForEachText(context, batch.data[i], batch.size(),
                  [&](size_t row, std::string_view text) { Append(lines[row], text); });
      for (std::string& line : lines) line += i + 1 < names_.size() ? ',' : '\n';
    }
    for (const std::string& line : lines) output_.Write(line);
  }

  void End() override {
    if (!one_header_) PrintHeader();
    Printer::End();
  }

 private:
  // NULL is nothing, so empty text has to be quoted.
  static void Append(std::string& line, std::string_view text) {
    const bool plain = !text.empty() && text.find_first_of(",\"\r\n") == std::string_view::npos;
    line += plain ? text : std::string_view(QuoteName(text));
  }

  void PrintHeader() {
    if (!std::exchange(header_due_, false)) return;
    std::string line;
    for (size_t i = 0; i < names_.size(); ++i) {
      Append(line, names_[i]);
      line += i + 1 < names_.size() ? ',' : '\n';
    }
    output_.Write(line);
  }

  bool one_header_;
  bool header_due_ = true;
};

class JsonPrinter final : public Printer {
 public:
  using Printer::Printer;

  // A reader would keep only one of two values with the same name.
  void Begin(const Names& names) override {
    names_.clear();
    std::set<std::string> taken;
    for (const std::string& name : names) {
      names_.push_back(name);
      for (int copy = 1; !taken.insert(names_.back()).second; ++copy) names_.back() = Formatted("{}_{}", name, copy);
    }
  }

  void Rows(duckdb::ClientContext& /*context*/, duckdb::DataChunk& batch) override {
    for (const std::string& object : columnar::JsonObjects(batch, names_)) output_.Write(object + "\n");
  }
};

class TablePrinter final : public Printer {
 public:
  using Printer::Printer;

  void Begin(const Names& names) override {
    names_ = names;
    std::ranges::transform(names_, names_.begin(), OnOneLine);
    widths_.clear();
    numeric_.assign(names.size(), false);
    rows_.clear();
    count_ = 0;
  }

  void Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) override {
    const size_t first = rows_.size();
    rows_.resize(first + batch.size(), Names(names_.size(), "NULL"));
    count_ += static_cast<int64_t>(batch.size());
    // A lone value, such as a plan or a statement, reads better on its own lines.
    lone_ = count_ == 1 && (names_.size() == 1 || names_.front() == "explain_key");
    for (size_t i = 0; i < names_.size(); ++i) {
      numeric_[i] = batch.data[i].GetType().IsNumeric();
      ForEachText(context, batch.data[i], batch.size(),
                  [&](size_t row, std::string_view text) { rows_[first + row][i] = text; });
    }
    // The widths come from the first rows, so that a long result need not be held.
    constexpr size_t kMostHeld = 10'000;
    if (rows_.size() >= kMostHeld) PrintRows();
  }

  void End() override {
    if (lone_ && count_ == 1 && rows_[0].back().find('\n') != std::string::npos) {
      for (const std::string& line : Lines(rows_[0].back())) output_.Write(OnOneLine(line) + "\n");
    } else {
      PrintRows();
      PrintRule("└", "┴", "┘");
      output_.Write(Counted(count_, "row") + "\n");
    }
    Printer::End();
  }

 private:
  static Names Lines(const std::string& text) {
    const auto lines = duckdb::StringUtil::Split(text, '\n');
    return {lines.begin(), lines.end()};
  }

  static size_t Width(const std::string& text) { return duckdb::Utf8Proc::RenderWidth(text); }

  void PrintRows() {
    for (Names& row : rows_) std::ranges::transform(row, row.begin(), OnOneLine);
    if (widths_.empty()) {
      std::ranges::transform(names_, std::back_inserter(widths_), Width);
      for (const Names& row : rows_) {
        for (size_t i = 0; i < row.size(); ++i) widths_[i] = std::max(widths_[i], Width(row[i]));
      }
      PrintRule("┌", "┬", "┐");
      PrintRow(names_);
      PrintRule("├", "┼", "┤");
    }
    for (const Names& row : std::exchange(rows_, {})) PrintRow(row);
  }

  void PrintRow(const Names& row) {
    std::string line = "│";
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths_[i] - std::min(widths_[i], Width(row[i])), ' ');
      line += " " + (numeric_[i] ? padding + row[i] : row[i] + padding) + " │";
    }
    output_.Write(line + "\n");
  }

  void PrintRule(const std::string& left, const std::string& middle, const std::string& right) {
    Names pieces;
    for (const size_t width : widths_) pieces.push_back(duckdb::StringUtil::Repeat("─", width + 2));
    output_.Write(left + Join(pieces, middle) + right + "\n");
  }

  std::vector<size_t> widths_;
  std::vector<bool> numeric_;
  std::vector<Names> rows_;
  int64_t count_ = 0;
  bool lone_ = false;
};

}  // namespace

std::unique_ptr<ResultSink> NewPrinter(const std::string& format, Terminal& output, bool one_header) {
  if (format == "csv") return std::make_unique<CsvPrinter>(output, one_header);
  if (format == "jsonl") return std::make_unique<JsonPrinter>(output);
  return std::make_unique<TablePrinter>(output);
}

}  // namespace moulin::sql
