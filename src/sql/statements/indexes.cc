#include "sql/statements/indexes.h"

#include "common/format.h"
#include "common/text/text.h"
#include "sql/statements/show.h"
#include "table/commit/fold.h"
#include "table/compaction/index_maintenance.h"
#include "table/compaction/statistics.h"

namespace moulin::sql {
namespace {

using columnar::IndexKind;

/// An index changes no answer. So in a transaction, which may have made its table, it is made once that has committed.
void CreateAfterCommit(Context& context, const catalog::Name& on, const std::string& name, IndexKind kind,
                       const std::string& column, bool if_not_exists) {
  context.InTransaction([&] {
    const table::TablePtr table = context.GetTable(on, Privilege::kOperate);
    const iceberg::Field field = table->definition.Column(column);
    const auto has_name = [&](const table::Index& index) { return EqualsIgnoreCase(index.name, name); };
    if (field.type.IsNested())
      throw InputError("cannot index '{}'; only columns of simple types can have an index", column);
    if (!if_not_exists && std::ranges::any_of(table::IndexesOf(table->Base()), has_name))
      throw InputError("table {} already has an index '{}'; drop it, or choose another name", table->Name(), name);
    context.Transaction().AfterCommit([=, &lake = context.Lake(), id = table->record.id] {
      table::CreateIndex(lake, id, name, kind, column, true);
      BuildIndexes(lake, id);
    });
  });
}

StatementResult CreateIndex(Tokens& tokens, Context& context) {
  const bool if_not_exists = tokens.Accept("IF NOT EXISTS");
  const std::string name = tokens.Name();
  tokens.Expect("ON");
  tokens.Accept("TABLE");
  const auto table = context.TakeNameIfOurs(tokens, true);
  if (!table) return {.for_duckdb = true};
  IndexKind kind = IndexKind::kBloom;
  const auto take_kind = [&] {
    if (!tokens.Accept("USING")) return false;
    if (ParseChoice("USING", tokens.Name(), {"BLOOM", "BITMAP"}) == "BITMAP") kind = IndexKind::kBitmap;
    return true;
  };
  const bool said = take_kind();
  const std::vector<std::string> columns = tokens.NameList();
  if (!said) take_kind();
  if (columns.size() != 1) throw InputError("an index is on one column; make one for each, and a scan uses them all");
  tokens.ExpectEnd();
  if (context.GetTransactionState() != TransactionState::kNone) {
    CreateAfterCommit(context, *table, name, kind, columns[0], if_not_exists);
    return {};
  }
  const ObjectId id = RecordOf(context, *table, Privilege::kOperate).id;
  table::CreateIndex(context.Lake(), id, name, kind, columns[0], if_not_exists);
  return {.note = "indexed " + Counted(BuildIndexes(context.Lake(), id).files, "file")};
}

StatementResult RefuseUniqueIndex(Tokens& tokens, Context& context) {
  tokens.Accept("IF NOT EXISTS");
  tokens.Name();
  tokens.Expect("ON");
  const auto table = context.TakeNameIfOurs(tokens, true);
  if (!table) return {.for_duckdb = true};
  context.GetTable(*table, Privilege::kOperate);
  throw InputError("an index cannot be UNIQUE; a table's primary key is what keeps rows unique");
}

/// The tables of a database that have an index of this name.
std::vector<catalog::TableRecord> TablesWithIndex(Context& context, const catalog::Name& name) {
  std::vector<catalog::TableRecord> tables;
  context.InScratchTransaction([&] {
    for (const catalog::TableRecord& record : SeenTables(context.State())) {
      if (!EqualsIgnoreCase(record.name.db, name.db)) continue;
      for (const table::Index& index : table::IndexesOf(context.Lake().Load(record)->Base())) {
        if (EqualsIgnoreCase(index.name, name.name)) tables.push_back(record);
      }
    }
  });
  return tables;
}

StatementResult DropIndex(Tokens& tokens, Context& context) {
  const bool if_exists = tokens.Accept("IF EXISTS");
  const auto index = context.TakeNameIfOurs(tokens, false);
  if (!index) return {.for_duckdb = true};
  const auto on = tokens.Accept("ON") ? std::optional(context.TakeName(tokens)) : std::nullopt;
  BeginOwnCommits(tokens, context, "DROP INDEX");
  const std::vector tables = on ? std::vector<catalog::TableRecord>() : TablesWithIndex(context, *index);
  if (tables.size() > 1) {
    throw InputError("tables {} and {} both have an index '{}'; say which with DROP INDEX ... ON table",
                     tables[0].name.ToString(), tables[1].name.ToString(), index->name);
  }
  const bool dropped =
      (on || !tables.empty()) &&
      table::DropIndex(context.Lake(), RecordOf(context, on ? *on : tables[0].name, Privilege::kOperate).id,
                       index->name);
  if (!dropped && !if_exists) {
    throw InputError("there is no index '{}' {}; SHOW INDEXES lists them", index->name,
                     on ? "on table " + on->ToString() : "in database " + index->db);
  }
  return {};
}

/// The table after FROM, ON or IN, or else those of the current database that the session has the privilege on.
std::vector<table::TablePtr> ShownTables(Tokens& tokens, Context& context, std::optional<Privilege> privilege) {
  if (tokens.Accept("FROM") || tokens.Accept("ON") || tokens.Accept("IN")) {
    return {context.GetTable(context.TakeName(tokens), privilege)};
  }
  const ShowFilter filter(tokens, context);
  std::vector<table::TablePtr> tables;
  for (const catalog::TableRecord& record : SeenTables(context.State())) {
    if (privilege && !context.GetGrants().Has(*privilege, record)) continue;
    if (!filter.Passes(record.name)) continue;
    context.State().UnlessDamaged(record.name, [&] { tables.push_back(context.Transaction().GetTable(record.name)); });
  }
  return tables;
}

StatementResult ShowIndexes(Tokens& tokens, Context& context) {
  Listing listing(
      "table_name text, name text, kind text, column_name text, automatic bool, files long, indexed_files long");
  for (const table::TablePtr& table : ShownTables(tokens, context, std::nullopt)) {
    for (const table::Index& index : table::IndexesOf(table->Base())) {
      std::optional<int64_t> indexed;
      context.State().UnlessDamaged(table->record.name, [&] { indexed = IndexedFiles(context.Lake(), *table, index); });
      listing.Add({table->record.name.name, index.name, index.KindName(), table->definition.Column(index.column).name,
                   index.automatic, table::SummaryNumber(table->Base().CurrentSnapshot(), "total-data-files"),
                   indexed});
    }
  }
  return {Filtered(tokens, context, std::move(listing))};
}

StatementResult Analyze(Tokens& tokens, Context& context) {
  tokens.Accept("TABLE");
  std::optional<catalog::Name> name;
  if (!tokens.AtEnd()) {
    name = context.TakeNameIfOurs(tokens, true);
    if (!name) return {.for_duckdb = true};
  }
  // As Spark's users write it.
  if (tokens.Accept("COMPUTE STATISTICS")) tokens.Accept("FOR ALL COLUMNS");
  BeginOwnCommits(tokens, context, "ANALYZE");
  int64_t analyzed = 0;
  const std::exception_ptr failure = ForTables(context, "ANALYZE", name, [&](ObjectId table) {
    Fold(context.Lake(), table);
    table::Analyze(context.Lake(), table, true);
    ++analyzed;
  });
  return {.note = "analyzed " + Counted(analyzed, "table"), .failure = failure};
}

StatementResult ShowStatistics(Tokens& tokens, Context& context) {
  Listing listing("table_name text, column_name text, distinct_count long");
  for (const table::TablePtr& table : ShownTables(tokens, context, Privilege::kSelect)) {
    const auto counts = DistinctCounts(*table);
    for (const iceberg::Field& column : table->definition.columns) {
      if (counts.contains(column.id)) listing.Add({table->record.name.name, column.name, counts.at(column.id)});
    }
  }
  return {Filtered(tokens, context, std::move(listing))};
}

}  // namespace

std::vector<Syntax> IndexSyntax() {
  return {{"CREATE INDEX", CreateIndex, Right::kWrite, true}, {"CREATE UNIQUE INDEX", RefuseUniqueIndex, Right::kWrite},
          {"DROP INDEX", DropIndex, Right::kWrite, true},     {"SHOW INDEXES", ShowIndexes, Right::kRead},
          {"SHOW INDEX", ShowIndexes, Right::kRead},          {"ANALYZE", Analyze, Right::kWrite, true},
          {"SHOW STATISTICS", ShowStatistics, Right::kRead}};
}

std::string SqlIndexes(const Context& context, const table::Table& table) {
  std::string sql;
  for (const table::Index& index : table::IndexesOf(table.Base())) {
    if (index.automatic) continue;
    sql += Formatted(";\nCREATE INDEX {} ON {} USING {} ({})", SqlName(index.name), SqlName(context, table.record.name),
                     index.KindName(), SqlName(table.definition.Column(index.column).name));
  }
  return sql;
}

}  // namespace moulin::sql
