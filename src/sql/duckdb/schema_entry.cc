#include "sql/duckdb/schema_entry.h"

#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/parser/parsed_data/create_schema_info.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>

#include "common/text/text.h"
#include "sql/duckdb/lent_views.h"
#include "sql/duckdb/targets.h"
#include "sql/state/lookup_lock.h"
#include "sql/state/view.h"

namespace moulin::sql {
namespace {

using duckdb::CatalogEntry;
using duckdb::CatalogTransaction;
using duckdb::CatalogType;
using Entry = duckdb::optional_ptr<CatalogEntry>;

bool IsTableLike(CatalogType type) { return type == CatalogType::TABLE_ENTRY || type == CatalogType::VIEW_ENTRY; }

class ViewEntry final : public duckdb::ViewCatalogEntry {
 public:
  using ViewCatalogEntry::ViewCatalogEntry;

  // This is for listings of columns, where one view that does not bind must not hide all else. A query of it still
  // fails.
  void BindView(duckdb::ClientContext& context, duckdb::BindViewAction action) override {
    try {
      ViewCatalogEntry::BindView(context, action);
    } catch (const duckdb::InterruptException&) {
      throw;
    } catch (const duckdb::Exception&) {
      UpdateBinding({}, {});
    }
  }
};

class SchemaEntry final : public duckdb::SchemaCatalogEntry {
 public:
  using SchemaCatalogEntry::SchemaCatalogEntry;

  Entry LookupEntry(CatalogTransaction transaction, const duckdb::EntryLookupInfo& lookup) override {
    if (!IsTableLike(lookup.GetCatalogType())) return nullptr;
    return Find(transaction.GetContext(), lookup.GetEntryName(), lookup.GetAtClause().get());
  }

  void Scan(duckdb::ClientContext& context, CatalogType kind,
            const std::function<void(CatalogEntry&)>& visit) override {
    if (!IsTableLike(kind)) return;
    StatementState& state = StatementState::Of(context);
    const auto lock = LockLookups(context);
    std::vector<catalog::Name> names;
    state.Guarded([&] {
      table::Transaction& transaction = state.Transaction();
      const auto add = [&](const auto& record) {
        if (record.name.db == name && state.GrantsToBind().Sees(record)) names.push_back(record.name);
      };
      for (const catalog::TableRecord& table : transaction.Tables()) {
        if (table.name.db != name || !state.GrantsToBind().Sees(table)) continue;
        if (state.UnlessDamaged(table.name, [&] { transaction.FindTable(table.id); })) add(table);
      }
      std::ranges::for_each(transaction.GetObjects().List(catalog::ObjectKind::kView), add);
    });
    for (const catalog::Name& listed : names) visit(*Find(context, listed.name, nullptr));
  }

  void Scan(CatalogType /*kind*/, const std::function<void(CatalogEntry&)>& /*visit*/) override {}

  Entry CreateTable(CatalogTransaction, duckdb::BoundCreateTableInfo&) override { RefuseInLake("this CREATE TABLE"); }
  Entry CreateView(CatalogTransaction, duckdb::CreateViewInfo&) override { RefuseInLake("this CREATE VIEW"); }
  Entry CreateIndex(CatalogTransaction, duckdb::CreateIndexInfo&, duckdb::TableCatalogEntry&) override {
    RefuseInLake("an index");
  }
  Entry CreateFunction(CatalogTransaction, duckdb::CreateFunctionInfo&) override {
    RefuseInLake("a macro that is not TEMP");
  }
  Entry CreateSequence(CatalogTransaction, duckdb::CreateSequenceInfo&) override {
    RefuseInLake("a sequence that is not TEMP");
  }
  Entry CreateType(CatalogTransaction, duckdb::CreateTypeInfo&) override { RefuseInLake("a type that is not TEMP"); }
  Entry CreateTableFunction(CatalogTransaction, duckdb::CreateTableFunctionInfo&) override {
    RefuseInLake("a function");
  }
  Entry CreateCopyFunction(CatalogTransaction, duckdb::CreateCopyFunctionInfo&) override { RefuseInLake("a function"); }
  Entry CreatePragmaFunction(CatalogTransaction, duckdb::CreatePragmaFunctionInfo&) override {
    RefuseInLake("a function");
  }
  Entry CreateCollation(CatalogTransaction, duckdb::CreateCollationInfo&) override { RefuseInLake("a collation"); }
  void DropEntry(duckdb::ClientContext&, duckdb::DropInfo&) override { RefuseInLake("this DROP"); }
  void Alter(CatalogTransaction, duckdb::AlterInfo&) override { RefuseInLake("this ALTER"); }

 private:
  Entry Find(duckdb::ClientContext& context, const std::string& entry_name, const duckdb::BoundAtClause* at) {
    const auto lock = LockLookups(context);
    StatementState& state = StatementState::Of(context);
    const std::string version = at == nullptr ? "" : at->Unit() + at->GetValue().ToSQLString();
    // An entry has been checked against one role's grants.
    const std::string key =
        std::to_string(state.RightsToBind().role.value) + QuoteName(name) + QuoteName(Lower(entry_name)) + version;
    if (!state.entries.contains(key)) {
      auto entry = state.Guarded([&] { return Make(context, entry_name, at); });
      state.entries[key] = std::move(entry);
    }
    return state.entries.at(key).get();
  }

  duckdb::unique_ptr<CatalogEntry> Make(duckdb::ClientContext& context, const std::string& entry_name,
                                        const duckdb::BoundAtClause* at) {
    if (auto target = FindTarget(context, {name, entry_name}, at)) {
      const std::string stored_name =
          target->writes == Target::Writes::kRows ? target->table->record.name.name : entry_name;
      return TableEntry::Make(*this, stored_name, std::move(*target));
    }
    StatementState& state = StatementState::Of(context);
    const auto record = state.Transaction().GetObjects().Find(catalog::ObjectKind::kView, {name, entry_name});
    if (!record) return nullptr;
    const View view = View::From(*record);
    duckdb::CreateViewInfo info(*this, record->name.name);
    info.query = duckdb::CreateViewInfo::ParseSelect(QueryToBind(state, *record, at != nullptr));
    info.aliases.assign(view.columns.begin(), view.columns.end());
    if (!view.comment.empty()) info.comment = view.comment;
    for (const auto& [column, comment] : view.column_comments) {
      if (!comment.empty()) info.column_comments_map[column] = comment;
    }
    return duckdb::make_uniq<ViewEntry>(catalog, *this, info);
  }
};

}  // namespace

duckdb::unique_ptr<duckdb::SchemaCatalogEntry> NewSchemaEntry(duckdb::Catalog& catalog, const std::string& name) {
  duckdb::CreateSchemaInfo info;
  info.schema = name;
  return duckdb::make_uniq<SchemaEntry>(catalog, info);
}

void RefuseInLake(const std::string& what) {
  throw duckdb::NotImplementedException(what + " is not supported in the lake");
}

}  // namespace moulin::sql
