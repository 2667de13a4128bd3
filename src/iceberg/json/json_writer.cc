#include "iceberg/json/json_writer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/error.h"
#include "common/text/utf8.h"

namespace moulin::iceberg {
namespace {

constexpr std::array<bool, 256> kIsPlain = [] {
  std::array<bool, 256> plain{};
  for (size_t c = ' '; c < 0x80; ++c) plain[c] = c != '"' && c != '\\';
  return plain;
}();

void AppendEscaped(std::string_view value, std::string& out) {
  for (size_t at = 0; at < value.size();) {
    const std::optional<CodePoint> next = FirstCodePoint(value.substr(at));
    if (!next) throw InputError("the text after '{}' is not UTF-8, which table metadata must be", value.substr(0, at));
    if (next->value < ' ') {
      out += Formatted("\\u{:04x}", static_cast<uint32_t>(next->value));
    } else {
      if (next->value == '"' || next->value == '\\') out += '\\';
      out += value.substr(at, next->size);
    }
    at += next->size;
  }
}

}  // namespace

JsonWriter& JsonWriter::Key(std::string_view key) {
  String(key);
  text_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::String(std::string_view value) {
  StartValue();
  text_ += '"';
  if (std::ranges::all_of(value, [](char c) { return kIsPlain[static_cast<unsigned char>(c)]; })) {
    text_ += value;
  } else {
    AppendEscaped(value, text_);
  }
  text_ += '"';
  return *this;
}

JsonWriter& JsonWriter::Number(int64_t value) {
  std::array<char, 20> digits{};
  return Raw({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr});
}

JsonWriter& JsonWriter::Raw(std::string_view json) {
  StartValue();
  text_ += json;
  return *this;
}

JsonWriter& JsonWriter::Open(char bracket) {
  StartValue();
  text_ += bracket;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Close(char bracket) {
  text_ += bracket;
  needs_comma_ = true;
  return *this;
}

void JsonWriter::StartValue() {
  if (needs_comma_) text_ += ',';
  needs_comma_ = true;
}

}  // namespace moulin::iceberg
