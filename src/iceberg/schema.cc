#include "iceberg/schema.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::iceberg {
namespace {

std::string StructName(const Type& type) {
  std::vector<std::string> fields;
  fields.reserve(type.fields.size());
  for (const Field& field : type.fields) fields.push_back(field.name + ": " + TypeName(field.type));
  return "struct<" + Join(fields, ", ") + ">";
}

}  // namespace

bool Type::operator==(const Type& other) const = default;

std::string TypeName(const Type& type) {
  switch (type.id) {
    case TypeId::kBoolean:
      return "boolean";
    case TypeId::kInt:
      return "int";
    case TypeId::kLong:
      return "long";
    case TypeId::kFloat:
      return "float";
    case TypeId::kDouble:
      return "double";
    case TypeId::kDecimal:
      return Formatted("decimal({}, {})", type.precision, type.scale);
    case TypeId::kDate:
      return "date";
    case TypeId::kTime:
      return "time";
    case TypeId::kTimestamp:
      return "timestamp";
    case TypeId::kTimestampTz:
      return "timestamptz";
    case TypeId::kString:
      return "string";
    case TypeId::kUuid:
      return "uuid";
    case TypeId::kFixed:
      return Formatted("fixed[{}]", type.length);
    case TypeId::kBinary:
      return "binary";
    case TypeId::kStruct:
      return StructName(type);
    case TypeId::kList:
      return Formatted("list<{}>", TypeName(type.fields.at(0).type));
    case TypeId::kMap:
      return Formatted("map<{}, {}>", TypeName(type.fields.at(0).type), TypeName(type.fields.at(1).type));
  }
  throw BugError("type id {} has no name", static_cast<int>(type.id));
}

const Field* FindField(const std::vector<Field>& fields, FieldId id) {
  for (const Field& field : fields) {
    if (field.id == id) return &field;
    if (const Field* nested = FindField(field.type.fields, id)) return nested;
  }
  return nullptr;
}

const Field* FindField(const std::vector<Field>& fields, std::string_view name) {
  // Another engine may have made columns that differ only in case.
  auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) {
    found = std::ranges::find_if(fields, [&](const Field& field) { return EqualsIgnoreCase(field.name, name); });
  }
  return found == fields.end() ? nullptr : &*found;
}

bool CanPromote(const Type& from, const Type& to) {
  if (from.id == TypeId::kDecimal && to.id == TypeId::kDecimal) {
    return from.scale == to.scale && from.precision <= to.precision;
  }
  return from == to || (from.id == TypeId::kInt && to.id == TypeId::kLong) ||
         (from.id == TypeId::kFloat && to.id == TypeId::kDouble);
}

}  // namespace moulin::iceberg
