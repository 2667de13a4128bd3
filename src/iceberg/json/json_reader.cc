#include "iceberg/json/json_reader.h"

#include <simdjson.h>

#include <bit>
#include <utility>

#include "common/error.h"

namespace moulin::iceberg {
namespace {

using simdjson::dom::element;

constexpr size_t kMaxDepth = 1000;

element Of(const std::array<uint64_t, 2>& handle) { return std::bit_cast<element>(handle); }

}  // namespace

JsonValue JsonValue::Parse(std::string_view text) {
  const auto document = std::make_shared<simdjson::dom::document>();
  simdjson::dom::parser parser;
  element root;
  simdjson::error_code error = parser.allocate(text.size(), kMaxDepth + 1);
  if (error == simdjson::SUCCESS) error = parser.parse_into_document(*document, text.data(), text.size()).get(root);
  if (error == simdjson::DEPTH_ERROR) throw CorruptError("the JSON nests more than {} levels deep", kMaxDepth);
  if (error != simdjson::SUCCESS)
    throw CorruptError("the JSON is malformed or cut short: {}", simdjson::error_message(error));
  return {document, std::bit_cast<Handle>(root), "(top level)"};
}

bool JsonValue::IsString() const { return Of(handle_).is_string(); }
bool JsonValue::IsArray() const { return Of(handle_).is_array(); }

bool JsonValue::Bool() const {
  Expect(Of(handle_).is_bool(), "true or false");
  return Of(handle_).get_bool().value_unsafe();
}

int32_t JsonValue::Int() const {
  const int64_t value = Long();
  Expect(std::in_range<int32_t>(value), "a 32-bit integer");
  return static_cast<int32_t>(value);
}

int64_t JsonValue::Long() const {
  Expect(Of(handle_).is_int64(), "an integer of at most 64 bits");
  return Of(handle_).get_int64().value_unsafe();
}

std::string JsonValue::String() const {
  Expect(IsString(), "a string");
  return std::string(Of(handle_).get_string().value_unsafe());
}

std::vector<JsonValue> JsonValue::Items() const {
  Expect(IsArray(), "an array");
  const simdjson::dom::array array = Of(handle_).get_array().value_unsafe();
  std::vector<JsonValue> items;
  items.reserve(array.size());
  for (const element item : array) items.push_back({document_, std::bit_cast<Handle>(item), key_});
  return items;
}

std::vector<JsonValue> JsonValue::Members() const {
  Expect(Of(handle_).is_object(), "an object");
  const simdjson::dom::object object = Of(handle_).get_object().value_unsafe();
  std::vector<JsonValue> members;
  members.reserve(object.size());
  for (const auto [key, value] : object) members.push_back({document_, std::bit_cast<Handle>(value), key});
  return members;
}

std::optional<JsonValue> JsonValue::Find(std::string_view key) const {
  Expect(Of(handle_).is_object(), "an object");
  const simdjson::dom::object object = Of(handle_).get_object().value_unsafe();
  for (const auto [name, value] : object) {
    if (name == key && !value.is_null()) return JsonValue(document_, std::bit_cast<Handle>(value), name);
  }
  return std::nullopt;
}

JsonValue JsonValue::Get(std::string_view key) const {
  std::optional<JsonValue> member = Find(key);
  if (!member) throw CorruptError("'{}' is missing from '{}'", key, key_);
  return std::move(*member);
}

std::optional<int32_t> JsonValue::FindInt(std::string_view key) const {
  const std::optional<JsonValue> member = Find(key);
  return member ? std::optional(member->Int()) : std::nullopt;
}

std::optional<int64_t> JsonValue::FindLong(std::string_view key) const {
  const std::optional<JsonValue> member = Find(key);
  return member ? std::optional(member->Long()) : std::nullopt;
}

std::optional<std::string> JsonValue::FindString(std::string_view key) const {
  const std::optional<JsonValue> member = Find(key);
  return member ? std::optional(member->String()) : std::nullopt;
}

std::vector<JsonValue> JsonValue::FindItems(std::string_view key) const {
  const std::optional<JsonValue> member = Find(key);
  return member ? member->Items() : std::vector<JsonValue>();
}

std::string JsonValue::Text() const { return simdjson::minify(Of(handle_)); }

void JsonValue::Expect(bool holds, std::string_view type) const {
  if (!holds) throw CorruptError("expected {} in '{}'", type, key_);
}

}  // namespace moulin::iceberg
