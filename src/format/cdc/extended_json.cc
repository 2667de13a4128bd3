#include "format/cdc/extended_json.h"

#include "common/format.h"
#include "common/text/text.h"
#include "format/bytes/characters.h"
#include "format/cdc/connect_schema.h"

namespace moulin::format {

Mismatch ExtendedJson::ReadDocument(const Cell& text, std::vector<Member>& fields) {
  const std::string_view json = arena_.Keep(Strip(text.Text()), kPadding);
  if (!json.starts_with('{')) return "it is not a JSON object";
  if (const Mismatch problem = parser_.SplitRow(json, arena_, fields); !problem.empty()) return problem;
  for (Member& field : fields) field.value = Plain(field.value);
  return {};
}

Mismatch ExtendedJson::ReadValue(const Cell& text, Cell& value) {
  std::vector<Member> items;
  const Mismatch problem = parser_.Split(arena_.Keep(Formatted("[{}]", text.Text()), kPadding), arena_, items);
  if (!problem.empty() || items.size() != 1) return "it is not one JSON value";
  value = Plain(items.front().value);
  return {};
}

Cell ExtendedJson::Plain(const Cell& value) {
  if (value.kind != CellKind::kJson || value.Text().find("\"$") == std::string_view::npos) return value;
  std::vector<Member> members;
  parser_.Split(value.Text(), arena_, members);
  const bool is_object = IsObject(value);
  if (const std::optional<Cell> inner = is_object ? Unwrapped(members) : std::nullopt) return *inner;
  std::string json;
  for (const Member& member : members) {
    json += (json.empty() ? "" : ",") + (is_object ? QuoteJson(member.key) + ':' : "") + JsonOf(Plain(member.value));
  }
  return {arena_.Keep(is_object ? '{' + json + '}' : '[' + json + ']', kPadding), CellKind::kJson};
}

std::optional<Cell> ExtendedJson::Unwrapped(const std::vector<Member>& members) {
  if (members.empty() || members.size() > 2) return std::nullopt;
  const auto& [name, inner, escaped] = members.front();
  if (name == "$binary") {
    if (!IsObject(inner)) return inner;
    std::vector<Member> parts;
    parser_.Split(inner.Text(), arena_, parts);
    return ValueOf(parts, "base64");
  }
  if (members.size() > 1) return std::nullopt;
  if (name == "$oid" || name == "$symbol" || name == "$uuid") return inner;
  if (name == "$undefined") return Cell();
  if (name == "$numberInt" || name == "$numberLong" || name == "$numberDouble" || name == "$numberDecimal") {
    const bool is_finite = inner.size > 0 && IsDigit(inner.Text().back()) && parser_.Check(inner.Text()).empty();
    return is_finite ? Cell(inner.Text(), CellKind::kNumber) : inner;
  }
  if (name != "$date") return std::nullopt;
  Cell date = Plain(inner);
  if (date.kind != CellKind::kNumber) return date;
  const Mismatch problem =
      ConnectReader(parser_, arena_).Decode({.kind = ConnectSchema::Kind::kTimestamp, .scale = 3}, date);
  if (!problem.empty()) return std::nullopt;
  std::string text(date.Text());
  if (const size_t space = text.find(' '); space != std::string::npos) text.replace(space, 1, "T") += 'Z';
  return Cell(arena_.Keep(text), CellKind::kString);
}

}  // namespace moulin::format
