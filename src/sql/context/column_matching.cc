#include "sql/context/column_matching.h"

#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/star_expression.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/merge_into_statement.hpp>
#include <duckdb/parser/statement/update_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/expressionlistref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/planner/binder.hpp>

#include "catalog/json_encoding.h"
#include "catalog/sql_name.h"
#include "common/text/text.h"
#include "sql/context/column_fills.h"
#include "table/model/change_columns.h"

namespace moulin::sql {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FillSlot, name, type, id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Fill, from, into)

namespace {

using duckdb::InsertColumnOrder;
using duckdb::MergeActionType;
using Names = duckdb::vector<std::string>;

/// What a statement filled. Field ids mean something only within the tables that it had then.
struct Layout {
  ObjectId source;
  ObjectId target;
  /// For the INSERT, or for each clause of the MERGE that depends on the order of columns.
  std::vector<std::vector<Fill>> clauses;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Layout, source, target, clauses)

Names NamesOf(const std::vector<FillSlot>& slots) {
  Names names;
  for (const FillSlot& slot : slots) names.push_back(slot.name);
  return names;
}

/// A list of values cannot change, so its places name them.
std::vector<FillSlot> Values(size_t count) {
  std::vector<FillSlot> values(count);
  for (size_t i = 0; i < count; ++i) values[i].name = Formatted("value {}", i + 1);
  return values;
}

bool SelectsStar(const duckdb::QueryNode& query) {
  return query.type == duckdb::QueryNodeType::SELECT_NODE &&
         std::ranges::any_of(query.Cast<duckdb::SelectNode>().select_list, [](const auto& item) {
           return item->GetExpressionClass() == duckdb::ExpressionClass::STAR;
         });
}

duckdb::unique_ptr<duckdb::QueryNode> AllOf(duckdb::unique_ptr<duckdb::TableRef> source,
                                            const duckdb::CommonTableExpressionMap& common) {
  auto query = duckdb::make_uniq<duckdb::SelectNode>();
  query->select_list.push_back(duckdb::make_uniq<duckdb::StarExpression>());
  query->from_table = std::move(source);
  query->cte_map = common.Copy();
  return query;
}

class Matcher {
 public:
  Matcher(Context& context, Layout before) : context_(context), before_(std::move(before)) {}

  Layout Match(duckdb::InsertStatement& insert) {
    if (!insert.select_statement || !FindTarget({insert.catalog, insert.schema, insert.table})) return {};
    if (const auto list = insert.GetValuesList()) {
      if (insert.columns.empty()) insert.columns = Match(Values(list->values.front().size()), {}, false);
      return now_;
    }
    auto query = duckdb::make_uniq<duckdb::SelectStatement>();
    query->node = insert.select_statement->node->Copy();
    const std::vector<FillSlot> given =
        Bind(AllOf(duckdb::make_uniq<duckdb::SubqueryRef>(std::move(query)), insert.cte_map));
    const bool by_name = insert.column_order == InsertColumnOrder::INSERT_BY_NAME;
    if (by_name && !insert.columns.empty()) return {};
    insert.columns =
        Match(given, by_name ? NamesOf(given) : insert.columns, SelectsStar(*insert.select_statement->node));
    insert.column_order = InsertColumnOrder::INSERT_BY_POSITION;
    return now_;
  }

  Layout Match(duckdb::MergeIntoStatement& merge) {
    if (merge.target->type != duckdb::TableReferenceType::BASE_TABLE) return {};
    const auto& target = merge.target->Cast<duckdb::BaseTableRef>();
    if (!FindTarget({target.catalog_name, target.schema_name, target.table_name})) return {};
    for (auto& [when, actions] : merge.actions) {
      for (auto& action : actions) Match(merge, *action);
    }
    return now_;
  }

 private:
  void Match(duckdb::MergeIntoStatement& merge, duckdb::MergeIntoAction& action) {
    const bool inserts = action.action_type == MergeActionType::MERGE_INSERT && !action.default_values;
    if (inserts && !action.expressions.empty()) {
      if (action.insert_columns.empty()) action.insert_columns = Match(Values(action.expressions.size()), {}, false);
      return;
    }
    if (!inserts && (action.action_type != MergeActionType::MERGE_UPDATE || action.update_info)) return;
    const std::vector<FillSlot> given = Bind(AllOf(merge.source->Copy(), merge.cte_map));
    const bool by_name = action.column_order == InsertColumnOrder::INSERT_BY_NAME;
    const Names filled = Match(given, by_name ? NamesOf(given) : action.insert_columns, true);
    if (filled == NamesOf(by_name ? given : columns_) && action.insert_columns.empty()) return;
    action.column_order = InsertColumnOrder::INSERT_BY_POSITION;
    if (inserts) {
      action.insert_columns = filled;
      return;
    }
    action.update_info = duckdb::make_uniq<duckdb::UpdateSetInfo>();
    action.update_info->columns = filled;
    const std::string alias = AliasOf(*merge.source);
    for (const FillSlot& column : given) {
      action.update_info->expressions.push_back(duckdb::make_uniq<duckdb::ColumnRefExpression>(column.name, alias));
    }
  }

  static std::string AliasOf(duckdb::TableRef& source) {
    if (!source.alias.empty()) return source.alias;
    const bool named = source.type == duckdb::TableReferenceType::BASE_TABLE;
    return source.alias = named ? source.Cast<duckdb::BaseTableRef>().table_name : "unnamed_subquery";
  }

  /// The table's column for each given one. Where DuckDB's binder has the better complaint, it is `listed`.
  Names Match(const std::vector<FillSlot>& given, const Names& listed, bool star) {
    const Filling filling{AsSql(target_->record.name), given, columns_};
    const size_t clause = now_.clauses.size();
    std::vector<Fill>& fills = now_.clauses.emplace_back();
    if (clause < before_.clauses.size() && !before_.clauses[clause].empty()) {
      for (Fill& fill : before_.clauses[clause]) {
        if (before_.source != now_.source) fill.from.id = {};
        if (before_.target != now_.target) fill.into.id = {};
      }
      fills = FillsAfter(filling, before_.clauses[clause]);
    } else if (listed.empty() && star) {
      fills = FillsOfStar(filling, FormerColumns());
    } else {
      const Names names = listed.empty() ? NamesOf(columns_) : listed;
      if (names.size() != given.size()) return listed;
      fills = FillsOfNames(filling, {names.begin(), names.end()});
    }
    Names filled;
    for (const Fill& fill : fills) filled.push_back(fill.into.name);
    return filled;
  }

  bool FindTarget(std::vector<std::string> parts) {
    std::erase(parts, "");
    std::optional<catalog::Name> name = LakeName(context_.DuckDb(), parts);
    if (!name) return false;
    const bool changes = Lower(name->name).ends_with("$change");
    if (changes) name->name.erase(name->name.rfind('$'));
    target_ = context_.Transaction().FindTable(*name);
    if (!target_ || (changes && !target_->definition.HasKey())) return false;
    context_.GetGrants().NeedToSee(target_->record);
    now_.target = target_->record.id;
    const table::Definition& definition = target_->definition;
    const Relation relation{.json = definition.json};
    for (const iceberg::Field& column : changes ? table::WithChangeColumns(definition.columns) : definition.columns) {
      columns_.push_back({column.name, relation.TypeOf(column).ToString(), column.id});
    }
    return true;
  }

  std::vector<FillSlot> Bind(duckdb::unique_ptr<duckdb::QueryNode> query) {
    duckdb::SelectStatement statement;
    statement.node = std::move(query);
    std::vector<FillSlot> given;
    context_.WithDuckDb([&] {
      const auto binder = duckdb::Binder::CreateBinder(context_.DuckDb());
      const duckdb::BoundStatement bound = binder->Bind(static_cast<duckdb::SQLStatement&>(statement));
      for (size_t i = 0; i < bound.names.size(); ++i) given.push_back({bound.names[i], bound.types[i].ToString()});
    });
    for (const RelationPtr& relation : context_.State().relations) {
      if (relation->read) source_ = relation->read->range.table;
    }
    if (!source_) return given;
    now_.source = source_->record.id;
    for (FillSlot& slot : given) {
      if (const iceberg::Field* column = iceberg::FindField(source_->definition.columns, slot.name))
        slot.id = column->id;
    }
    return given;
  }

  /// The columns that the stream's table has had, the latest first.
  std::vector<FillSlot> FormerColumns() const {
    std::vector<FillSlot> former;
    if (!source_) return former;
    for (const auto& schema : source_->Base().schemas) {
      for (const iceberg::Field& column : schema.fields) former.push_back({.name = column.name, .id = column.id});
    }
    std::ranges::reverse(former);
    return former;
  }

  Context& context_;
  Layout before_;
  Layout now_;
  table::TablePtr source_;
  table::TablePtr target_;
  std::vector<FillSlot> columns_;
};

}  // namespace

std::string MatchColumns(Context& context, duckdb::SQLStatement& statement, const std::string& before) {
  Matcher matcher(context, before.empty() ? Layout() : catalog::FromJson<Layout>(before, "a pipe's columns"));
  if (statement.type == duckdb::StatementType::INSERT_STATEMENT) {
    return catalog::ToJson(matcher.Match(statement.Cast<duckdb::InsertStatement>()));
  }
  if (statement.type != duckdb::StatementType::MERGE_INTO_STATEMENT) return "";
  return catalog::ToJson(matcher.Match(statement.Cast<duckdb::MergeIntoStatement>()));
}

void MatchChangeColumns(Context& context, duckdb::SQLStatement& statement) {
  if (statement.type != duckdb::StatementType::INSERT_STATEMENT || !statement.named_param_map.empty()) return;
  auto& insert = statement.Cast<duckdb::InsertStatement>();
  if (!Lower(insert.table).ends_with("$change") || !insert.columns.empty() || !insert.select_statement ||
      insert.GetValuesList() || !SelectsStar(*insert.select_statement->node)) {
    return;
  }
  Matcher(context, {}).Match(insert);
}

}  // namespace moulin::sql
