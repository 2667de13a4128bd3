#include "iceberg/json/json_writer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/error.h"
#include "common/text/text.h"
#include "common/text/utf8.h"

namespace moulin::iceberg {

JsonWriter& JsonWriter::Key(std::string_view key) {
  String(key);
  text_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::String(std::string_view value) {
  if (!IsUtf8(value)) throw InputError("the text '{}' is not UTF-8, which table metadata must be", ValidUtf8(value));
  StartValue();
  AppendQuotedJson(value, text_);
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
