#include "erase/traces.h"

#include <duckdb.hpp>

#include "common/text/text.h"

namespace moulin::erase {
namespace {

/// From this many bytes on, a value is hardly in a text by chance.
constexpr size_t kLongValue = 8;
/// A longer value is known by its start.
constexpr int kMostWords = 16;

bool IsLetter(char byte) { return std::isalpha(static_cast<uint8_t>(byte)) != 0 || static_cast<uint8_t>(byte) >= 0x80; }
bool IsOfWord(char byte) { return IsLetter(byte) || (byte >= '0' && byte <= '9'); }

/// Reads a text's words in turn, and hashes all that it has read.
struct WordReader {
  std::string_view text;
  size_t end = 0;
  size_t begin = 0;
  size_t hash = 0;
  int words = 0;

  bool Next() {
    const auto first = std::find_if(text.begin() + end, text.end(), IsOfWord);
    if (first == text.end()) return false;
    begin = first - text.begin();
    end = std::find_if_not(first, text.end(), IsOfWord) - text.begin();
    constexpr size_t kOdd = 0x9E3779B97F4A7C15;
    hash = (hash * kOdd) + std::hash<std::string>()(Lower(text.substr(begin, end - begin)));
    ++words;
    return true;
  }
};

Strength StrengthOf(std::string_view value) {
  if (value.size() >= kLongValue) return Strength::kTelling;
  return value.size() >= 3 && std::ranges::any_of(value, IsLetter) ? Strength::kLikely : Strength::kFaint;
}

}  // namespace

void Traces::Add(std::string_view value, Strength strength) {
  Strength* whole = nullptr;
  for (WordReader reader{value}; reader.words < kMostWords && reader.Next();) whole = &starts_[reader.hash];
  if (whole != nullptr) *whole = std::max(*whole, strength);
}

void Traces::AddLiteral(std::string_view value) { Add(value, std::min(StrengthOf(value), Strength::kLikely)); }

void Traces::AddValues(const table::ErasedRows& rows, const columnar::Fields& tested) {
  const table::Definition& definition = rows.GetTable().definition;
  for (const iceberg::Field& column : definition.columns) {
    const bool is_text = column.type.id == iceberg::TypeId::kString || column.type.id == iceberg::TypeId::kUuid;
    if (column.type.IsNested() || (!is_text && !definition.IsKey(column.id) && !iceberg::FindField(tested, column.id)))
      continue;
    const bool names_rows = definition.IsKey(column.id) || (is_text && iceberg::FindField(tested, column.id));
    rows.OwnValues({column}).ForEach([&](duckdb::DataChunk& batch) {
      for (size_t row = 0; row < batch.size(); ++row) {
        const duckdb::Value value = batch.GetValue(0, row);
        if (value.IsNull()) continue;
        const std::string text = value.ToString();
        // A town or a date is long too, and yet many rows that are not in the table have it.
        const Strength most = names_rows || text.find('@') != std::string::npos ? Strength::kTelling
                              : is_text                                         ? Strength::kLikely
                                                                                : Strength::kFaint;
        Add(text, std::min(most, StrengthOf(text)));
      }
    });
  }
}

std::pair<size_t, size_t> Traces::Find(std::string_view text, size_t from, Strength least) const {
  for (WordReader first{text, from}; !starts_.empty() && first.Next(); first = {text, first.end}) {
    size_t end = 0;
    WordReader reader = first;
    for (auto found = starts_.find(reader.hash); found != starts_.end();
         found = reader.Next() ? starts_.find(reader.hash) : starts_.end()) {
      if (found->second >= least) end = reader.end;
    }
    if (end > 0) return {first.begin, end};
  }
  return {text.size(), text.size()};
}

bool Traces::AreIn(std::string_view text, Strength least) const { return Find(text, 0, least).first < text.size(); }

std::string Traces::Hidden(std::string_view text, Strength least) const {
  std::string shown;
  for (size_t done = 0; done < text.size();) {
    const auto [begin, end] = Find(text, done, least);
    shown.append(text, done, begin - done).append(begin < end ? kErased : "");
    done = end;
  }
  return shown;
}

}  // namespace moulin::erase
