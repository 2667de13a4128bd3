#include "iceberg/json/schema_json.h"

#include <set>
#include <utility>

#include "common/error.h"
#include "common/text/text.h"
#include "iceberg/limits.h"
#include "iceberg/metadata.h"

namespace moulin::iceberg {
namespace {

constexpr int kMaxPrecision = 38;

void WriteType(const Type& type, JsonWriter& out);

void WriteFields(const std::vector<Field>& fields, JsonWriter& out) {
  out.Key("fields").BeginArray();
  for (const Field& field : fields) {
    out.BeginObject().Key("id").Number(field.id.value).Key("name").String(field.name);
    out.Key("required").Bool(field.required);
    WriteType(field.type, out.Key("type"));
    if (!field.doc.empty()) out.Key("doc").String(field.doc);
    out.EndObject();
  }
  out.EndArray();
}

/// A list's element, or a map's key or value.
void WritePart(const std::string& name, const Field& part, JsonWriter& out) {
  out.Key(name + "-id").Number(part.id.value);
  WriteType(part.type, out.Key(name));
  if (name != "key") out.Key(name + "-required").Bool(part.required);
}

void WriteType(const Type& type, JsonWriter& out) {
  if (!type.IsNested()) {
    out.String(TypeName(type));
    return;
  }
  out.BeginObject().Key("type");
  if (type.id == TypeId::kStruct) {
    WriteFields(type.fields, out.String("struct"));
  } else if (type.id == TypeId::kList) {
    WritePart("element", type.fields.at(0), out.String("list"));
  } else {
    WritePart("key", type.fields.at(0), out.String("map"));
    WritePart("value", type.fields.at(1), out);
  }
  out.EndObject();
}

/// The numbers of "decimal(9, 2)" or "fixed[16]", with -1 for one that is not a number. None if `text` is another type.
std::vector<int> Parameters(std::string_view text, std::string_view name, std::string_view brackets) {
  if (!text.starts_with(name)) return {};
  text = Trim(text.substr(name.size()));
  if (!text.starts_with(brackets.front()) || !text.ends_with(brackets.back())) return {};
  std::vector<int> numbers;
  for (const std::string& piece : Split(text.substr(1, text.size() - 2), ',')) {
    const int64_t number = ParseInteger(piece).value_or(-1);
    numbers.push_back(std::in_range<int>(number) ? static_cast<int>(number) : -1);
  }
  return numbers;
}

Type ReadPrimitive(const std::string& spelling) {
  const std::string text = Lower(spelling);
  for (const TypeId id :
       {TypeId::kBoolean, TypeId::kInt, TypeId::kLong, TypeId::kFloat, TypeId::kDouble, TypeId::kDate, TypeId::kTime,
        TypeId::kTimestamp, TypeId::kTimestampTz, TypeId::kString, TypeId::kUuid, TypeId::kBinary}) {
    if (text == TypeName({.id = id})) return {.id = id};
  }
  const std::vector<int> decimal = Parameters(text, "decimal", "()");
  if (decimal.size() == 2 && decimal[0] >= 1 && decimal[0] <= kMaxPrecision && decimal[1] >= 0 &&
      decimal[1] <= decimal[0]) {
    return {.id = TypeId::kDecimal, .precision = decimal[0], .scale = decimal[1]};
  }
  const std::vector<int> fixed = Parameters(text, "fixed", "[]");
  if (fixed.size() == 1 && fixed[0] >= 0) return {.id = TypeId::kFixed, .length = fixed[0]};
  throw CorruptError("'{}' is not a type of Iceberg v2", spelling);
}

Type ReadType(const JsonValue& json);

std::vector<Field> ReadFields(const JsonValue& json) {
  std::vector<Field> fields;
  for (const JsonValue& field : json.Get("fields").Items()) {
    fields.push_back({.id = FieldId(field.Get("id").Int()),
                      .name = field.Get("name").String(),
                      .type = ReadType(field.Get("type")),
                      .required = field.Get("required").Bool(),
                      .doc = field.FindString("doc").value_or("")});
  }
  return fields;
}

Field ReadPart(const std::string& name, const JsonValue& json) {
  return {.id = FieldId(json.Get(name + "-id").Int()),
          .name = name,
          .type = ReadType(json.Get(name)),
          .required = name == "key" || json.Get(name + "-required").Bool()};
}

Type ReadType(const JsonValue& json) {
  if (json.IsString()) return ReadPrimitive(json.String());
  const std::string kind = json.Get("type").String();
  if (kind == "struct") return {.id = TypeId::kStruct, .fields = ReadFields(json)};
  if (kind == "list") return {.id = TypeId::kList, .fields = {ReadPart("element", json)}};
  if (kind == "map") return {.id = TypeId::kMap, .fields = {ReadPart("key", json), ReadPart("value", json)}};
  throw CorruptError("'{}' is not a nested type of Iceberg v2", kind);
}

/// Adds their ids to `ids`.
void CheckFields(const std::vector<Field>& fields, std::set<FieldId>& ids) {
  std::set<std::string_view> names;
  for (const Field& field : fields) {
    if (field.id.value < 0 || field.id.value > kMaxFieldId) {
      throw CorruptError("a field's id must be from 0 to {}, not {}", kMaxFieldId, field.id.value);
    }
    if (!names.insert(field.name).second) throw CorruptError("a schema has the field '{}' twice", field.name);
    if (!ids.insert(field.id).second) throw CorruptError("a schema uses field id {} twice", field.id.value);
    CheckFields(field.type.fields, ids);
  }
}

}  // namespace

void WriteSchema(const Schema& schema, JsonWriter& out) {
  out.BeginObject().Key("type").String("struct").Key("schema-id").Number(schema.id);
  if (!schema.identifier_field_ids.empty()) {
    out.Key("identifier-field-ids").BeginArray();
    for (const FieldId id : schema.identifier_field_ids) out.Number(id.value);
    out.EndArray();
  }
  WriteFields(schema.fields, out);
  out.EndObject();
}

Schema ReadSchema(const JsonValue& json) {
  Schema schema{.id = json.FindInt("schema-id").value_or(0), .fields = ReadFields(json)};
  std::set<FieldId> ids;
  CheckFields(schema.fields, ids);
  for (const JsonValue& item : json.FindItems("identifier-field-ids")) {
    const FieldId id(item.Int());
    if (!ids.contains(id)) throw CorruptError("identifier field {} is not in schema {}", id.value, schema.id);
    schema.identifier_field_ids.push_back(id);
  }
  return schema;
}

void WritePartitionFields(const std::vector<PartitionField>& fields, JsonWriter& out) {
  out.BeginArray();
  for (const PartitionField& field : fields) {
    out.BeginObject().Key("name").String(field.name).Key("transform").String(TransformName(field.transform));
    out.Key("source-id").Number(field.source_id.value).Key("field-id").Number(field.field_id.value).EndObject();
  }
  out.EndArray();
}

std::vector<PartitionField> ReadPartitionFields(const JsonValue& json) {
  std::vector<PartitionField> fields;
  FieldId implied_id = kFirstPartitionFieldId;
  for (const JsonValue& field : json.Items()) {
    fields.push_back({.source_id = FieldId(field.Get("source-id").Int()),
                      .field_id = FieldId(field.FindInt("field-id").value_or(implied_id.value)),
                      .name = field.Get("name").String(),
                      .transform = ParseTransform(field.Get("transform").String())});
    implied_id = implied_id.Next();
  }
  return fields;
}

std::string EncodeSchema(const Schema& schema) {
  JsonWriter out;
  WriteSchema(schema, out);
  return out.Finish();
}

Schema DecodeSchema(std::string_view json) { return ReadSchema(JsonValue::Parse(json)); }

}  // namespace moulin::iceberg
