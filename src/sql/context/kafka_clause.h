#pragma once

#include <string>

#include "load/origin.h"
#include "sql/context/context.h"

namespace moulin::sql {

/// Whether `read_kafka(` or `KAFKA connection TOPIC` comes next.
bool SeesKafka(Tokens& tokens);

/// Whether the next token is the column `offset`, a word that DuckDB reserves for its clause.
bool SeesOffsetColumn(Tokens& tokens);

/// `read_kafka(...)` or `KAFKA connection TOPIC 'x'`, and then `[[(col type, ...)] USING format [OPTIONS (...)]]`.
load::Origin TakeKafkaSource(Tokens& tokens, Context& context);

/// `KAFKA connection TOPIC 'x'`, as PipeState::kafka.
std::string TakeKafkaTarget(Tokens& tokens, Context& context);

}  // namespace moulin::sql
