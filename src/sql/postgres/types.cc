#include "sql/postgres/types.h"

#include "common/format.h"
#include "common/text/text.h"

namespace moulin::sql {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

struct BaseType {
  uint32_t oid;
  uint32_t array;
  const char* name;
  int16_t size;
  char category;
  LogicalTypeId held_as = LogicalTypeId::INVALID;
  /// Null if SQL spells it as its name.
  const char* spelling = nullptr;
};

constexpr auto kBaseTypes = std::to_array<BaseType>({
    {pg_oid::kBool, 1000, "bool", 1, 'B', LogicalTypeId::BOOLEAN, "boolean"},
    {pg_oid::kBytea, 1001, "bytea", -1, 'U', LogicalTypeId::BLOB},
    {pg_oid::kChar, 1002, "char", 1, 'Z', LogicalTypeId::VARCHAR, "\"char\""},
    {pg_oid::kName, 1003, "name", 64, 'S', LogicalTypeId::VARCHAR},
    {pg_oid::kInt8, 1016, "int8", 8, 'N', LogicalTypeId::BIGINT, "bigint"},
    {pg_oid::kInt2, 1005, "int2", 2, 'N', LogicalTypeId::SMALLINT, "smallint"},
    {pg_oid::kInt2Vector, 1006, "int2vector", -1, 'A'},
    {pg_oid::kInt4, 1007, "int4", 4, 'N', LogicalTypeId::INTEGER, "integer"},
    {24, 1008, "regproc", 4, 'N'},
    {pg_oid::kText, 1009, "text", -1, 'S', LogicalTypeId::VARCHAR},
    {pg_oid::kOid, 1028, "oid", 4, 'N', LogicalTypeId::BIGINT},
    {pg_oid::kOidVector, 1013, "oidvector", -1, 'A'},
    {pg_oid::kJson, 199, "json", -1, 'U', LogicalTypeId::VARCHAR},
    {pg_oid::kFloat4, 1021, "float4", 4, 'N', LogicalTypeId::FLOAT, "real"},
    {pg_oid::kFloat8, 1022, "float8", 8, 'N', LogicalTypeId::DOUBLE, "double precision"},
    {pg_oid::kUnknown, 0, "unknown", -2, 'X'},
    {pg_oid::kBpchar, 1014, "bpchar", -1, 'S', LogicalTypeId::VARCHAR, "character"},
    {pg_oid::kVarchar, 1015, "varchar", -1, 'S', LogicalTypeId::VARCHAR, "character varying"},
    {pg_oid::kDate, 1182, "date", 4, 'D', LogicalTypeId::DATE},
    {pg_oid::kTime, 1183, "time", 8, 'D', LogicalTypeId::TIME, "time without time zone"},
    {pg_oid::kTimestamp, 1115, "timestamp", 8, 'D', LogicalTypeId::TIMESTAMP, "timestamp without time zone"},
    {pg_oid::kTimestampTz, 1185, "timestamptz", 8, 'D', LogicalTypeId::TIMESTAMP_TZ, "timestamp with time zone"},
    {pg_oid::kInterval, 1187, "interval", 16, 'T', LogicalTypeId::INTERVAL},
    {pg_oid::kTimeTz, 1270, "timetz", 12, 'D', LogicalTypeId::TIME_TZ, "time with time zone"},
    {pg_oid::kBit, 1561, "bit", -1, 'V', LogicalTypeId::BIT},
    {pg_oid::kVarbit, 1563, "varbit", -1, 'V', LogicalTypeId::BIT, "bit varying"},
    {pg_oid::kNumeric, 1231, "numeric", -1, 'N'},
    {2205, 2210, "regclass", 4, 'N'},
    {2206, 2211, "regtype", 4, 'N'},
    {2278, 0, "void", 4, 'P'},
    {pg_oid::kUuid, 2951, "uuid", 16, 'U', LogicalTypeId::UUID},
    {pg_oid::kJsonb, 3807, "jsonb", -1, 'U', LogicalTypeId::VARCHAR},
    {4089, 4090, "regnamespace", 4, 'N'},
    {4096, 4097, "regrole", 4, 'N'},
});

const BaseType* FindBaseType(uint32_t oid) {
  const auto* found = std::ranges::find(kBaseTypes, oid, &BaseType::oid);
  return found == kBaseTypes.end() ? nullptr : found;
}

uint32_t ScalarOid(const LogicalType& type) {
  if (type.IsJSONType() || type.IsNested()) return pg_oid::kJson;
  if (type.GetAlias() == kPostgresCharAlias) return pg_oid::kChar;
  if (type.GetAlias() == kPostgresOidAlias) return pg_oid::kOid;
  if (type.GetAlias() == kPostgresInt2VectorAlias) return pg_oid::kInt2Vector;
  switch (type.id()) {
    using enum LogicalTypeId;
    case BOOLEAN:
      return pg_oid::kBool;
    case TINYINT:
    case UTINYINT:
    case SMALLINT:
      return pg_oid::kInt2;
    case USMALLINT:
    case INTEGER:
      return pg_oid::kInt4;
    case UINTEGER:
    case BIGINT:
      return pg_oid::kInt8;
    case UBIGINT:
    case HUGEINT:
    case UHUGEINT:
    case BIGNUM:
    case DECIMAL:
      return pg_oid::kNumeric;
    case FLOAT:
      return pg_oid::kFloat4;
    case DOUBLE:
      return pg_oid::kFloat8;
    case BLOB:
      return pg_oid::kBytea;
    case UUID:
      return pg_oid::kUuid;
    case DATE:
      return pg_oid::kDate;
    case TIME:
    case TIME_NS:
      return pg_oid::kTime;
    case TIME_TZ:
      return pg_oid::kTimeTz;
    case TIMESTAMP_SEC:
    case TIMESTAMP_MS:
    case TIMESTAMP:
    case TIMESTAMP_NS:
      return pg_oid::kTimestamp;
    case TIMESTAMP_TZ:
      return pg_oid::kTimestampTz;
    case INTERVAL:
      return pg_oid::kInterval;
    case BIT:
      return pg_oid::kVarbit;
    default:
      return pg_oid::kText;
  }
}

/// Null unless it is a list of scalars.
const LogicalType* ScalarElementOf(const LogicalType& type) {
  const LogicalType* element = type.id() == LogicalTypeId::LIST    ? &duckdb::ListType::GetChildType(type)
                               : type.id() == LogicalTypeId::ARRAY ? &duckdb::ArrayType::GetChildType(type)
                                                                   : nullptr;
  return element != nullptr && !element->IsNested() ? element : nullptr;
}

}  // namespace

const std::vector<PostgresType>& AllPostgresTypes() {
  static const std::vector<PostgresType> kAll = [] {
    std::vector<PostgresType> all;
    for (const BaseType& base : kBaseTypes) {
      all.push_back(
          {.oid = base.oid, .name = base.name, .size = base.size, .array = base.array, .category = base.category});
      if (base.array == 0) continue;
      all.push_back({.oid = base.array, .name = std::string("_") + base.name, .element = base.oid, .category = 'A'});
    }
    std::ranges::sort(all, {}, &PostgresType::oid);
    return all;
  }();
  return kAll;
}

const PostgresType* FindPostgresType(uint32_t oid) {
  const auto found = std::ranges::lower_bound(AllPostgresTypes(), oid, {}, &PostgresType::oid);
  return found == AllPostgresTypes().end() || found->oid != oid ? nullptr : &*found;
}

const PostgresType* FindPostgresType(std::string_view spelling) {
  static const std::map<std::string, std::string> kSynonyms = {
      {"char", "bpchar"}, {"decimal", "numeric"}, {"float", "float8"}, {"int", "int4"}};
  std::string name = Lower(Trim(spelling));
  const bool is_array = name.ends_with("[]");
  name = name.substr(0, name.find('['));
  if (const size_t open = name.find('('), close = name.find(')'); open < close) name.erase(open, close + 1 - open);
  if (const auto parts = Split(name, '.');
      parts.size() == 2 && (parts[0] == "pg_catalog" || parts[0] == "\"pg_catalog\""))
    name = parts[1];
  if (kSynonyms.contains(name)) name = kSynonyms.at(name);
  for (const PostgresType& type : AllPostgresTypes()) {
    if (name == type.name || name == QuoteName(type.name) || name == SqlSpelling(type))
      return is_array ? FindPostgresType(type.array) : &type;
  }
  return nullptr;
}

PostgresType PostgresTypeOf(const LogicalType& type) {
  const LogicalType* element = ScalarElementOf(type);
  const LogicalType& scalar = element != nullptr ? *element : type;
  PostgresType mapped = *FindPostgresType(ScalarOid(scalar));
  if (element != nullptr) mapped = *FindPostgresType(mapped.array);
  if (scalar.id() == LogicalTypeId::DECIMAL)
    mapped.modifier = (duckdb::DecimalType::GetWidth(scalar) << 16) + duckdb::DecimalType::GetScale(scalar) + 4;
  return mapped;
}

std::optional<LogicalType> DuckDbTypeOf(uint32_t oid) {
  const PostgresType* type = FindPostgresType(oid);
  if (type == nullptr) return std::nullopt;
  const BaseType& base = *FindBaseType(type->element != 0 ? type->element : oid);
  if (base.held_as == LogicalTypeId::INVALID) return std::nullopt;
  const bool is_json = base.oid == pg_oid::kJson || base.oid == pg_oid::kJsonb;
  const LogicalType scalar = is_json ? LogicalType::JSON() : LogicalType(base.held_as);
  return type->element != 0 ? LogicalType::LIST(scalar) : scalar;
}

uint32_t BinaryElementOf(const PostgresType& type) {
  return type.oid == pg_oid::kInt2Vector ? pg_oid::kInt2 : type.oid == pg_oid::kOidVector ? pg_oid::kOid : type.element;
}

std::string SqlSpelling(const PostgresType& type) {
  const BaseType& base = *FindBaseType(type.element != 0 ? type.element : type.oid);
  std::string text = base.spelling != nullptr ? base.spelling : base.name;
  if (type.modifier >= 4 && base.oid == pg_oid::kNumeric) text += Formatted("({},{})", type.Precision(), type.Scale());
  if (type.modifier >= 4 && (base.oid == pg_oid::kVarchar || base.oid == pg_oid::kBpchar))
    text += Formatted("({})", type.modifier - 4);
  return type.element != 0 ? text + "[]" : text;
}

}  // namespace moulin::sql
