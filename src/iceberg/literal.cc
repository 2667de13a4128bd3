#include "iceberg/literal.h"

#include <cmath>
#include <type_traits>

#include "common/error.h"
#include "common/text/utf8.h"
#include "iceberg/bytes.h"
#include "iceberg/transform.h"

namespace moulin::iceberg {
namespace {

std::strong_ordering CompareDoubles(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) <=> std::isnan(b);
  if (a == b) return std::signbit(b) <=> std::signbit(a);
  return a < b ? std::strong_ordering::less : std::strong_ordering::greater;
}

Int128 FromBigEndian(std::string_view bytes) {
  Int128 value = static_cast<signed char>(bytes.front()) < 0 ? -1 : 0;
  for (const char byte : bytes) value = (value << 8) | static_cast<unsigned char>(byte);
  return value;
}

bool IsValidLength(const Type& type, size_t length) {
  switch (type.id) {
    case TypeId::kBoolean:
      return length == 1;
    case TypeId::kInt:
    case TypeId::kDate:
    case TypeId::kFloat:
      return length == 4;
    case TypeId::kLong:
    case TypeId::kDouble:
      return length == 4 || length == 8;
    case TypeId::kTime:
    case TypeId::kTimestamp:
    case TypeId::kTimestampTz:
      return length == 8;
    case TypeId::kDecimal:
      return length >= 1 && length <= sizeof(Int128);
    case TypeId::kUuid:
      return length == 16;
    case TypeId::kFixed:  // Some writers truncate its bounds.
      return length <= static_cast<size_t>(type.length);
    default:
      return !type.IsNested();
  }
}

bool HasTruncatedBounds(const Type& type, const Literal& value) {
  return (type.id == TypeId::kString || type.id == TypeId::kBinary) && !IsNull(value);
}

std::optional<Literal> BinaryAfter(std::string_view prefix) {
  const size_t last = prefix.find_last_not_of('\xFF');
  if (last == std::string_view::npos) return std::nullopt;
  std::string bound(prefix.substr(0, last + 1));
  bound.back() = static_cast<char>(static_cast<unsigned char>(bound.back()) + 1);
  return bound;
}

std::optional<Literal> StringAfter(std::string_view prefix) {
  for (size_t at = prefix.size(); at-- > 0;) {
    const std::optional<CodePoint> last = FirstCodePoint(prefix.substr(at));
    if (!last || last->value == kLastCodePoint) continue;
    const char32_t next = last->value + 1 == kFirstSurrogate ? kLastSurrogate + 1 : last->value + 1;
    return std::string(prefix.substr(0, at)) + ToUtf8(next);
  }
  return std::nullopt;
}

}  // namespace

std::strong_ordering Compare(const Literal& a, const Literal& b) {
  if (a.index() != b.index()) return a.index() <=> b.index();
  return std::visit(
      [&]<typename Value>(const Value& value) -> std::strong_ordering {
        if constexpr (std::is_same_v<Value, double>) {
          return CompareDoubles(value, std::get<double>(b));
        } else {
          return value <=> std::get<Value>(b);
        }
      },
      a);
}

std::string ToBytes(const Type& type, const Literal& value) {
  switch (type.id) {
    case TypeId::kBoolean:
      return ToLittleEndian(std::get<bool>(value));
    case TypeId::kInt:
    case TypeId::kDate:
      return ToLittleEndian(static_cast<int32_t>(std::get<int64_t>(value)));
    case TypeId::kLong:
    case TypeId::kTime:
    case TypeId::kTimestamp:
    case TypeId::kTimestampTz:
      return ToLittleEndian(std::get<int64_t>(value));
    case TypeId::kFloat:
      return ToLittleEndian(static_cast<float>(std::get<double>(value)));
    case TypeId::kDouble:
      return ToLittleEndian(std::get<double>(value));
    case TypeId::kDecimal:
      return ToBigEndian(std::get<Int128>(value), TwosComplementSize(std::get<Int128>(value)));
    case TypeId::kString:
    case TypeId::kUuid:
    case TypeId::kFixed:
    case TypeId::kBinary:
      return std::get<std::string>(value);
    default:
      throw BugError("a {} has no single-value form", TypeName(type));
  }
}

Literal FromBytes(const Type& type, std::string_view bytes) {
  if (!IsValidLength(type, bytes.size())) {
    throw CorruptError("a value of {} bytes cannot be of type {}", bytes.size(), TypeName(type));
  }
  switch (type.id) {
    case TypeId::kBoolean:
      return bytes.front() != 0;
    case TypeId::kInt:
    case TypeId::kDate:
    case TypeId::kLong:
    case TypeId::kTime:
    case TypeId::kTimestamp:
    case TypeId::kTimestampTz:
      return bytes.size() == 4 ? int64_t{FromLittleEndian<int32_t>(bytes)} : FromLittleEndian<int64_t>(bytes);
    case TypeId::kFloat:
    case TypeId::kDouble:
      return bytes.size() == 4 ? double{FromLittleEndian<float>(bytes)} : FromLittleEndian<double>(bytes);
    case TypeId::kDecimal:
      return FromBigEndian(bytes);
    default:
      return std::string(bytes);
  }
}

Literal TruncateLowerBound(const Type& type, const Literal& value, int width) {
  if (!HasTruncatedBounds(type, value)) return value;
  return std::string(TruncateBytes(type.id, std::get<std::string>(value), width));
}

std::optional<Literal> TruncateUpperBound(const Type& type, const Literal& value, int width) {
  if (!HasTruncatedBounds(type, value)) return value;
  const auto& whole = std::get<std::string>(value);
  const std::string_view prefix = TruncateBytes(type.id, whole, width);
  if (prefix.size() == whole.size()) return value;
  return type.id == TypeId::kString ? StringAfter(prefix) : BinaryAfter(prefix);
}

}  // namespace moulin::iceberg
