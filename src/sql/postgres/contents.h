#pragma once

#include <deque>
#include <duckdb.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sql/postgres/roles.h"
#include "sql/postgres/types.h"
#include "table/commit/transaction.h"

namespace moulin::sql::pg {

inline constexpr Oid kLakeOid = 5;
inline constexpr Oid kCatalogSchemaOid = 11;
inline constexpr Oid kTemporarySchemaOid = 99;
inline constexpr Oid kStandardSchemaOid = 13000;

struct ListedSchema {
  Oid oid = 0;
  std::string name;
  std::string comment;
  Protected object;
};

struct ListedColumn {
  std::string name;
  PostgresType type;
  bool required = false;
  std::string comment;
  /// Empty if it has none.
  std::string default_sql;
  Oid default_oid = 0;
};

/// A table, a view, a dynamic table or an index.
struct ListedRelation {
  Oid oid = 0;
  const ListedSchema* schema = nullptr;
  std::string name;
  /// As `pg_class.relkind`: r, v, m or i.
  char kind = 'r';
  /// The name of its access method. Empty for a view.
  std::string method;
  std::string comment;
  /// The query of a view or a dynamic table.
  std::string query;
  /// Only for a view, whose columns are not known until it is bound.
  Properties column_comments;
  Protected object;
  /// Absent while changes wait to be folded.
  std::optional<int64_t> rows;
  int64_t bytes = 0;
  bool has_indexes = false;
  /// That of the rule of a view or a dynamic table, or of the constraint of a key's index.
  Oid companion = 0;

  // Only for an index.
  const ListedRelation* table = nullptr;
  /// The table's columns, from 1.
  std::vector<int> positions;

  bool IsKey() const { return kind == 'i' && companion != 0; }
  bool IsTemporary() const { return schema->oid == kTemporarySchemaOid; }
  bool IsSystem() const { return schema->oid == kCatalogSchemaOid || schema->oid == kStandardSchemaOid; }
};

/// What a session's user may see of the lake during one statement, with PostgreSQL's numbers for it. Each part is read
/// when it is first wanted. For a thread that holds LockLookups.
class Contents {
 public:
  static Contents& Of(duckdb::ClientContext& context);
  explicit Contents(duckdb::ClientContext& context) : context_(context) {}

  duckdb::ClientContext& Client() const { return context_; }
  Roles& GetRoles();

  const std::deque<ListedSchema>& Schemas();
  const std::deque<ListedRelation>& Relations();
  /// None for a table that is damaged, or a view that does not bind.
  const std::vector<ListedColumn>& Columns(const ListedRelation& relation);
  /// Those that the query of a view or a dynamic table names.
  std::vector<const ListedRelation*> Sources(const ListedRelation& relation);

  // These return null if there is none. Names match in any case.
  const ListedSchema* FindSchema(Oid oid);
  const ListedSchema* FindSchema(const std::string& name);
  const ListedRelation* Find(Oid oid);
  const ListedRelation* Find(const std::string& schema, const std::string& name);
  /// What a name without a schema stands for.
  const ListedRelation* FindBare(const std::string& name);
  const ListedRelation* FindByCompanion(Oid oid);

  /// With its schema, unless its bare name stands for it.
  std::string ShortestName(const ListedRelation& relation);
  /// As in "a, b".
  std::string ColumnList(const ListedRelation& index);
  std::string IndexDefinition(const ListedRelation& index);

 private:
  table::Transaction& Transaction() const;
  ListedRelation& Add(ListedRelation relation);
  void AddLakeRelations();
  void AddDetails(ListedRelation& relation, const table::Table& table);
  void AddIndex(ListedRelation& table, ListedRelation index);
  void AddTemporaryRelations();
  std::vector<ListedColumn> ColumnsOfView(const ListedRelation& view);

  duckdb::ClientContext& context_;
  OidPool oids_;
  std::optional<Roles> roles_;
  std::deque<ListedSchema> schemas_;
  std::deque<ListedRelation> relations_;
  std::map<Oid, const ListedRelation*> by_oid_;
  std::map<std::pair<std::string, std::string>, const ListedRelation*> by_name_;
  std::map<Oid, std::vector<ListedColumn>> columns_;
  std::vector<std::string> search_path_;
};

}  // namespace moulin::sql::pg
