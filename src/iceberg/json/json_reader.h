#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace moulin::iceberg {

/// A value in parsed JSON text. Cheap to copy, and keeps the parsed document alive.
/// Asking for a type that the value does not have throws a CorruptError that names its key.
class JsonValue {
 public:
  /// Throws CorruptError for text that is not JSON, or that nests too deeply to walk by recursion.
  static JsonValue Parse(std::string_view text);

  /// The key of this value, or of the nearest value around it that has one.
  std::string_view Key() const { return key_; }

  bool IsString() const;
  bool IsArray() const;

  bool Bool() const;
  int32_t Int() const;
  int64_t Long() const;
  std::string String() const;
  std::vector<JsonValue> Items() const;
  std::vector<JsonValue> Members() const;

  /// A member of an object. One that is null counts as absent, for which Get throws.
  std::optional<JsonValue> Find(std::string_view key) const;
  JsonValue Get(std::string_view key) const;
  std::optional<int32_t> FindInt(std::string_view key) const;
  std::optional<int64_t> FindLong(std::string_view key) const;
  std::optional<std::string> FindString(std::string_view key) const;
  /// The items of a member that is an array; none if it is absent.
  std::vector<JsonValue> FindItems(std::string_view key) const;

  /// The value as compact JSON text.
  std::string Text() const;

 private:
  /// The parser's handle on a value. It and the document are untyped, so that only one source compiles the parser.
  using Handle = std::array<uint64_t, 2>;

  JsonValue(std::shared_ptr<const void> document, Handle handle, std::string_view key)
      : document_(std::move(document)), handle_(handle), key_(key) {}
  void Expect(bool holds, std::string_view type) const;

  std::shared_ptr<const void> document_;
  Handle handle_;
  std::string_view key_;
};

}  // namespace moulin::iceberg
