#pragma once

#include <duckdb/planner/tableref/bound_at_clause.hpp>
#include <optional>

#include "sql/duckdb/table_entry.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {

/// What a table or stream name stands for, with its `$` parts and its AT clause. Absent if there is no such table or
/// stream; an unknown part of one that exists is an InputError. It checks the grants that hold for what is being bound.
std::optional<Target> FindTarget(duckdb::ClientContext& context, const catalog::Name& name,
                                 const duckdb::BoundAtClause* at);

/// Throws ForbiddenError unless what is being bound may read the table or the stream.
void NeedToRead(StatementState& state, const catalog::TableRecord& table);
void NeedToRead(StatementState& state, const catalog::ObjectRecord& stream);

std::shared_ptr<Relation> ViewRelation(const table::Lake& lake, const std::string& name, const table::TableView& view);
RelationPtr StreamRelation(StatementState& state, const stream::Stream& stream, stream::ReadLimits limits);
RelationPtr ChangesRelation(const table::Lake& lake, const std::string& name, const stream::ChangeRange& range,
                            stream::ConsumeType type);

/// A user's timestamp, which is in the session's time zone unless it says otherwise.
Millis TimeOf(duckdb::ClientContext& context, const duckdb::Value& value);

}  // namespace moulin::sql
