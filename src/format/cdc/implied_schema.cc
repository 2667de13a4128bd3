#include "format/cdc/implied_schema.h"

#include <algorithm>
#include <charconv>

#include "common/error.h"
#include "common/text/text.h"
#include "format/bytes/characters.h"

namespace moulin::format {
namespace {

using Kind = ConnectSchema::Kind;

/// Whether a number counts the days to a date from the year 1 to 9999, which neither 20260304 nor a timestamp does.
bool IsDayCount(std::string_view text) {
  const std::optional<int64_t> days = ParseInteger(text);
  return days && ((*days >= -719'162 && *days <= 2'932'896) || IsInfiniteDate(*days));
}

/// Whether text can be a decimal's bytes.
bool MayBeBase64(std::string_view text) {
  return !text.empty() && text.size() % 4 == 0 && text.find_first_of("-., ") == std::string_view::npos;
}

bool IsVariableDecimal(const Cell& value) {
  const std::string_view text = value.Text();
  return IsObject(value) && text.find("\"scale\"") != std::string_view::npos &&
         text.find("\"value\"") != std::string_view::npos && std::ranges::count(text, ':') == 2;
}

Mismatch DecodeHex(Cell& value, Arena& arena) {
  constexpr Mismatch kNotHex = "it is not hexadecimal";
  if (value.size % 2 != 0) return kNotHex;
  char* bytes = arena.Allocate(value.size / 2);
  for (size_t i = 0; i < value.size; i += 2) {
    uint8_t byte = 0;
    if (std::from_chars(value.data + i, value.data + i + 2, byte, 16).ptr != value.data + i + 2) return kNotHex;
    bytes[i / 2] = static_cast<char>(byte);
  }
  value = {{bytes, value.size / 2}, CellKind::kBytes};
  return {};
}

}  // namespace

ImpliedSchema::ImpliedSchema(const Properties& options) : has_date_format_(options.contains("dateFormat")) {
  for (const std::string& term : Split(PropertyOr(options, "timeUnit"), ',')) {
    const size_t equals = term.rfind('=');
    const bool is_named = equals != std::string::npos;
    const std::string unit =
        ParseChoice("timeUnit", Trim(term.substr(is_named ? equals + 1 : 0)), {"s", "ms", "us", "ns"});
    const std::map<std::string, int64_t> scales = {{"s", 0}, {"ms", 3}, {"us", 6}, {"ns", 9}};
    if (!time_scales_.emplace(Lower(Trim(term.substr(0, is_named ? equals : 0))), scales.at(unit)).second) {
      throw InputError("timeUnit gives two units for the same columns; write it like 'ms, created_at=us'");
    }
  }
  if (const auto mode = options.find("decimal.handling.mode"); mode != options.end()) {
    decimal_mode_ = ParseChoice(mode->first, mode->second, {"precise", "string", "double"});
  }
  if (const auto mode = options.find("binary.handling.mode"); mode != options.end()) {
    binary_mode_ = ParseChoice(mode->first, mode->second, {"bytes", "base64", "base64-url-safe", "hex"});
  }
}

std::optional<int64_t> ImpliedSchema::ScaleOf(std::string_view column) const {
  auto found = time_scales_.find(Lower(Trim(column)));
  if (found == time_scales_.end()) found = time_scales_.find("");
  return found == time_scales_.end() ? std::nullopt : std::optional(found->second);
}

Mismatch ImpliedSchema::Decode(ConnectReader& reader, Arena& arena, std::string_view column, const iceberg::Type& type,
                               Cell& value) const {
  using enum iceberg::TypeId;
  if (value.kind == CellKind::kNumber && (type.id == kTime || type.id == kTimestamp || type.id == kTimestampTz)) {
    const std::optional<int64_t> scale = ScaleOf(column);
    if (scale) return reader.Decode({.kind = type.id == kTime ? Kind::kTime : Kind::kTimestamp, .scale = scale}, value);
    if (has_date_format_) return {};
    return "a number does not say its unit in a message without a schema; set the option 'timeUnit' to ms, us or ns";
  }
  if (value.kind == CellKind::kNumber && type.id == kDate && IsDayCount(value.Text()) && !has_date_format_) {
    return reader.Decode({.kind = Kind::kDate}, value);
  }
  const bool is_number = type.id == kDecimal || type.id == kInt || type.id == kLong || type.IsFloating();
  if (value.kind == CellKind::kJson && (is_number || (type.id == kString && IsVariableDecimal(value)))) {
    return reader.Decode({.kind = Kind::kVariableDecimal}, value);
  }
  if (value.kind != CellKind::kString) return {};
  if (type.id == kBinary || type.id == kFixed) return DecodeBytes(value, false, arena);
  if (type.id == kDate || type.id == kTime) return reader.Decode({.kind = Kind::kUtcText}, value);
  if (type.id == kTimestamp || type.id == kTimestampTz) value = {PlainIsoText(value.Text()), value.kind};
  if (type.IsFloating()) RespellSpecialNumber(value);
  if (!is_number || type.IsFloating()) return {};
  if (decimal_mode_ == "precise") return reader.Decode({.kind = Kind::kDecimal, .scale = type.scale}, value);
  if (!decimal_mode_.empty() || type.id != kDecimal || !MayBeBase64(value.Text())) return {};
  return "it may be a decimal's bytes; set the option 'decimal.handling.mode' to the connector's, which is precise by "
         "default, and give the column the scale of the source's";
}

Mismatch ImpliedSchema::DecodeBytes(Cell& value, bool says_text, Arena& arena) const {
  const std::string_view text = value.Text();
  if (binary_mode_ == "hex") return DecodeHex(value, arena);
  // Short base64 is often all hexadecimal digits by chance, and is what comes by default.
  const size_t shortest = says_text ? 1 : 5;
  if (binary_mode_.empty() && text.size() >= shortest &&
      text.find_first_not_of("0123456789abcdef") == std::string_view::npos) {
    return "it may be hexadecimal or base64; set the option 'binary.handling.mode' to the connector's";
  }
  if (text.find_first_of("-_") != std::string_view::npos) {
    std::string standard(text);
    std::ranges::replace(standard, '-', '+');
    std::ranges::replace(standard, '_', '/');
    value = {arena.Keep(standard), value.kind};
  }
  return DecodeBase64(value, arena);
}

void RespellSpecialNumber(Cell& value) {
  if (value.Text() == "POSITIVE_INFINITY") value = {"Infinity", value.kind};
  if (value.Text() == "NEGATIVE_INFINITY") value = {"-Infinity", value.kind};
}

}  // namespace moulin::format
