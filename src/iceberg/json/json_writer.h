#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace moulin::iceberg {

/// Appends compact JSON text, with the commas in place. The caller balances the brackets.
class JsonWriter {
 public:
  explicit JsonWriter(size_t expected_size = 0) { text_.reserve(expected_size); }

  JsonWriter& BeginObject() { return Open('{'); }
  JsonWriter& EndObject() { return Close('}'); }
  JsonWriter& BeginArray() { return Open('['); }
  JsonWriter& EndArray() { return Close(']'); }

  /// These two throw InputError for text that is not UTF-8, as no reader would accept the result.
  JsonWriter& Key(std::string_view key);
  JsonWriter& String(std::string_view value);

  JsonWriter& Number(int64_t value);
  JsonWriter& Bool(bool value) { return Raw(value ? "true" : "false"); }
  /// A value that is JSON text already.
  JsonWriter& Raw(std::string_view json);

  /// Leaves the writer spent.
  std::string Finish() { return std::move(text_); }

 private:
  JsonWriter& Open(char bracket);
  JsonWriter& Close(char bracket);
  void StartValue();

  std::string text_;
  bool needs_comma_ = false;
};

}  // namespace moulin::iceberg
