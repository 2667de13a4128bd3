#include "server/postgres/values/literals.h"

#include <charconv>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::server::postgres {
namespace {

[[noreturn]] void RefuseLiteral(std::string_view text, std::string_view type) {
  constexpr size_t kMostShown = 60;
  throw InputError(sql_state::kBadText, "'{}' is no {}", OnOneLine(text.substr(0, kMostShown)), type);
}

/// Absent unless all of `digits` are one byte's.
std::optional<char> ByteOf(std::string_view digits, size_t count, int base) {
  unsigned char byte = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), byte, base);
  return error == std::errc() && end == digits.data() + count ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

}  // namespace

bool ParseBoolean(std::string_view text) {
  const std::string word = Lower(Trim(text));
  const auto begins = [&](std::string_view whole) { return !word.empty() && whole.starts_with(word); };
  if (begins("true") || begins("yes") || word == "on" || word == "1") return true;
  if (begins("false") || begins("no") || word == "of" || word == "off" || word == "0") return false;
  RefuseLiteral(text, "boolean");
}

int64_t ParseWhole(std::string_view text) {
  std::string_view digits = Trim(text);
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error == std::errc::result_out_of_range)
    throw InputError(sql_state::kOutOfRange, "a whole number is out of range");
  if (error != std::errc() || end != digits.data() + digits.size()) RefuseLiteral(text, "whole number");
  return value;
}

std::string ParseBytea(std::string_view text) {
  const bool is_hex = text.starts_with("\\x");
  std::string bytes;
  for (std::string_view rest = text.substr(is_hex ? 2 : 0); !rest.empty();) {
    size_t size = 1;
    std::optional<char> byte = rest[0];
    if (is_hex && Trim(rest.substr(0, 1)).empty()) {
      rest.remove_prefix(1);
      continue;
    }
    if (is_hex || rest.starts_with("\\\\")) {
      size = 2;
      if (is_hex) byte = ByteOf(rest.substr(0, 2), 2, 16);
    } else if (rest[0] == '\\') {
      size = 4;
      byte = ByteOf(rest.substr(1, 3), 3, 8);
    }
    if (!byte) RefuseLiteral(text, "bytea");
    bytes += *byte;
    rest.remove_prefix(size);
  }
  return bytes;
}

std::string TimeForDuckDb(std::string_view text, bool has_zone) {
  std::string time(Trim(text));
  const size_t era = time.find(" BC");
  if (era != std::string::npos) time.erase(era, 3);
  const size_t colon = time.find(':');
  // Of a date, a zone follows a space. Of a time of day, it follows the digits.
  size_t zone = std::min(time.find(" +"), time.find(" -"));
  if (colon < zone) zone = time.find_first_of("+-Z", colon);
  if (!has_zone && zone != std::string::npos) time = std::string(Trim(time.substr(0, zone)));
  if (era != std::string::npos) time.insert(std::min(time.find_first_of(" T"), time.size()), " (BC)");
  return time;
}

}  // namespace moulin::server::postgres
