#include "catalog/sql_name.h"
#include "columnar/vectors.h"
#include "common/text/text.h"
#include "sql/context/columns.h"
#include "sql/duckdb/row_writer.h"
#include "sql/statements/statements.h"
#include "table/cleanup/retention.h"
#include "table/lake/validation.h"
#include "table/model/settings.h"

namespace moulin::sql {
namespace {

struct CreateTable {
  table::Definition definition;
  std::vector<std::string> key;
  std::optional<std::vector<table::PartitionTerm>> partitioning;
  Properties properties;
  /// For CREATE TABLE t (a, b) AS ...
  std::vector<std::string> names;
  std::optional<catalog::Name> like;
  std::string query;
};

void SetKey(Tokens& tokens, CreateTable& create, std::vector<std::string> key) {
  if (!create.key.empty()) tokens.Fail("only one primary key; for a key of several columns, write PRIMARY KEY (a, b)");
  create.key = std::move(key);
  tokens.Accept("NOT ENFORCED");
}

void TakeElement(Tokens& tokens, Context& context, CreateTable& create) {
  if (tokens.Accept("CONSTRAINT")) tokens.Name();
  if (tokens.Accept("PRIMARY")) {
    tokens.Expect("KEY");
    return SetKey(tokens, create, tokens.NameList());
  }
  if (tokens.Accept("LIKE")) {
    create.like = context.TakeName(tokens);
    return;
  }
  for (const char* constraint : {"UNIQUE (", "FOREIGN KEY", "CHECK ("}) {
    if (tokens.Sees(constraint)) tokens.Fail("a column or PRIMARY KEY, the only constraint besides NOT NULL");
  }
  const std::string name = tokens.Name();
  if (tokens.Sees(",") || tokens.Sees(")")) return create.names.push_back(name);
  const ParsedColumn column = TakeColumn(tokens, context, name, create.definition);
  create.definition.columns.push_back(column.field);
  if (column.key) SetKey(tokens, create, {name});
}

CreateTable Parse(Tokens& tokens, Context& context) {
  CreateTable create;
  if (tokens.Sees("(")) tokens.List([&] { TakeElement(tokens, context, create); });
  while (!tokens.AtEnd()) {
    if (tokens.Accept("PRIMARY KEY") || tokens.Accept("UNIQUE KEY")) {
      SetKey(tokens, create, tokens.NameList());
    } else if (tokens.Accept("USING")) {
      ParseChoice("USING", tokens.Value(), {"iceberg", "tc_iceberg", "mixed_iceberg"});
    } else if (tokens.Accept("PARTITIONED BY") || tokens.Accept("PARTITION BY")) {
      create.partitioning = TakePartitioning(tokens);
    } else if (tokens.Accept("WITH") || tokens.Accept("TBLPROPERTIES") || tokens.Accept("PROPERTIES")) {
      create.properties.merge(tokens.PropertyList());
    } else if (const auto comment = TakeComment(tokens)) {
      create.properties[std::string(table::kCommentProperty)] = *comment;
    } else if (tokens.Accept("LIKE")) {
      create.like = context.TakeName(tokens);
    } else if (tokens.Accept("AS")) {
      create.query = tokens.Rest();
    } else {
      tokens.Fail("PRIMARY KEY, USING, PARTITIONED BY, WITH, TBLPROPERTIES, PROPERTIES, COMMENT, LIKE or AS");
    }
  }
  if (!create.names.empty() && (create.query.empty() || !create.definition.columns.empty())) {
    throw InputError("column '{}' needs a type", create.names.front());
  }
  if (create.like && (!create.query.empty() || !create.definition.columns.empty())) {
    throw InputError("LIKE takes its columns from the other table; leave out the columns and the query");
  }
  return create;
}

/// What the statement does not say comes from `model`.
void CopyFrom(const table::Definition& model, CreateTable& create) {
  create.definition = {model.columns, model.last_column_id};
  create.definition.defaults = model.defaults;
  create.definition.json = model.json;
  create.definition.inferred_numbers = model.inferred_numbers;
  create.definition.properties = model.properties;
  if (create.key.empty()) {
    for (const iceberg::Field& column : model.KeyColumns()) create.key.push_back(column.name);
    if (model.key.size() > 1 && model.bucket_key) {
      create.definition.properties.emplace(table::kBucketKeyProperty, model.Column(*model.bucket_key).name);
    }
  }
  if (create.partitioning) return;
  create.partitioning.emplace();
  for (const auto& field : model.partitioning)
    create.partitioning->push_back({model.Column(field.source_id).name, field.transform});
}

table::Definition Complete(const CreateTable& create) {
  return CompleteDefinition(create.definition, create.key,
                            create.partitioning.value_or(std::vector<table::PartitionTerm>()), create.properties);
}

void TakeColumnsOfQuery(CreateTable& create, const std::vector<std::string>& names,
                        const std::vector<duckdb::LogicalType>& types) {
  table::Definition& definition = create.definition;
  const size_t named = std::max(create.names.size(), definition.columns.size());
  if (named > names.size() || (!definition.columns.empty() && named < names.size())) {
    throw InputError("the table has {}, but its query gives {}", Counted(static_cast<int64_t>(named), "column"),
                     names.size());
  }
  for (size_t i = definition.columns.size(); i < names.size(); ++i) {
    const std::string& name = i < named ? create.names[i] : names[i];
    const FieldId id = definition.NewFieldId();
    definition.columns.push_back(
        {id, name, columnar::ToIceberg(types[i], name, [&] { return definition.NewFieldId(); })});
    if (types[i].IsJSONType()) definition.json.insert(id);
  }
}

/// Runs the query, which settles the table's columns, and returns its rows ready to stage.
columnar::RowBuffer RunQuery(Context& context, CreateTable& create) {
  table::Table shape;
  std::optional<RowWriter> writer;
  duckdb::DataChunk cast;
  context.Query(
      create.query,
      [&](const auto& names, const auto& types) {
        TakeColumnsOfQuery(create, names, types);
        shape.definition = Complete(create);
        writer.emplace(context.Lake().Engine(), shape);
        const Relation relation{.json = shape.definition.json};
        duckdb::vector<duckdb::LogicalType> wanted;
        for (const iceberg::Field& column : shape.definition.columns) wanted.push_back(relation.TypeOf(column));
        cast.Initialize(duckdb::Allocator::DefaultAllocator(), wanted);
      },
      [&](duckdb::DataChunk& batch) {
        cast.Reset();
        for (size_t i = 0; i < cast.ColumnCount(); ++i) {
          duckdb::VectorOperations::Cast(context.DuckDb(), batch.data[i], cast.data[i], batch.size());
        }
        cast.SetCardinality(batch);
        writer->Insert(cast);
      });
  return writer->Finish().second;
}

StatementResult RunCreateTable(Tokens& tokens, Context& context, IfExists if_exists) {
  const auto name = context.TakeNameIfOurs(tokens, false);
  if (!name) return {.for_duckdb = true};
  NeedToTakeName(context, *name);
  CreateTable create = Parse(tokens, context);
  table::Transaction& transaction = context.Transaction();
  const table::TablePtr existing = transaction.FindTable(*name);
  if (existing && if_exists == IfExists::kKeep) return {};
  if (!existing || if_exists == IfExists::kFail) transaction.FreeName(*name);
  if (existing) context.GetGrants().Need(Privilege::kOwn, existing->record);
  if (create.like) CopyFrom(context.GetTable(*create.like, Privilege::kSelect)->definition, create);
  // The query may read the table that is being replaced.
  const columnar::RowBuffer rows = create.query.empty() ? columnar::RowBuffer() : RunQuery(context, create);
  const table::Definition definition = Complete(create);
  if (existing) transaction.DropTable(existing->record.id);
  const ObjectId id = transaction.CreateTable(*name, definition)->record.id;
  if (existing) MoveGrants(context.Objects(), existing->record.id, id);
  if (create.query.empty()) return {};
  if (!rows.Empty()) transaction.Truncate(id, "CREATE TABLE AS");
  transaction.Stage(id, rows, "CREATE TABLE AS");
  context.State().wrote_table = true;
  return {.written = rows.Rows()};
}

/// Returns false for a table that can be opened, and so be dropped as usual.
bool PurgeIfUnreadable(Context& context, const catalog::Name& name) {
  table::Transaction& transaction = context.Transaction();
  try {
    transaction.FindTable(name);
    return false;
  } catch (const CorruptError&) {
    const std::optional<catalog::TableRecord> record = transaction.Snapshot().FindTable(name);
    if (!record) throw;
    context.GetGrants().Need(Privilege::kOwn, *record);
    if (context.Objects().Find(catalog::ObjectKind::kDynamicTable, name))
      throw InputError("{0} is a dynamic table; run DROP DYNAMIC TABLE {0} PURGE", AsSql(name));
    transaction.DropTable(record->id, true);
    return true;
  }
}

StatementResult DropTable(Tokens& tokens, Context& context) {
  const bool if_exists = tokens.Accept("IF EXISTS");
  const auto name = context.TakeNameIfOurs(tokens, true);
  if (!name) return {.for_duckdb = true};
  const bool purge = tokens.Accept("PURGE") || tokens.Accept("FORCE");
  if (!tokens.Accept("CASCADE")) tokens.Accept("RESTRICT");
  table::Transaction& transaction = context.Transaction();
  if (purge && PurgeIfUnreadable(context, *name)) return {};
  if (!if_exists || transaction.FindTable(*name))
    transaction.DropTable(context.GetTable(*name, Privilege::kOwn)->record.id, purge);
  return {};
}

StatementResult Undrop(Tokens& tokens, Context& context) {
  const catalog::Name name = context.TakeName(tokens);
  NeedToTakeName(context, name);
  context.Transaction().UndropTable(name);
  const ObjectId id = context.GetTable(name, Privilege::kOwn)->record.id;
  // A later database of the same name does not make its owner the table's.
  const auto dropped = context.Transaction().Snapshot().FindTable(id);
  const Millis database_made = context.Objects().Get(catalog::ObjectKind::kDatabase, {"", name.db}).created_at;
  if (dropped && dropped->dropped_at && *dropped->dropped_at <= database_made &&
      !context.GetGrants().ActsAs(dropped->role))
    context.NeedAdmin("restoring another's table of a dropped database");
  return {};
}

StatementResult Truncate(Tokens& tokens, Context& context) {
  tokens.Accept("TABLE");
  const auto name = context.TakeNameIfOurs(tokens, true);
  if (!name) return {.for_duckdb = true};
  if (!tokens.Accept("CASCADE")) tokens.Accept("RESTRICT");
  context.Transaction().Truncate(context.GetTable(*name, Privilege::kDelete)->record.id, "TRUNCATE");
  return {};
}

}  // namespace

std::vector<Syntax> CreateTableSyntax() {
  std::vector<Syntax> syntax = CreateForms("TABLE", Right::kWrite, RunCreateTable);
  syntax.insert(syntax.end(), {{"DROP TABLE", DropTable, Right::kWrite},
                               {"UNDROP TABLE", Undrop, Right::kWrite},
                               {"TRUNCATE", Truncate, Right::kWrite}});
  return syntax;
}

}  // namespace moulin::sql
