#pragma once

#include <cstdint>
#include <duckdb.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace moulin::sql {

/// The numbers by which every PostgreSQL server knows its types.
namespace pg_oid {

inline constexpr uint32_t kBool = 16;
inline constexpr uint32_t kBytea = 17;
inline constexpr uint32_t kChar = 18;
inline constexpr uint32_t kName = 19;
inline constexpr uint32_t kInt8 = 20;
inline constexpr uint32_t kInt2 = 21;
inline constexpr uint32_t kInt2Vector = 22;
inline constexpr uint32_t kInt4 = 23;
inline constexpr uint32_t kText = 25;
inline constexpr uint32_t kOid = 26;
inline constexpr uint32_t kOidVector = 30;
inline constexpr uint32_t kJson = 114;
inline constexpr uint32_t kFloat4 = 700;
inline constexpr uint32_t kFloat8 = 701;
inline constexpr uint32_t kUnknown = 705;
inline constexpr uint32_t kBpchar = 1042;
inline constexpr uint32_t kVarchar = 1043;
inline constexpr uint32_t kDate = 1082;
inline constexpr uint32_t kTime = 1083;
inline constexpr uint32_t kTimestamp = 1114;
inline constexpr uint32_t kTimestampTz = 1184;
inline constexpr uint32_t kInterval = 1186;
inline constexpr uint32_t kTimeTz = 1266;
inline constexpr uint32_t kBit = 1560;
inline constexpr uint32_t kVarbit = 1562;
inline constexpr uint32_t kNumeric = 1700;
inline constexpr uint32_t kUuid = 2950;
inline constexpr uint32_t kJsonb = 3802;

}  // namespace pg_oid

struct PostgresType {
  uint32_t oid = 0;
  /// As in `pg_type`, such as "int4" or "_int4".
  std::string name;
  /// In bytes. Negative if it varies.
  int16_t size = -1;
  /// Holds a numeric's precision and scale, also for an array of them. Otherwise -1.
  int32_t modifier = -1;
  /// Zero unless it is an array.
  uint32_t element = 0;
  /// The type of its arrays. Zero if it has none.
  uint32_t array = 0;
  /// As `pg_type.typcategory`.
  char category = 'U';

  int Precision() const { return (modifier - 4) >> 16; }
  int Scale() const { return (modifier - 4) & 0xFFFF; }
};

// The results of the catalog's queries have types that DuckDB lacks. Each is a plain type with an alias: `oid` is a
// BIGINT, and the others are their text.
inline constexpr const char* kPostgresCharAlias = "lake_pg_char";
inline constexpr const char* kPostgresOidAlias = "lake_pg_oid";
inline constexpr const char* kPostgresInt2VectorAlias = "lake_pg_int2vector";

/// The type as which a client sees a column or a parameter.
PostgresType PostgresTypeOf(const duckdb::LogicalType& type);

/// The type that holds every value of one of PostgreSQL's. Absent if there is none, as for `numeric`, whose values each
/// have their own scale.
std::optional<duckdb::LogicalType> DuckDbTypeOf(uint32_t oid);

/// The rows of `pg_type`.
const std::vector<PostgresType>& AllPostgresTypes();
/// Null if there is none.
const PostgresType* FindPostgresType(uint32_t oid);
/// By any of its spellings, such as "int4[]" or "pg_catalog.numeric(10, 2)".
const PostgresType* FindPostgresType(std::string_view spelling);

/// As `pg_type.typelem`, which a vector has too. Its text has only spaces between its numbers, but its binary form is
/// an array's.
uint32_t BinaryElementOf(const PostgresType& type);

/// As in "timestamp with time zone" or "numeric(10,2)[]".
std::string SqlSpelling(const PostgresType& type);

}  // namespace moulin::sql
