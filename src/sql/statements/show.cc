#include "sql/statements/show.h"

#include "common/format.h"
#include "common/text/text.h"
#include "sql/context/columns.h"
#include "sql/state/view.h"
#include "sql/statements/indexes.h"
#include "sql/statements/statements.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;

StatementResult Names(std::vector<std::string> names) {
  std::ranges::sort(names, {}, Lower);
  Listing listing("name text");
  for (const std::string& name : names) listing.Add({name});
  return {listing};
}

StatementResult ShowTables(Tokens& tokens, Context& context) {
  const ShowFilter filter(tokens, context);
  std::vector<std::string> names;
  for (const catalog::TableRecord& table : SeenTables(context.State())) {
    if (filter.Passes(table.name)) names.push_back(table.name.name);
  }
  for (const catalog::ObjectRecord& view : SeenObjects(context.State(), ObjectKind::kView)) {
    if (filter.Passes(view.name)) names.push_back(view.name.name);
  }
  return Names(std::move(names));
}

template <ObjectKind Kind>
StatementResult ShowNames(Tokens& tokens, Context& context) {
  std::vector<std::string> names;
  for (const catalog::ObjectRecord& object : ShownObjects(tokens, context, Kind)) names.push_back(object.name.name);
  return Names(std::move(names));
}

StatementResult ShowCreateView(Tokens& tokens, Context& context) {
  const catalog::ObjectRecord record = context.GetObject(ObjectKind::kView, context.TakeName(tokens), std::nullopt);
  View view = View::From(record);
  for (std::string& column : view.columns) column = SqlName(column);
  return CreateStatement(Formatted("CREATE VIEW {}{}{} AS {}", SqlName(context, record.name),
                                   view.columns.empty() ? "" : " (" + Join(view.columns, ", ") + ")",
                                   view.comment.empty() ? "" : " COMMENT " + QuoteString(view.comment), view.query));
}

StatementResult ShowCreateTable(Tokens& tokens, Context& context) {
  const table::TablePtr table = context.GetTable(context.TakeName(tokens), std::nullopt);
  return CreateStatement(Formatted("CREATE TABLE {} {}{}", SqlName(context, table->record.name),
                                   SqlDefinition(table->definition), SqlIndexes(context, *table)));
}

StatementResult ShowProperties(Tokens& tokens, Context& context) {
  const table::TablePtr table = context.GetTable(context.TakeName(tokens), std::nullopt);
  Listing listing("key text, value text");
  for (const auto& [name, value] : table->definition.properties) listing.Add({name, value});
  return {listing};
}

/// DuckDB's DESCRIBE, with each column's comment after its own columns.
StatementResult DescribeTable(Tokens& tokens, Context& context) {
  if (tokens.Peek(1).kind != TokenKind::kEnd) tokens.Accept("TABLE");
  if (tokens.Peek(1).kind != TokenKind::kEnd) tokens.Accept("EXTENDED");
  const auto name = tokens.SeesName() ? context.TakeNameIfOurs(tokens, true) : std::nullopt;
  const table::TablePtr table = name && tokens.AtEnd() ? context.Transaction().FindTable(*name) : nullptr;
  if (!table) return {.for_duckdb = true};
  context.GetGrants().NeedToSee(table->record);
  const table::Definition& definition = table->definition;
  const Relation relation{.json = definition.json};
  Listing listing("column_name text, column_type text, null text, key text, default text, extra text, comment text");
  for (const iceberg::Field& column : definition.columns) {
    const auto fallback = definition.defaults.find(column.id);
    listing.Add({column.name, relation.TypeOf(column).ToString(), column.required ? "NO" : "YES",
                 TextOrNull(definition.IsKey(column.id) ? "PRI" : ""),
                 TextOrNull(fallback == definition.defaults.end() ? "" : fallback->second),
                 TextOrNull(column.type.id == iceberg::TypeId::kFixed ? SqlType(column.type) : ""),
                 TextOrNull(column.doc)});
  }
  return {listing};
}

}  // namespace

ShowFilter::ShowFilter(Tokens& tokens, Context& context)
    : context_(context), database_(CurrentDatabase(context.DuckDb())) {
  if (tokens.Accept("IN WORKSPACE")) {
    ParseChoice("the workspace", tokens.Name(), {kWorkspace});
    database_.clear();
  } else if (tokens.Accept("FROM") || tokens.Accept("IN")) {
    if (tokens.Peek(1).kind != TokenKind::kEnd && !tokens.Accept("SCHEMA")) tokens.Accept("DATABASE");
    database_ = context.Objects().Get(ObjectKind::kDatabase, {"", tokens.DottedName().back()}).name.name;
  }
  if (tokens.Accept("LIKE")) pattern_ = tokens.String();
}

bool ShowFilter::Passes(const catalog::Name& name) const {
  return (name.db.empty() || database_.empty() || EqualsIgnoreCase(name.db, database_)) &&
         (!pattern_ || context_.Evaluate(QuoteString(name.name) + " ILIKE " + QuoteString(*pattern_)).GetValue<bool>());
}

std::vector<catalog::ObjectRecord> ShownObjects(Tokens& tokens, Context& context, ObjectKind kind) {
  const ShowFilter filter(tokens, context);
  std::vector<catalog::ObjectRecord> objects = SeenObjects(context.State(), kind);
  std::erase_if(objects, [&](const catalog::ObjectRecord& object) { return !filter.Passes(object.name); });
  return objects;
}

Listing Filtered(Tokens& tokens, Context& context, Listing listing) {
  if (!tokens.Sees("WHERE") && !tokens.Sees("ORDER BY") && !tokens.Sees("LIMIT")) return listing;
  std::string sql = Formatted("SELECT 1 FROM {}() ", load::kSourceRows);
  for (size_t end = tokens.Peek().begin; !tokens.AtEnd();) {
    const Token& token = tokens.Take();
    const bool text = token.kind == TokenKind::kQuotedName && FindField(listing.Columns(), token.text) == nullptr;
    if (std::exchange(end, token.end) != token.begin) sql += ' ';
    sql += text ? QuoteString(token.text) : tokens.TextSince(tokens.Position() - 1);
  }
  std::vector<size_t> places;
  context.QueryOver(
      context.Transaction(), sql, {{listing.Columns()}, listing.Rows(context.Lake().Engine())},
      [](const auto& /*names*/, const auto& /*types*/) {},
      [&](duckdb::DataChunk& batch) {
        for (size_t row = 0; row < batch.size(); ++row) {
          const duckdb::Value place = batch.GetValue(1, row);
          if (place.IsNull()) throw InputError("SHOW takes only WHERE, ORDER BY and LIMIT");
          places.push_back(place.GetValue<uint64_t>());
        }
      });
  listing.Keep(places);
  return listing;
}

StatementResult Described(const catalog::ObjectRecord& object, const std::string& creator,
                          const std::vector<std::pair<std::string, std::string>>& more) {
  Listing listing("info_name text, info_value text");
  listing.Add({"name", object.name.name});
  if (!creator.empty()) listing.Add({"creator", creator});
  if (object.id != ObjectId()) {
    listing.Add({"created_time", TimeText(object.created_at)});
    listing.Add({"last_modified_time", TimeText(object.modified_at)});
  }
  for (const auto& [name, value] : more) listing.Add({name, value});
  return {listing};
}

std::vector<Syntax> ShowSyntax() {
  return {{"SHOW TABLES", ShowTables, Right::kRead},
          {"SHOW VIEWS", ShowNames<ObjectKind::kView>, Right::kRead},
          {"SHOW DATABASES", ShowNames<ObjectKind::kDatabase>, Right::kRead},
          {"SHOW SCHEMAS", ShowNames<ObjectKind::kDatabase>, Right::kRead},
          {"SHOW CREATE TABLE", ShowCreateTable, Right::kRead},
          {"SHOW CREATE VIEW", ShowCreateView, Right::kRead},
          {"SHOW TBLPROPERTIES", ShowProperties, Right::kRead},
          {"DESC", DescribeTable, Right::kRead},
          {"DESCRIBE", DescribeTable, Right::kRead}};
}

}  // namespace moulin::sql
