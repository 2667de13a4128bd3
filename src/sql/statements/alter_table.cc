#include "common/format.h"
#include "common/text/text.h"
#include "sql/context/columns.h"
#include "sql/pipes/pipe_names.h"
#include "sql/state/view.h"
#include "sql/statements/statements.h"
#include "table/commit/add_key.h"
#include "table/lake/alter.h"
#include "table/model/limits.h"
#include "table/model/settings.h"

namespace moulin::sql {
namespace {

/// The clauses of one ALTER TABLE, applied to a copy of its definition.
class Alteration {
 public:
  Alteration(Tokens& tokens, Context& context, table::TablePtr table)
      : tokens_(tokens), context_(context), table_(std::move(table)), definition_(table_->definition) {}

  void Run() {
    do {
      TakeClause();
    } while (tokens_.Accept(","));
    tokens_.ExpectEnd();
    // Last, as other clauses may choose its buckets.
    if (!key_.empty()) AddPrimaryKey(definition_, key_);
    table::Transaction& transaction = context_.Transaction();
    transaction.AlterTable(table_->record.id, definition_);
    // Iceberg v2 has no default for rows that exist, so they are updated, which streams then see too.
    if (!backfill_.empty()) {
      const catalog::Name& name = table_->record.name;
      context_.Run(Formatted("UPDATE {}.{}.{} SET {}", kWorkspace, QuoteName(name.db), QuoteName(name.name),
                             Join(backfill_, ", ")));
    }
    if (new_name_) transaction.RenameTable(table_->record.id, *new_name_);
  }

 private:
  void TakeClause() {
    if (tokens_.Accept("SET PARTITIONED BY")) return SetPartitioning(definition_, TakePartitioning(tokens_));
    if (tokens_.Accept("RESET PARTITIONED BY")) return SetPartitioning(definition_, {});
    if (tokens_.Accept("SET") || tokens_.Accept("MODIFY PROPERTIES")) return Set();
    if (tokens_.Accept("UNSET") || tokens_.Accept("RESET")) return Unset();
    if (tokens_.Accept("ADD")) return Add();
    if (tokens_.Accept("DROP")) return Drop();
    if (tokens_.Accept("RENAME")) return Rename();
    if (tokens_.Accept("ALTER") || tokens_.Accept("MODIFY")) return Alter();
    if (tokens_.Sees("OWNER")) throw InputError("to hand a table over, write GRANT OWNERSHIP ON t TO role");
    tokens_.Fail("SET, UNSET, ADD COLUMN, ADD PRIMARY KEY, DROP COLUMN, RENAME COLUMN, ALTER COLUMN or RENAME TO");
  }

  void SkipPropertiesWord() {
    if (!tokens_.Accept("TBLPROPERTIES")) tokens_.Accept("PROPERTIES");
  }

  void Set() {
    if (const auto comment = TakeComment(tokens_)) {
      return SetProperties(definition_, {{std::string(table::kCommentProperty), *comment}});
    }
    SkipPropertiesWord();
    SetProperties(definition_, tokens_.PropertyList());
  }

  void Unset() {
    SkipPropertiesWord();
    tokens_.Accept("IF EXISTS");
    tokens_.List([&] { UnsetProperty(definition_, tokens_.Value()); });
  }

  void Add() {
    if (tokens_.Sees("CONSTRAINT") && EqualsIgnoreCase(tokens_.Peek(2).text, "PRIMARY")) {
      tokens_.Take();
      tokens_.Name();
    }
    if (tokens_.Accept("PRIMARY KEY")) {
      if (!key_.empty()) tokens_.Fail("only one primary key; for a key of several columns, write PRIMARY KEY (a, b)");
      key_ = tokens_.NameList();
      tokens_.Accept("NOT ENFORCED");
      return;
    }
    if (!tokens_.Accept("COLUMN")) tokens_.Accept("COLUMNS");
    const bool if_absent = tokens_.Accept("IF NOT EXISTS");
    if (tokens_.Sees("(")) return tokens_.List([&] { AddOne(if_absent); });
    AddOne(if_absent);
  }

  void AddOne(bool if_absent) {
    table::ColumnPath path = tokens_.DottedName();
    table::Definition changed = definition_;
    const ParsedColumn column = TakeColumn(tokens_, context_, path.back(), changed);
    if (column.key)
      throw InputError(
          "a new column cannot join a primary key; for a table without one, fill the column and then ADD PRIMARY KEY");
    if (if_absent && FindColumn(definition_, path) != nullptr) return;
    path.pop_back();
    const bool has_default = changed.defaults.contains(column.field.id);
    if (!path.empty() && (has_default || column.field.required)) {
      throw InputError("a field inside a struct takes no DEFAULT or NOT NULL");
    }
    AddColumn(changed, path, column.field);
    table::CheckSizeOf(changed);
    definition_ = std::move(changed);
    if (has_default) backfill_.push_back(QuoteName(column.field.name) + " = DEFAULT");
  }

  void Drop() {
    if (!tokens_.Accept("COLUMN")) tokens_.Accept("COLUMNS");
    const bool if_exists = tokens_.Accept("IF EXISTS");
    const auto drop_one = [&] {
      const table::ColumnPath path = tokens_.DottedName();
      if (!if_exists || FindColumn(definition_, path) != nullptr) DropColumn(definition_, path);
    };
    return tokens_.Sees("(") ? tokens_.List(drop_one) : drop_one();
  }

  void Rename() {
    if (tokens_.Accept("TO")) {
      const bool bare = tokens_.Peek(1).text != ".";
      new_name_ = context_.TakeName(tokens_);
      if (bare) new_name_->db = table_->record.name.db;
      NeedToTakeName(context_, *new_name_);
      if (!table::SameName(*new_name_, table_->record.name))
        CheckMayRename(context_.Transaction(), table_->record.name);
      return;
    }
    tokens_.Accept("COLUMN");
    const table::ColumnPath path = tokens_.DottedName();
    tokens_.Expect("TO");
    RenameColumn(definition_, path, tokens_.Name());
    CheckMayRenameColumn(context_.Transaction(), *table_, path.back());
  }

  void Alter() {
    tokens_.Accept("COLUMN");
    const table::ColumnPath path = tokens_.DottedName();
    iceberg::Field& column = ColumnAt(definition_, path);
    if (const auto comment = TakeComment(tokens_)) {
      column.doc = *comment;
    } else if (tokens_.Sees("SET NOT NULL") || tokens_.Sees("DROP NOT NULL") || tokens_.Sees("SET DEFAULT") ||
               tokens_.Sees("DROP DEFAULT")) {
      if (path.size() > 1) throw InputError("a field inside a struct takes no DEFAULT or NOT NULL");
      AlterConstraint(column);
    } else {
      if (!tokens_.Accept("SET DATA TYPE")) tokens_.Accept("TYPE");
      table::Definition scratch = definition_;
      const ParsedType parsed = TakeType(tokens_, context_, column.name, scratch);
      if (parsed.json && !definition_.json.contains(column.id)) {
        throw InputError("cannot change '{}' to JSON, which its values may not be; add a column and UPDATE it",
                         column.name);
      }
      WidenColumn(definition_, path, parsed.type);
      if (!parsed.json) definition_.json.erase(column.id);
    }
  }

  void AlterConstraint(iceberg::Field& column) {
    const bool set = EqualsIgnoreCase(tokens_.Take().text, "SET");
    if (tokens_.Accept("NOT NULL")) {
      column.required = set;
      return;
    }
    tokens_.Expect("DEFAULT");
    definition_.defaults.erase(column.id);
    if (set) TakeDefault(tokens_, context_, column, definition_);
  }

  Tokens& tokens_;
  Context& context_;
  table::TablePtr table_;
  table::Definition definition_;
  std::vector<std::string> key_;
  std::vector<std::string> backfill_;
  std::optional<catalog::Name> new_name_;
};

StatementResult AlterTable(Tokens& tokens, Context& context) {
  const bool if_exists = tokens.Accept("IF EXISTS");
  const auto name = context.TakeNameIfOurs(tokens, true);
  if (!name) return {.for_duckdb = true};
  // As in PostgreSQL.
  if (tokens.Sees("RENAME TO") && context.Objects().Find(catalog::ObjectKind::kView, *name))
    return RenameView(tokens, context, *name);
  if (tokens.Sees("RENAME TO") && context.Objects().Find(catalog::ObjectKind::kDynamicTable, *name))
    return RenameDynamicTable(tokens, context, *name);
  if (if_exists && !context.Transaction().FindTable(*name)) {
    tokens.Rest();
    return {};
  }
  Alteration(tokens, context, context.GetTable(*name, Privilege::kOwn)).Run();
  return {};
}

std::string TakeCommentText(Tokens& tokens) {
  tokens.Expect("IS");
  return tokens.Accept("NULL") ? "" : tokens.String();
}

StatementResult CommentOnTable(Tokens& tokens, Context& context) {
  const auto name = context.TakeNameIfOurs(tokens, true);
  if (!name) return {.for_duckdb = true};
  const table::TablePtr table = context.GetTable(*name, Privilege::kOwn);
  table::Definition definition = table->definition;
  const std::string property(table::kCommentProperty);
  definition.properties[property] = TakeCommentText(tokens);
  if (definition.properties[property].empty()) definition.properties.erase(property);
  context.Transaction().AlterTable(table->record.id, definition);
  return {};
}

StatementResult CommentOnColumnOfView(Tokens& tokens, Context& context, const catalog::Name& name,
                                      const std::string& column) {
  catalog::ObjectRecord record = context.GetObject(catalog::ObjectKind::kView, name, Privilege::kOwn);
  const Heading columns =
      context.Describe(Formatted("FROM {}.{}.{}", kWorkspace, QuoteName(name.db), QuoteName(name.name))).columns;
  View view = View::From(record);
  view.column_comments[KnownName("column", column, columns.names)] = TakeCommentText(tokens);
  record.definition = view.Encode();
  context.Objects().Update(record);
  return {};
}

StatementResult CommentOnColumn(Tokens& tokens, Context& context) {
  std::vector<std::string> parts = tokens.DottedName();
  if (parts.size() < 2) tokens.Fail("table.column");
  const std::string column = parts.back();
  parts.pop_back();
  const auto name = LakeName(context.DuckDb(), parts);
  if (!name) return {.for_duckdb = true};
  if (context.Objects().Find(catalog::ObjectKind::kView, *name))
    return CommentOnColumnOfView(tokens, context, *name, column);
  const table::TablePtr table = context.GetTable(*name, Privilege::kOwn);
  table::Definition definition = table->definition;
  ColumnAt(definition, {column}).doc = TakeCommentText(tokens);
  context.Transaction().AlterTable(table->record.id, definition);
  return {};
}

StatementResult CommentOnView(Tokens& tokens, Context& context) {
  const auto name = context.TakeNameIfOurs(tokens, true);
  if (!name) return {.for_duckdb = true};
  catalog::ObjectRecord record = context.GetObject(catalog::ObjectKind::kView, *name, Privilege::kOwn);
  View view = View::From(record);
  view.comment = TakeCommentText(tokens);
  record.definition = view.Encode();
  context.Objects().Update(record);
  return {};
}

}  // namespace

std::vector<Syntax> AlterTableSyntax() {
  return {{"ALTER TABLE", AlterTable, Right::kWrite},
          {"COMMENT ON TABLE", CommentOnTable, Right::kWrite},
          {"COMMENT ON DYNAMIC TABLE", CommentOnTable, Right::kWrite},
          {"COMMENT ON MATERIALIZED VIEW", CommentOnTable, Right::kWrite},
          {"COMMENT ON COLUMN", CommentOnColumn, Right::kWrite},
          {"COMMENT ON VIEW", CommentOnView, Right::kWrite}};
}

}  // namespace moulin::sql
