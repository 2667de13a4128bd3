#include "iceberg/transform.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "iceberg/calendar.h"

namespace moulin::iceberg {
namespace {

/// In the order of TransformKind.
constexpr std::array<std::string_view, 8> kKindNames = {"identity", "bucket", "truncate", "year",
                                                        "month",    "day",    "hour",     "void"};

bool HasParameter(TransformKind kind) { return kind == TransformKind::kBucket || kind == TransformKind::kTruncate; }

bool IsTimestamp(TypeId id) { return id == TypeId::kTimestamp || id == TypeId::kTimestampTz; }

int32_t Hash(const Literal& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return HashLong(*integer);
  if (const auto* unscaled = std::get_if<Int128>(&value)) return HashDecimal(*unscaled);
  return HashBytes(std::get<std::string>(value));
}

int64_t TruncateInteger(TypeId source, int64_t value, int32_t width) {
  // Just above the type's minimum the result wraps, as Java's does. Other engines look for the row where Java puts it.
  const uint64_t truncated = static_cast<uint64_t>(value) - static_cast<uint64_t>(FloorMod(value, width));
  return source == TypeId::kInt ? static_cast<int32_t>(truncated) : static_cast<int64_t>(truncated);
}

int64_t DaysOf(TypeId source, int64_t value) {
  return source == TypeId::kDate ? value : FloorDiv(value, kMicrosPerDay);
}

int64_t MonthsSinceEpoch(const CivilDate& date) { return ((date.year - kEpochYear) * 12) + date.month - 1; }

}  // namespace

std::string TransformName(const Transform& transform) {
  const std::string_view name = kKindNames.at(static_cast<size_t>(transform.kind));
  return HasParameter(transform.kind) ? Formatted("{}[{}]", name, transform.parameter) : std::string(name);
}

Transform ParseTransform(std::string_view name) {
  const size_t open = name.find('[');
  const auto index = std::ranges::find(kKindNames, Lower(name.substr(0, open))) - kKindNames.begin();
  if (index == std::ssize(kKindNames)) throw CorruptError("'{}' is not a transform of Iceberg v2", name);
  const auto kind = static_cast<TransformKind>(index);
  const bool has_brackets = open != std::string_view::npos;
  if (!HasParameter(kind)) {
    if (has_brackets) throw CorruptError("the transform '{}' takes no number", name);
    return {.kind = kind};
  }
  const int64_t parameter = has_brackets && name.ends_with(']')
                                ? ParseInteger(Trim(name.substr(open + 1, name.size() - open - 2))).value_or(0)
                                : 0;
  if (parameter < 1 || parameter > INT32_MAX) {
    throw CorruptError("the transform '{}' needs a positive 32-bit number in brackets", name);
  }
  return {.kind = kind, .parameter = static_cast<int32_t>(parameter)};
}

bool CanTransform(const Transform& transform, const Type& source) {
  if (HasParameter(transform.kind) && transform.parameter < 1) return false;
  const TypeId id = source.id;
  switch (transform.kind) {
    case TransformKind::kIdentity:
      return !source.IsNested();
    case TransformKind::kBucket:
      return !source.IsNested() && !source.IsFloating() && id != TypeId::kBoolean;
    case TransformKind::kTruncate:
      return id == TypeId::kInt || id == TypeId::kLong || id == TypeId::kDecimal || id == TypeId::kString ||
             id == TypeId::kBinary;
    case TransformKind::kYear:
    case TransformKind::kMonth:
    case TransformKind::kDay:
      return id == TypeId::kDate || IsTimestamp(id);
    case TransformKind::kHour:
      return IsTimestamp(id);
    case TransformKind::kVoid:
      return true;
  }
  return false;
}

Type ResultType(const Transform& transform, const Type& source) {
  switch (transform.kind) {
    case TransformKind::kIdentity:
    case TransformKind::kTruncate:
      return source;
    case TransformKind::kVoid:
      return source.IsNested() ? Type{.id = TypeId::kInt} : source;
    case TransformKind::kDay:
      return {.id = TypeId::kDate};
    default:
      return {.id = TypeId::kInt};
  }
}

Literal Apply(const Transform& transform, const Type& source, const Literal& value) {
  if (IsNull(value) || transform.kind == TransformKind::kVoid) return {};
  if (!CanTransform(transform, source)) {
    throw BugError("{} is not defined on {}", TransformName(transform), TypeName(source));
  }
  if (transform.kind == TransformKind::kIdentity) return value;
  if (transform.kind == TransformKind::kBucket) return int64_t{BucketOf(Hash(value), transform.parameter)};
  if (const auto* integer = std::get_if<int64_t>(&value)) return ApplyToInteger(transform, source.id, *integer);
  if (const auto* unscaled = std::get_if<Int128>(&value)) return TruncateDecimal(*unscaled, transform.parameter);
  return std::string(TruncateBytes(source.id, std::get<std::string>(value), transform.parameter));
}

int64_t ApplyToInteger(const Transform& transform, TypeId source, int64_t value) {
  switch (transform.kind) {
    case TransformKind::kIdentity:
      return value;
    case TransformKind::kBucket:
      return BucketOf(HashLong(value), transform.parameter);
    case TransformKind::kTruncate:
      return TruncateInteger(source, value, transform.parameter);
    case TransformKind::kYear:
      return ToCivilDate(DaysOf(source, value)).year - kEpochYear;
    case TransformKind::kMonth:
      return MonthsSinceEpoch(ToCivilDate(DaysOf(source, value)));
    case TransformKind::kDay:
      return DaysOf(source, value);
    case TransformKind::kHour:  // An int, so it wraps some 245,000 years from 1970.
      return static_cast<int32_t>(FloorDiv(value, kMicrosPerHour));
    case TransformKind::kVoid:
      break;
  }
  throw BugError("{} gives no integer", TransformName(transform));
}

Int128 TruncateDecimal(Int128 unscaled, int32_t width) {
  const Int128 remainder = unscaled % width;
  return unscaled - (remainder < 0 ? remainder + width : remainder);
}

std::string_view TruncateBytes(TypeId source, std::string_view bytes, int32_t width) {
  const auto limit = static_cast<size_t>(width);
  if (source != TypeId::kString || bytes.size() <= limit) return bytes.substr(0, limit);
  size_t code_points = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (!IsContinuationByte(bytes[at]) && code_points++ == limit) return bytes.substr(0, at);
  }
  return bytes;
}

}  // namespace moulin::iceberg
