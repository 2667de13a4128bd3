#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/context/context.h"
#include "table/model/definition.h"

namespace moulin::sql {

// The clauses that describe a table, to and from SQL.

struct ParsedType {
  iceberg::Type type;
  bool json = false;
};

/// A type in DuckDB's spelling or in Spark's. Nested fields take their ids from `definition`.
ParsedType TakeType(Tokens& tokens, Context& context, const std::string& column, table::Definition& definition);

/// `name type [NOT NULL] [DEFAULT e] [COMMENT '..'] [PRIMARY KEY]`, after its name. Its default and its being JSON are
/// noted in `definition`; the caller adds the field.
struct ParsedColumn {
  iceberg::Field field;
  bool key = false;
};
ParsedColumn TakeColumn(Tokens& tokens, Context& context, const std::string& name, table::Definition& definition);

/// Parses an expression, and makes it the column's default. Throws InputError if it cannot give such a value.
void TakeDefault(Tokens& tokens, Context& context, const iceberg::Field& column, table::Definition& definition);

/// `(day(ts), bucket(16, id), region)`
std::vector<table::PartitionTerm> TakePartitioning(Tokens& tokens);

std::string SqlType(const iceberg::Type& type);
/// The clause PARTITIONED BY. Empty if there is none.
std::string SqlPartitioning(const table::Definition& definition);
/// All of CREATE TABLE after the name.
std::string SqlDefinition(const table::Definition& definition);

}  // namespace moulin::sql
