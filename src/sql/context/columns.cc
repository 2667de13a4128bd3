#include "sql/context/columns.h"

#include "common/format.h"
#include "common/text/text.h"
#include "sql/context/dialect.h"
#include "sql/context/sql_names.h"
#include "table/model/limits.h"
#include "table/model/settings.h"

namespace moulin::sql {
namespace {

using iceberg::TransformKind;
using iceberg::Type;
using iceberg::TypeId;
using table::kDeepestType;

class TypeParser {
 public:
  TypeParser(Tokens& tokens, Context& context, const std::string& column, table::Definition& definition)
      : tokens_(tokens), context_(context), column_(column), definition_(definition) {}

  ParsedType Take() {
    if (++depth_ > kDeepestType) tokens_.Fail(Formatted("a type nested at most {} deep", kDeepestType));
    ParsedType parsed = TakeElement();
    const int depth = depth_;
    while (tokens_.Accept("[")) {
      if (++depth_ > kDeepestType) tokens_.Fail(Formatted("a type nested at most {} deep", kDeepestType));
      if (!tokens_.Sees("]")) tokens_.Integer();
      tokens_.Expect("]");
      parsed = {{.id = TypeId::kList, .fields = {{definition_.NewFieldId(), "element", parsed.type}}}};
    }
    depth_ = depth - 1;
    return parsed;
  }

 private:
  iceberg::Field TakePart(const std::string& name, bool required = false) {
    const FieldId id = definition_.NewFieldId();
    return {id, name, Take().type, required};
  }

  ParsedType TakeElement() {
    const bool nested = tokens_.Sees("STRUCT") || tokens_.Sees("ROW") || tokens_.Sees("MAP") || tokens_.Sees("ARRAY") ||
                        tokens_.Sees("LIST");
    if (!nested) return TakeSimple();
    const std::string kind = Upper(tokens_.Take().text);
    const bool angled = tokens_.Accept("<");
    if (!angled) tokens_.Expect("(");
    Type type;
    if (kind == "MAP") {
      type = {.id = TypeId::kMap, .fields = {TakePart("key", true)}};
      tokens_.Expect(",");
      type.fields.push_back(TakePart("value"));
    } else if (kind == "ARRAY" || kind == "LIST") {
      type = {.id = TypeId::kList, .fields = {TakePart("element")}};
    } else {
      type.id = TypeId::kStruct;
      do {
        const std::string name = tokens_.Name();
        tokens_.Accept(":");
        type.fields.push_back(TakePart(name));
        type.fields.back().doc = TakeComment(tokens_).value_or("");
      } while (tokens_.Accept(","));
    }
    tokens_.Expect(angled ? ">" : ")");
    return {type};
  }

  ParsedType TakeSimple() {
    if (tokens_.Accept("FIXED") || (tokens_.Sees("BINARY (") && tokens_.Accept("BINARY"))) {
      const bool square = tokens_.Accept("[");
      if (!square) tokens_.Expect("(");
      const int64_t length = ParseNumber("the length of " + column_, std::to_string(tokens_.Integer()), 1, 1 << 20);
      tokens_.Expect(square ? "]" : ")");
      return {{.id = TypeId::kFixed, .length = static_cast<int>(length)}};
    }
    if (tokens_.Accept("TIMESTAMP_NTZ")) return {{TypeId::kTimestamp}};
    if (tokens_.Accept("TIMESTAMP_LTZ")) return {{TypeId::kTimestampTz}};
    if (tokens_.Accept("BYTE") || tokens_.Accept("MEDIUMINT")) return {{TypeId::kInt}};
    if (!tokens_.SeesName()) tokens_.Fail("a type");
    const size_t start = tokens_.Position();
    const bool datetime = tokens_.Sees("DATETIME");
    tokens_.Take();
    if (!tokens_.Accept("PRECISION")) tokens_.Accept("VARYING");
    if (tokens_.Sees("(")) tokens_.SkipNested();
    if (!tokens_.Accept("WITH TIME ZONE")) tokens_.Accept("WITHOUT TIME ZONE");
    duckdb::LogicalType type = duckdb::LogicalType::TIMESTAMP;
    if (datetime) return {{TypeId::kTimestamp}};
    try {
      context_.WithDuckDb(
          [&] { type = duckdb::TransformStringToLogicalType(tokens_.TextSince(start), context_.DuckDb()); });
    } catch (const InputError& error) {
      tokens_.Seek(start);
      tokens_.Fail(Formatted("the type of column '{}' ({})", column_, Split(error.what(), '\n').front()));
    }
    return {columnar::ToIceberg(type, column_, [&] { return definition_.NewFieldId(); }), type.IsJSONType()};
  }

  Tokens& tokens_;
  Context& context_;
  const std::string& column_;
  table::Definition& definition_;
  int depth_ = 0;
};

table::PartitionTerm TakeTerm(Tokens& tokens) {
  const std::string name = tokens.Name();
  if (!tokens.Accept("(")) return {name};
  const std::string transform = KnownName(
      "partition transform", name,
      {"year", "years", "month", "months", "day", "days", "date", "hour", "hours", "bucket", "truncate", "identity"});
  table::PartitionTerm term;
  if (transform == "bucket" || transform == "truncate") {
    // Spark puts the number first, and Trino last.
    const auto take_number = [&] {
      return static_cast<int32_t>(ParseNumber("the number in " + transform, tokens.Value(), 1, INT32_MAX));
    };
    const bool name_first = tokens.SeesName();
    if (name_first) term.column = tokens.Name();
    if (name_first) tokens.Expect(",");
    term.transform = {transform == "bucket" ? TransformKind::kBucket : TransformKind::kTruncate, take_number()};
    if (!name_first) tokens.Expect(",");
    if (!name_first) term.column = tokens.Name();
  } else {
    const std::string singular = transform == "date" ? "day" : transform.substr(0, transform.find('s'));
    term = {tokens.Name(), iceberg::ParseTransform(singular)};
  }
  tokens.Expect(")");
  return term;
}

std::string SqlTerm(const iceberg::PartitionField& field, const table::Definition& definition) {
  std::string column = SqlName(definition.Column(field.source_id).name);
  const iceberg::Transform& transform = field.transform;
  if (transform.kind == TransformKind::kIdentity) return column;
  const std::string name = iceberg::TransformName(transform);
  if (transform.parameter == 0) return Formatted("{}({})", name, column);
  return Formatted("{}({}, {})", name.substr(0, name.find('[')), transform.parameter, column);
}

std::string SqlColumn(const iceberg::Field& column, const table::Definition& definition) {
  std::string sql = SqlName(column.name) + " " + (definition.json.contains(column.id) ? "JSON" : SqlType(column.type));
  if (column.required) sql += " NOT NULL";
  if (definition.defaults.contains(column.id)) sql += " DEFAULT " + definition.defaults.at(column.id);
  if (!column.doc.empty()) sql += " COMMENT " + QuoteString(column.doc);
  return sql;
}

}  // namespace

ParsedType TakeType(Tokens& tokens, Context& context, const std::string& column, table::Definition& definition) {
  return TypeParser(tokens, context, column, definition).Take();
}

ParsedColumn TakeColumn(Tokens& tokens, Context& context, const std::string& name, table::Definition& definition) {
  ParsedColumn column{{definition.NewFieldId(), name}};
  const ParsedType parsed = TakeType(tokens, context, name, definition);
  column.field.type = parsed.type;
  if (parsed.json) definition.json.insert(column.field.id);
  while (true) {
    if (tokens.Accept("NOT NULL")) {
      column.field.required = true;
    } else if (tokens.Accept("PRIMARY KEY")) {
      column.key = true;
      tokens.Accept("NOT ENFORCED");
    } else if (tokens.Accept("DEFAULT")) {
      TakeDefault(tokens, context, column.field, definition);
    } else if (const auto comment = TakeComment(tokens)) {
      column.field.doc = *comment;
    } else if (tokens.Sees("CHECK") || tokens.Sees("UNIQUE") || tokens.Sees("COLLATE") || tokens.Sees("REFERENCES")) {
      tokens.Fail("NOT NULL, DEFAULT, COMMENT or PRIMARY KEY, as other constraints and collations are not supported");
    } else if (!tokens.Accept("NULL")) {
      return column;
    }
  }
}

void TakeDefault(Tokens& tokens, Context& context, const iceberg::Field& column, table::Definition& definition) {
  const std::string sql =
      Translate(context, tokens.Expression({"NOT NULL", "NULL", "COMMENT", "PRIMARY KEY", "FIRST", "AFTER"})).sql;
  try {
    duckdb::Vector trial(definition.json.contains(column.id) ? duckdb::LogicalType::JSON()
                                                             : columnar::ToDuckDb(column.type));
    const BindScope stored(context.Rights(), CurrentDatabase(context.DuckDb()));
    context.EvaluateDefault(sql, 1, trial);
  } catch (const InputError& error) {
    constexpr size_t kMostShown = 100;
    const std::string shown = sql.size() <= kMostShown ? sql : ValidUtf8(sql.substr(0, kMostShown)) + "...";
    throw InputError("{} cannot be the default of column '{}': {}", shown, column.name, error.what());
  }
  definition.defaults[column.id] = sql;
}

std::vector<table::PartitionTerm> TakePartitioning(Tokens& tokens) {
  std::vector<table::PartitionTerm> terms;
  tokens.List([&] { terms.push_back(TakeTerm(tokens)); });
  return terms;
}

std::string SqlType(const Type& type) {
  std::vector<std::string> parts;
  parts.reserve(type.fields.size());
  for (const iceberg::Field& field : type.fields) {
    parts.push_back((type.id == TypeId::kStruct ? SqlName(field.name) + " " : "") + SqlType(field.type) +
                    (field.doc.empty() ? "" : " COMMENT " + QuoteString(field.doc)));
  }
  switch (type.id) {
    case TypeId::kStruct:
      return "STRUCT(" + Join(parts, ", ") + ")";
    case TypeId::kMap:
      return "MAP(" + Join(parts, ", ") + ")";
    case TypeId::kList:
      return parts.front() + "[]";
    case TypeId::kFixed:
      return Formatted("FIXED({})", type.length);
    case TypeId::kLong:
      return "BIGINT";
    default:
      return Upper(iceberg::TypeName(type));
  }
}

std::string SqlPartitioning(const table::Definition& definition) {
  std::vector<std::string> terms;
  terms.reserve(definition.partitioning.size());
  for (const iceberg::PartitionField& field : definition.partitioning) terms.push_back(SqlTerm(field, definition));
  return terms.empty() ? "" : "PARTITIONED BY (" + Join(terms, ", ") + ")";
}

std::string SqlDefinition(const table::Definition& definition) {
  std::vector<std::string> lines;
  for (const iceberg::Field& column : definition.columns) lines.push_back(SqlColumn(column, definition));
  std::vector<std::string> key;
  for (const iceberg::Field& column : definition.KeyColumns()) key.push_back(SqlName(column.name));
  if (!key.empty()) lines.push_back("PRIMARY KEY (" + Join(key, ", ") + ")");
  std::string sql = "(\n  " + Join(lines, ",\n  ") + "\n)";

  if (!definition.partitioning.empty()) sql += "\n" + SqlPartitioning(definition);
  Properties properties = definition.properties;
  // With other partitioning than it was created with, the statement might choose another.
  if (definition.key.size() > 1 && definition.bucket_key) {
    properties.emplace(table::kBucketKeyProperty, definition.Column(*definition.bucket_key).name);
  }
  if (!properties.empty()) sql += "\nWITH " + SqlProperties(properties);
  return sql;
}

}  // namespace moulin::sql
