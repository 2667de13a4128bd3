#include "sql/postgres/contents.h"

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>

#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "common/threads/parallel.h"
#include "dynamic/model/dynamic_table.h"
#include "sql/parse/lexer.h"
#include "sql/postgres/names.h"
#include "sql/postgres/relations.h"
#include "sql/state/statement_state.h"
#include "sql/state/view.h"
#include "storage/url.h"
#include "table/lake/database.h"
#include "table/model/index.h"

namespace moulin::sql::pg {
namespace {

using catalog::ObjectKind;

/// Gives the contents the life of a statement's other entries.
struct ContentsEntry final : duckdb::CatalogEntry {
  explicit ContentsEntry(duckdb::ClientContext& context)
      : CatalogEntry(duckdb::CatalogType::INVALID, kRelationFunction, 0), contents(context) {}

  Contents contents;
};

/// Runs `read`, and leaves out what it could not add. A query of the object itself tells what is wrong.
void UnlessDamaged(const std::function<void()>& read) {
  CheckCancelled();
  try {
    read();
  } catch (const CorruptError&) {
    return;
  } catch (const InputError&) {
    return;
  }
}

/// Brings the metadata that is in a bucket into the cache, side by side.
void FetchDistant(const table::Lake& lake, std::vector<const catalog::TableRecord*> tables) {
  std::erase_if(tables, [&](const catalog::TableRecord* table) {
    return !storage::IsBucketUrl(table->base_metadata) ||
           lake.Engine().Cached().Get<iceberg::TableMetadata>(table->base_metadata);
  });
  SideBySide(tables.size(), [&](size_t i) { UnlessDamaged([&] { lake.Load(*tables[i]); }); });
}

/// Spares a look for a dynamic table of its name.
Securable PlainTable(const catalog::TableRecord& record) {
  Securable table;
  table.kind = Securable::Kind::kTable;
  table.id = record.id;
  table.name = record.name;
  table.owner = record.role;
  return table;
}

/// The dotted names that stand where a table may, without those of common table expressions.
std::vector<std::vector<std::string>> TableNamesIn(const std::string& query) {
  const std::vector<Token> tokens = Lex(query);
  const auto is = [&](size_t at, std::string_view text) {
    return at < tokens.size() && (tokens[at].kind == TokenKind::kWord || tokens[at].kind == TokenKind::kSymbol) &&
           EqualsIgnoreCase(tokens[at].text, text);
  };
  constexpr std::array kOtherClauses = {"SELECT",  "WHERE", "GROUP",  "HAVING", "WINDOW",
                                        "QUALIFY", "ORDER", "VALUES", "WITH"};
  std::vector<std::vector<std::string>> names;
  std::set<std::string> common_tables;
  // For each open bracket, whether a table may come after a comma.
  std::vector<bool> in_from = {false};
  bool expects_table = false;
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    const bool is_name = tokens[at].kind == TokenKind::kWord || tokens[at].kind == TokenKind::kQuotedName;
    if (is_name && is(at + 1, "AS") && (is(at + 2, "(") || is(at + 2, "MATERIALIZED")))
      common_tables.insert(Lower(tokens[at].text));
    if (is(at, "(")) {
      in_from.push_back(expects_table);
      continue;
    }
    if (is(at, ")") && in_from.size() > 1) in_from.pop_back();
    if (std::ranges::any_of(kOtherClauses, [&](const char* word) { return is(at, word); })) in_from.back() = false;
    const bool starts_from = (is(at, "FROM") && !is(at - 1, "DISTINCT")) || is(at, "JOIN");
    if (starts_from) in_from.back() = true;
    if (expects_table && is_name && !starts_from && in_from.back()) {
      names.push_back({tokens[at].text});
      for (; is(at + 1, "."); at += 2) names.back().push_back(tokens.at(at + 2).text);
    }
    expects_table = starts_from || (is(at, ",") && in_from.back());
  }
  std::erase_if(names, [&](const auto& name) { return name.size() == 1 && common_tables.contains(Lower(name[0])); });
  return names;
}

}  // namespace

Contents& Contents::Of(duckdb::ClientContext& context) {
  auto& entry = StatementState::Of(context).entries[kRelationFunction];
  if (!entry) entry = duckdb::make_uniq<ContentsEntry>(context);
  return entry->Cast<ContentsEntry>().contents;
}

table::Transaction& Contents::Transaction() const { return StatementState::Of(context_).Transaction(); }

Roles& Contents::GetRoles() { return roles_ ? *roles_ : roles_.emplace(StatementState::Of(context_), oids_); }

const std::deque<ListedSchema>& Contents::Schemas() {
  if (!schemas_.empty()) return schemas_;
  Roles& roles = GetRoles();
  std::vector<catalog::ObjectRecord> databases = Transaction().GetObjects().List(ObjectKind::kDatabase);
  std::ranges::stable_sort(databases, {}, &catalog::ObjectRecord::created_at);
  schemas_ = {{kCatalogSchemaOid, kCatalogSchema}, {kStandardSchemaOid, kStandardSchema}};
  for (const catalog::ObjectRecord& database : databases) {
    const Oid oid = oids_.Take(database.id.value);
    if (!roles.Own().Sees(database)) continue;
    schemas_.push_back({.oid = oid, .name = database.name.name, .object = {Securable(database)}});
    UnlessDamaged([&] { schemas_.back().comment = PropertyOr(table::PropertiesOf(database), "comment", ""); });
  }
  bool has_temporary = false;
  duckdb::Catalog::GetSchema(context_, TEMP_CATALOG, DEFAULT_SCHEMA)
      .Scan(context_, duckdb::CatalogType::TABLE_ENTRY,
            [&](duckdb::CatalogEntry& entry) { has_temporary |= !entry.internal; });
  if (has_temporary)
    schemas_.push_back({.oid = kTemporarySchemaOid, .name = kTemporarySchema, .object = {.is_temporary = true}});
  return schemas_;
}

const std::deque<ListedRelation>& Contents::Relations() {
  if (!relations_.empty()) return relations_;
  search_path_ = SearchPath(context_);
  try {
    for (const CatalogRelation& relation : AllRelations()) {
      Add({.oid = relation.oid,
           .schema = FindSchema(relation.schema),
           .name = relation.name,
           .kind = relation.IsView() ? 'v' : 'r'});
    }
    AddLakeRelations();
    if (FindSchema(kTemporarySchemaOid) != nullptr) AddTemporaryRelations();
  } catch (...) {
    // DuckDB tries again after a failure in folding a constant, and must not then find a part for the whole.
    relations_.clear();
    by_oid_.clear();
    by_name_.clear();
    columns_.clear();
    throw;
  }
  return relations_;
}

ListedRelation& Contents::Add(ListedRelation relation) {
  ListedRelation& added = relations_.emplace_back(std::move(relation));
  by_oid_[added.oid] = &added;
  if (added.companion != 0) by_oid_[added.companion] = &added;
  by_name_.emplace(std::pair(Lower(added.schema->name), Lower(added.name)), &added);
  return added;
}

void Contents::AddLakeRelations() {
  table::Transaction& transaction = Transaction();
  const std::vector<catalog::TableRecord> tables = transaction.Tables();
  const std::vector<catalog::ObjectRecord> views = transaction.GetObjects().List(ObjectKind::kView);
  const std::vector<catalog::ObjectRecord> dynamic_tables = transaction.GetObjects().List(ObjectKind::kDynamicTable);
  // Where two want the same number, the older keeps it, whoever is looking.
  std::set<std::pair<Millis, ObjectId>> by_age;
  const auto note_age = [&](const auto& record) { by_age.emplace(record.created_at, record.id); };
  std::ranges::for_each(tables, note_age);
  std::ranges::for_each(views, note_age);
  std::ranges::for_each(dynamic_tables, note_age);
  for (const auto& [time, id] : by_age) oids_.Take(id.value);

  const auto add = [&](const Securable& object, char kind) -> ListedRelation* {
    const ListedSchema* schema = FindSchema(object.name.db);
    if (schema == nullptr || !GetRoles().Own().Sees(object)) return nullptr;
    return &Add({.oid = oids_.Take(object.id.value),
                 .schema = schema,
                 .name = object.name.name,
                 .kind = kind,
                 .method = kind == 'v' ? "" : "iceberg",
                 .object = {object},
                 .companion = kind == 'r' ? 0 : oids_.Take(object.id.value, "rule")});
  };
  for (const catalog::ObjectRecord& record : views) {
    ListedRelation* view = add(Securable(record), 'v');
    if (view == nullptr) continue;
    UnlessDamaged([&] {
      const View stored = View::From(record);
      view->query = stored.query;
      view->comment = stored.comment;
      view->column_comments = stored.column_comments;
    });
  }
  std::vector<std::pair<ListedRelation*, ObjectId>> listed;
  std::vector<const catalog::TableRecord*> seen;
  for (const catalog::TableRecord& record : tables) {
    const auto dynamic = std::ranges::find_if(
        dynamic_tables, [&](const auto& other) { return table::SameName(other.name, record.name); });
    const bool is_dynamic = dynamic != dynamic_tables.end();
    ListedRelation* table = is_dynamic ? add(Securable(*dynamic), 'm') : add(PlainTable(record), 'r');
    if (table == nullptr) continue;
    if (is_dynamic) UnlessDamaged([&] { table->query = dynamic::DynamicTable::From(*dynamic).declared.query; });
    listed.emplace_back(table, record.id);
    seen.push_back(&record);
  }
  FetchDistant(transaction.GetLake(), std::move(seen));
  // After all tables, whose names come before those of indexes.
  for (const auto& [relation, id] : listed) {
    UnlessDamaged([&] {
      StatementState::Of(context_).UnlessDamaged({relation->schema->name, relation->name},
                                                 [&] { AddDetails(*relation, *transaction.FindTable(id)); });
    });
  }
}

void Contents::AddDetails(ListedRelation& relation, const table::Table& table) {
  const table::Definition& definition = table.definition;
  const int64_t id = relation.oid;
  const Relation shape{.json = definition.json};
  for (const iceberg::Field& field : definition.columns) {
    ListedColumn column{field.name, PostgresTypeOf(shape.TypeOf(field)), field.required, field.doc};
    if (definition.defaults.contains(field.id)) {
      column.default_sql = definition.defaults.at(field.id);
      column.default_oid = oids_.Take(id, "default " + std::to_string(field.id.value));
    }
    columns_[relation.oid].push_back(std::move(column));
  }
  relation.comment = PropertyOr(definition.properties, std::string(table::kCommentProperty), "");
  for (const table::MetadataPtr& store : table.stores) {
    if (store) relation.bytes += table::SummaryNumber(store->CurrentSnapshot(), "total-files-size");
  }
  if (!table.HasPendingChanges()) {
    const auto snapshot = table.Base().CurrentSnapshot();
    relation.rows = std::max<int64_t>(
        table::SummaryNumber(snapshot, "total-records") - table::SummaryNumber(snapshot, "total-position-deletes"), 0);
  }

  const auto position = [&](FieldId field) {
    return static_cast<int>(columnar::IndexOf(definition.columns, field)) + 1;
  };
  if (definition.HasKey()) {
    ListedRelation key{.oid = oids_.Take(id, "key"),
                       .name = relation.name + "_pkey",
                       .method = "btree",
                       .companion = oids_.Take(id, "constraint")};
    std::ranges::transform(definition.key, std::back_inserter(key.positions), position);
    AddIndex(relation, std::move(key));
  }
  for (const table::Index& index : table::IndexesOf(table.Base())) {
    // Those of the optimizing service come and go, and a tool that compares schemas would drop them.
    if (index.automatic) continue;
    AddIndex(relation, {.oid = oids_.Take(id, "index " + index.id),
                        .name = index.name,
                        .method = Lower(index.KindName()),
                        .positions = {position(index.column)}});
  }
}

void Contents::AddIndex(ListedRelation& table, ListedRelation index) {
  index.kind = 'i';
  index.schema = table.schema;
  index.object = table.object;
  index.table = &table;
  table.has_indexes = true;
  for (const int position : index.positions) {
    const ListedColumn& column = columns_.at(table.oid).at(position - 1);
    columns_[index.oid].push_back({column.name, column.type});
  }
  Add(std::move(index));
}

void Contents::AddTemporaryRelations() {
  const auto add = [&](duckdb::CatalogEntry& entry) {
    if (entry.internal) return;
    const bool is_view = entry.type == duckdb::CatalogType::VIEW_ENTRY;
    ListedRelation& relation = Add({.oid = oids_.Take(0, "temporary " + entry.name),
                                    .schema = FindSchema(kTemporarySchemaOid),
                                    .name = entry.name,
                                    .kind = is_view ? 'v' : 'r',
                                    .object = {.is_temporary = true}});
    if (is_view) {
      relation.query = entry.Cast<duckdb::ViewCatalogEntry>().GetQuery().ToString();
      return;
    }
    auto& table = entry.Cast<duckdb::TableCatalogEntry>();
    std::vector<ListedColumn>& columns = columns_[relation.oid];
    for (const duckdb::ColumnDefinition& column : table.GetColumns().Logical()) {
      columns.push_back({column.Name(), PostgresTypeOf(column.Type())});
      if (!column.HasDefaultValue()) continue;
      columns.back().default_sql = column.DefaultValue().ToString();
      columns.back().default_oid = oids_.Take(relation.oid, column.Name());
    }
    for (const auto& constraint : table.GetConstraints()) {
      if (constraint->type == duckdb::ConstraintType::NOT_NULL)
        columns.at(constraint->Cast<duckdb::NotNullConstraint>().index.index).required = true;
    }
  };
  duckdb::Catalog::GetSchema(context_, TEMP_CATALOG, DEFAULT_SCHEMA)
      .Scan(context_, duckdb::CatalogType::TABLE_ENTRY, add);
}

const std::vector<ListedColumn>& Contents::Columns(const ListedRelation& relation) {
  if (columns_.contains(relation.oid)) return columns_.at(relation.oid);
  std::vector<ListedColumn> columns;
  if (relation.IsSystem()) {
    for (const CatalogColumn& column : FindRelation(relation.schema->name, relation.name)->columns)
      columns.push_back({column.name, *FindPostgresType(QuoteName(column.type))});
  } else if (relation.kind == 'v') {
    UnlessDamaged([&] { columns = ColumnsOfView(relation); });
  }
  return columns_[relation.oid] = std::move(columns);
}

std::vector<ListedColumn> Contents::ColumnsOfView(const ListedRelation& view) {
  std::vector<ListedColumn> columns;
  try {
    auto& entry = duckdb::Catalog::GetEntry<duckdb::ViewCatalogEntry>(
        context_, view.IsTemporary() ? TEMP_CATALOG : kWorkspace,
        view.IsTemporary() ? DEFAULT_SCHEMA : view.schema->name, view.name);
    entry.BindView(context_);
    const auto bound = entry.GetColumnInfo();
    for (size_t i = 0; bound && i < bound->names.size(); ++i)
      columns.push_back(
          {i < entry.aliases.size() ? entry.aliases[i] : bound->names[i], PostgresTypeOf(bound->types[i])});
  } catch (const duckdb::Exception&) {
    CheckCancelled();
  }
  for (ListedColumn& column : columns) {
    for (const auto& [name, comment] : view.column_comments) {
      if (EqualsIgnoreCase(name, column.name)) column.comment = comment;
    }
  }
  return columns;
}

std::vector<const ListedRelation*> Contents::Sources(const ListedRelation& relation) {
  std::vector<const ListedRelation*> sources;
  for (const std::vector<std::string>& parts : TableNamesIn(relation.query)) {
    const bool is_bare = parts.size() == 1 || (parts.size() == 2 && EqualsIgnoreCase(parts[0], kWorkspace));
    const ListedRelation* source = Find(is_bare ? relation.schema->name : parts[parts.size() - 2], parts.back());
    if (source == nullptr && is_bare) source = Find(std::string(catalog::kDefaultDatabase), parts.back());
    if (source != nullptr && source != &relation && source->kind != 'i' && std::ranges::count(sources, source) == 0)
      sources.push_back(source);
  }
  return sources;
}

const ListedSchema* Contents::FindSchema(Oid oid) {
  const auto found = std::ranges::find(Schemas(), oid, &ListedSchema::oid);
  return found == schemas_.end() ? nullptr : &*found;
}

const ListedSchema* Contents::FindSchema(const std::string& name) {
  if (name == "pg_temp") return FindSchema(kTemporarySchemaOid);
  const auto found =
      std::ranges::find_if(Schemas(), [&](const auto& schema) { return EqualsIgnoreCase(schema.name, name); });
  return found == schemas_.end() ? nullptr : &*found;
}

const ListedRelation* Contents::Find(Oid oid) {
  Relations();
  return by_oid_.contains(oid) && by_oid_.at(oid)->oid == oid ? by_oid_.at(oid) : nullptr;
}

const ListedRelation* Contents::FindByCompanion(Oid oid) {
  Relations();
  return by_oid_.contains(oid) && by_oid_.at(oid)->companion == oid ? by_oid_.at(oid) : nullptr;
}

const ListedRelation* Contents::Find(const std::string& schema, const std::string& name) {
  Relations();
  const auto found = by_name_.find({schema == "pg_temp" ? kTemporarySchema : Lower(schema), Lower(name)});
  return found == by_name_.end() ? nullptr : found->second;
}

const ListedRelation* Contents::FindBare(const std::string& name) {
  if (const ListedRelation* found = Find(kTemporarySchema, name)) return found;
  for (const std::string& schema : search_path_) {
    if (const ListedRelation* found = Find(schema, name)) return found;
  }
  return Find(kCatalogSchema, name);
}

std::string Contents::ShortestName(const ListedRelation& relation) {
  return (FindBare(relation.name) == &relation ? "" : QuoteIfNeeded(relation.schema->name) + ".") +
         QuoteIfNeeded(relation.name);
}

std::string Contents::ColumnList(const ListedRelation& index) {
  std::vector<std::string> names;
  for (const ListedColumn& column : Columns(index)) names.push_back(QuoteIfNeeded(column.name));
  return Join(names, ", ");
}

std::string Contents::IndexDefinition(const ListedRelation& index) {
  return Formatted("CREATE {}INDEX {} ON {}.{} USING {} ({})", index.IsKey() ? "UNIQUE " : "",
                   QuoteIfNeeded(index.name), QuoteIfNeeded(index.schema->name), QuoteIfNeeded(index.table->name),
                   index.method, ColumnList(index));
}

}  // namespace moulin::sql::pg
