#include "server/postgres/values/numeric.h"

#include <cstdint>

#include "server/postgres/wire/bytes.h"

namespace moulin::server::postgres {
namespace {

constexpr uint16_t kNegative = 0x4000;
constexpr int kGroup = 4;
/// Ours hold no more than 38, so this only keeps a few bytes from becoming many.
constexpr int kMostDigits = 1000;

}  // namespace

void PutNumeric(std::string& out, std::string_view decimal) {
  const bool is_negative = decimal.starts_with('-');
  decimal.remove_prefix(is_negative ? 1 : 0);
  const auto size = static_cast<int>(decimal.size());
  const int point = static_cast<int>(std::min(decimal.find('.'), decimal.size()));
  const int scale = std::max(size - point - 1, 0);
  // Of the group that counts 10,000 to the power of `weight`.
  const auto group_at = [&](int weight) {
    int value = 0;
    for (int power = (weight * kGroup) + kGroup - 1; power >= weight * kGroup; --power) {
      const int at = power >= 0 ? point - 1 - power : point - power;
      value = (value * 10) + (at >= 0 && at < size ? decimal[at] - '0' : 0);
    }
    return static_cast<int16_t>(value);
  };
  int first = (point - 1) / kGroup;
  int last = -((scale + kGroup - 1) / kGroup);
  while (first >= last && group_at(first) == 0) --first;
  while (first >= last && group_at(last) == 0) ++last;
  const bool is_zero = first < last;
  Put(out, static_cast<int16_t>(is_zero ? 0 : first - last + 1));
  Put(out, static_cast<int16_t>(is_zero ? 0 : first));
  Put<uint16_t>(out, is_negative && !is_zero ? kNegative : 0);
  Put(out, static_cast<uint16_t>(scale));
  for (int weight = first; weight >= last; --weight) Put(out, group_at(weight));
}

std::string NumericAsText(std::string_view bytes) {
  ByteReader reader(bytes, sql_state::kBadBinary);
  const int count = reader.Take<uint16_t>();
  const int first = reader.Take<int16_t>();
  const auto sign = reader.Take<uint16_t>();
  const int scale = reader.Take<uint16_t>();
  if (sign == 0xC000 || sign == 0xD000 || sign == 0xF000)
    return sign == 0xC000 ? "NaN" : sign == 0xD000 ? "Infinity" : "-Infinity";
  if ((sign != 0 && sign != kNegative) || reader.Left() != 2 * static_cast<size_t>(count))
    throw InputError(sql_state::kBadBinary, "these bytes are no numeric");
  if (first * kGroup > kMostDigits || scale > kMostDigits)
    throw InputError(sql_state::kOutOfRange, "a numeric has at most {} digits before and after its point", kMostDigits);
  std::string whole;
  std::string fraction;
  for (int weight = std::max(first, 0); weight >= 0 || std::ssize(fraction) < scale; --weight) {
    const int group = weight <= first && reader.Left() > 0 ? reader.Take<uint16_t>() : 0;
    if (group > 9999) throw InputError(sql_state::kBadBinary, "these bytes are no numeric");
    (weight >= 0 ? whole : fraction) += Formatted("{:04}", group);
  }
  whole.erase(0, std::min(whole.find_first_not_of('0'), whole.size() - 1));
  return (sign == kNegative ? "-" : "") + whole + (scale > 0 ? "." + fraction.substr(0, scale) : "");
}

}  // namespace moulin::server::postgres
