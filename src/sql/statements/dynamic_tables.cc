#include "sql/system_tables/dynamic_tables.h"
#include "common/text/text.h"
#include "dynamic/graph.h"
#include "dynamic/lifecycle.h"
#include "dynamic/model/standing.h"
#include "sql/access/pipe_grants.h"
#include "sql/context/columns.h"
#include "sql/context/kept_settings.h"
#include "sql/dynamic/refresh_session.h"
#include "sql/parse/redaction.h"
#include "sql/pipes/pipe_names.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"
#include "sql/system_tables/sight.h"

namespace moulin::sql {
namespace {

using dynamic::Declaration;
using dynamic::DynamicTable;
using dynamic::Schedule;

constexpr Millis kLongestPeriod = 365 * kDay;

void SetSchedule(Declaration& declared, Schedule schedule, Millis period = 0) {
  declared.schedule = schedule;
  declared.period = period;
}

bool HasUnit(const std::string& value) {
  return Trim(value).find_first_not_of("0123456789.") != std::string_view::npos;
}

Millis PeriodFrom(std::string_view clause, const std::string& value) {
  try {
    // A bare number could be of any unit.
    const Millis period = HasUnit(value) ? ParseDuration(clause, value) : 0;
    if (period >= kSecond && period <= kLongestPeriod) return period;
  } catch (const InputError&) {
    // Its examples are not all in range.
  }
  throw InputError("{} takes a time in quotes from '1 second' to '365 days', not '{}'", clause, value);
}

Millis TakeInterval(Tokens& tokens) {
  const std::string value = tokens.Value();
  if (HasUnit(value)) return PeriodFrom("REFRESH INTERVAL", value);
  const int64_t count = ParseNumber("REFRESH INTERVAL", value, 1, kLongestPeriod / kSecond);
  for (const auto& [word, unit] : {std::pair("SECOND", kSecond), {"MINUTE", kMinute}, {"HOUR", kHour}, {"DAY", kDay}}) {
    if (!tokens.Accept(word) && !tokens.Accept(std::string(word) + "S")) continue;
    if (count * unit > kLongestPeriod) throw InputError("REFRESH INTERVAL is at most 365 DAY");
    return count * unit;
  }
  tokens.Fail("SECOND, MINUTE, HOUR or DAY");
}

void TakeTargetLag(Tokens& tokens, Declaration& declared) {
  tokens.Accept("=");
  const std::string value = tokens.Value();
  if (EqualsIgnoreCase(value, "DOWNSTREAM")) return SetSchedule(declared, Schedule::kDownstream);
  SetSchedule(declared, Schedule::kTargetLag, PeriodFrom("TARGET_LAG", value));
}

/// The clauses that say when, how and where a table is refreshed, which CREATE and ALTER share.
class RefreshClauses {
 public:
  explicit RefreshClauses(Declaration& declared) : declared_(declared) {}

  /// False if none is next.
  bool Take(Tokens& tokens) {
    if (tokens.Sees("REFRESH INTERVAL") || tokens.Sees("TARGET_LAG")) {
      if (std::exchange(has_schedule_, true))
        throw InputError("a dynamic table has one REFRESH INTERVAL or one TARGET_LAG; keep one");
      if (tokens.Accept("TARGET_LAG")) {
        TakeTargetLag(tokens, declared_);
      } else {
        tokens.Expect("REFRESH INTERVAL");
        SetSchedule(declared_, Schedule::kInterval, TakeInterval(tokens));
      }
    } else if (tokens.Accept("REFRESH_MODE")) {
      tokens.Accept("=");
      const std::string mode = ParseChoice("REFRESH_MODE", tokens.Value(), {"AUTO", "INCREMENTAL", "FULL"});
      using enum dynamic::RefreshMode;
      declared_.mode = mode == "AUTO" ? kAuto : mode == "FULL" ? kFull : kIncremental;
    } else if (tokens.Accept("VCLUSTER")) {
      tokens.Accept("=");
      declared_.cluster = tokens.Value();
    } else {
      return false;
    }
    return true;
  }

 private:
  Declaration& declared_;
  bool has_schedule_ = false;
};

/// Without a privilege, any will do.
DynamicTable GetDynamic(Context& context, const catalog::Name& name, std::optional<Privilege> privilege) {
  DynamicTable table = dynamic::GetDynamicTable(context.Transaction(), name);
  context.GetObject(table.record.kind, name, privilege);
  return table;
}

dynamic::Creation TakeCreation(Tokens& tokens, Context& context) {
  dynamic::Creation creation{context.TakeName(tokens)};
  Declaration& declared = creation.declared;
  declared = {.cluster = context.cluster.name,
              .creator = UserName(context),
              .search_path = SearchPath(context.DuckDb()),
              .time_zone = TimeZoneOf(context),
              .settings = SettingsToKeep(context),
              .confined = context.Rights().confined,
              .roots = context.Rights().roots,
              .role = context.Rights().role};
  if (tokens.Sees("(")) declared.columns = tokens.NameList();
  for (RefreshClauses clauses(declared); !tokens.Accept("AS");) {
    if (clauses.Take(tokens)) continue;
    if (tokens.Accept("PARTITIONED BY") || tokens.Accept("PARTITION BY")) {
      creation.layout.partitioning = TakePartitioning(tokens);
    } else if (tokens.Accept("WITH") || tokens.Accept("TBLPROPERTIES") || tokens.Accept("PROPERTIES")) {
      creation.layout.properties.merge(tokens.PropertyList());
    } else if (const auto comment = TakeComment(tokens)) {
      creation.layout.properties[std::string(table::kCommentProperty)] = *comment;
    } else {
      tokens.Fail("REFRESH INTERVAL, TARGET_LAG, REFRESH_MODE, VCLUSTER, PARTITIONED BY, WITH, COMMENT or AS");
    }
  }
  // The query is put in brackets, which one of its own must not close.
  const size_t start = tokens.Position();
  const auto ends_with_data = [&] {
    if (tokens.Sees("WITH NO DATA")) tokens.Fail("no WITH NO DATA, as a dynamic table always has its query's rows");
    return tokens.Sees("WITH DATA") && tokens.Peek(2).kind == TokenKind::kEnd;
  };
  do {
    if (tokens.AtEnd() || tokens.Sees(")")) tokens.Fail("a query");
    tokens.SkipNested();
  } while (!tokens.AtEnd() && !ends_with_data());
  declared.query = tokens.TextSince(start);
  tokens.Accept("WITH DATA");
  if (HoldsSecrets(declared.query))
    throw InputError("this query is kept as text, so it cannot hold a secret; load the data with a pipe");
  table::Transaction now(context.Lake());
  declared.cluster = compute::GetCluster(now, declared.cluster).name;
  return creation;
}

std::string Summary(const dynamic::RefreshRecord& refresh) {
  return Formatted("{}, {} added and {} removed",
                   refresh.is_incremental ? "INCREMENTAL" : "FULL (" + refresh.reason + ")",
                   Counted(refresh.rows_added, "row"), refresh.rows_removed);
}

/// Runs a refresh. The failure of one upstream is passed on only if the session may see that table's errors.
void WithUpstreamVeiled(Context& context, const std::function<void()>& refresh) {
  try {
    refresh();
  } catch (const dynamic::UpstreamError& error) {
    bool may_see = false;
    context.InScratchTransaction(
        [&] { may_see = SightOf(context.State(), Securable::Kind::kTable, error.table) == Sight::kAll; });
    if (may_see) throw;
    throw InputError("the refresh of a dynamic table upstream failed; {}", kHiddenError);
  }
}

StatementResult CreateDynamicTable(Tokens& tokens, Context& context, IfExists if_exists) {
  dynamic::Creation creation = TakeCreation(tokens, context);
  // dbt replaces one by DROP and CREATE in a transaction. The two become one commit.
  creation.inherits_grants = !context.TakeBackDrop(creation.name);
  creation.replaces = if_exists == IfExists::kReplace || !creation.inherits_grants;
  BeginOwnCommits(tokens, context, "CREATE DYNAMIC TABLE");
  bool is_kept = false;
  context.InScratchTransaction([&] {
    NeedToTakeName(context, creation.name);
    const auto existing = context.Transaction().Snapshot().FindTable(creation.name);
    if (existing && creation.replaces) context.GetGrants().Need(Privilege::kOwn, *existing);
    is_kept = existing && if_exists == IfExists::kKeep && !creation.replaces;
  });
  if (is_kept) return {};
  StatementResult result;
  WithUpstreamVeiled(context,
                     [&] { result.written = Create(context.Lake(), OpenRefreshSession, creation).rows_added; });
  return result;
}

StatementResult ExplainCreate(Tokens& tokens, Context& context) {
  tokens.Accept("IF NOT EXISTS");
  const dynamic::Creation creation = TakeCreation(tokens, context);
  context.GetGrants().NeedToCreateIn(creation.name.db);
  const dynamic::RefreshPlan plan = PlanOf(context.Transaction(), OpenRefreshSession, creation.declared);
  CheckMode(plan, creation.declared.mode);
  std::vector<std::string> key;
  for (const iceberg::Field& column : DefinitionFor(plan, creation.layout).KeyColumns())
    key.push_back(SqlName(column.name));
  std::vector<std::string> sources;
  sources.reserve(plan.sources.size());
  for (const dynamic::Source& source : plan.sources) sources.push_back(source.table->Name());
  const std::string reason = WholeReason(plan, creation.declared.mode);
  const bool keeps_rows = creation.declared.mode != dynamic::RefreshMode::kFull;
  Listing listing("refresh_mode text, reason text, primary_key text, sources text, state_tables long");
  listing.Add({reason.empty() ? "INCREMENTAL" : "FULL", TextOrNull(reason), TextOrNull(Join(key, ", ")),
               TextOrNull(Join(sources, ", ")), keeps_rows ? int64_t{std::ssize(plan.kept)} : 0});
  return {listing};
}

StatementResult RefreshNamed(Tokens& tokens, Context& context, const catalog::Name& name) {
  dynamic::RefreshRequest request{.is_asked_for = true, .is_full = tokens.Accept("FULL")};
  BeginOwnCommits(tokens, context, "REFRESH DYNAMIC TABLE");
  bool may_see = false;
  std::set<ObjectId> seen;
  context.InScratchTransaction([&] {
    request.table = GetDynamic(context, name, Privilege::kOperate).record.id;
    may_see = SightOf(context.State(), Securable::Kind::kTable, name) == Sight::kAll;
    for (const auto& table : SeenObjects(context.State(), catalog::ObjectKind::kDynamicTable)) seen.insert(table.id);
  });
  std::vector<std::string> lines;
  request.on_current = [&](const DynamicTable& table, const std::optional<dynamic::RefreshRecord>& refresh) {
    if (refresh && seen.contains(table.record.id))
      lines.push_back(Formatted("{}: {}", table.Name(), Summary(*refresh)));
  };
  Veiled(may_see, "the refresh",
         [&] { WithUpstreamVeiled(context, [&] { Refresh(context.Lake(), OpenRefreshSession, request); }); });
  return {.note = lines.empty() ? "nothing new" : Join(lines, "; ")};
}

StatementResult RefreshDynamicTable(Tokens& tokens, Context& context) {
  // Every refresh lets readers go on.
  if (tokens.Peek(1).kind != TokenKind::kEnd) tokens.Accept("CONCURRENTLY");
  return RefreshNamed(tokens, context, context.TakeName(tokens));
}

void TakeSettings(Tokens& tokens, Context& context, DynamicTable& table) {
  table::Transaction& transaction = context.Transaction();
  const dynamic::RefreshMode mode = table.declared.mode;
  RefreshClauses clauses(table.declared);
  do {
    if (clauses.Take(tokens)) continue;
    Properties properties;
    if (const auto comment = TakeComment(tokens)) {
      properties[std::string(table::kCommentProperty)] = *comment;
    } else if (tokens.Accept("TBLPROPERTIES") || tokens.Accept("PROPERTIES") || tokens.Sees("(")) {
      properties = tokens.PropertyList();
    } else {
      tokens.Fail("REFRESH INTERVAL, TARGET_LAG, REFRESH_MODE, VCLUSTER, COMMENT or properties in brackets");
    }
    table::Definition definition = transaction.FindTable(table.progress.table)->definition;
    SetProperties(definition, properties);
    transaction.AlterTable(table.progress.table, definition);
  } while (tokens.Accept(",") || !tokens.AtEnd());
  table.declared.cluster = compute::GetCluster(transaction, table.declared.cluster).name;
  if (table.declared.mode == mode) return;
  const dynamic::RefreshPlan plan = PlanOf(transaction, OpenRefreshSession, table.declared);
  CheckMode(plan, table.declared.mode);
  table.progress.whole_reason = WholeReason(plan, table.declared.mode);
}

void TakeAlteration(Tokens& tokens, Context& context, const catalog::Name& name) {
  const bool operates = tokens.Sees("SUSPEND") || tokens.Sees("RESUME");
  DynamicTable table = GetDynamic(context, name, operates ? Privilege::kOperate : Privilege::kOwn);
  if (operates) {
    table.declared.is_suspended = EqualsIgnoreCase(tokens.Take().text, "SUSPEND");
  } else if (tokens.Accept("SET")) {
    TakeSettings(tokens, context, table);
  } else if (const bool is_lag = tokens.Accept("UNSET TARGET_LAG"); is_lag || tokens.Accept("UNSET REFRESH INTERVAL")) {
    const Schedule schedule = table.declared.schedule;
    if (schedule != Schedule::kOnChange && is_lag == (schedule == Schedule::kInterval))
      throw InputError("{} has {} instead; unset that", table.Name(), table.ScheduleClause());
    SetSchedule(table.declared, Schedule::kOnChange);
  } else {
    tokens.Fail("SUSPEND, RESUME, REFRESH, SET, UNSET TARGET_LAG, UNSET REFRESH INTERVAL or RENAME TO");
  }
  context.Objects().Update(table.Encoded());
}

StatementResult AlterDynamicTable(Tokens& tokens, Context& context) {
  const bool if_exists = tokens.Accept("IF EXISTS");
  const catalog::Name name = context.TakeName(tokens);
  bool exists = true;
  if (if_exists) context.ReadOnly([&] { exists = context.Transaction().FindTable(name) != nullptr; });
  if (!exists) {
    tokens.Rest();
    return {};
  }
  if (tokens.Accept("REFRESH")) return RefreshNamed(tokens, context, name);
  context.InTransaction([&, start = tokens.Position()] {
    tokens.Seek(start);
    if (tokens.Sees("RENAME TO")) {
      RenameDynamicTable(tokens, context, name);
    } else {
      TakeAlteration(tokens, context, name);
    }
    tokens.ExpectEnd();
  });
  return {};
}

StatementResult DropDynamicTable(Tokens& tokens, Context& context) {
  const bool if_exists = tokens.Accept("IF EXISTS");
  const catalog::Name name = context.TakeName(tokens);
  const bool purge = tokens.Accept("PURGE") || tokens.Accept("FORCE");
  if (!tokens.Accept("CASCADE")) tokens.Accept("RESTRICT");
  table::Transaction& transaction = context.Transaction();
  if (if_exists && !context.Objects().Find(catalog::ObjectKind::kDynamicTable, name) && !transaction.FindTable(name))
    return {};
  if (!purge && !transaction.Changed()) context.NoteDrop(name);
  Drop(transaction, GetDynamic(context, name, Privilege::kOwn), purge);
  return {};
}

StatementResult ShowDynamicTables(Tokens& tokens, Context& context) {
  const ShowFilter filter(tokens, context);
  return {Filtered(tokens, context,
                   DynamicTables(context.State(), [&](const catalog::Name& name) { return filter.Passes(name); }))};
}

StatementResult ShowCreateDynamicTable(Tokens& tokens, Context& context) {
  const DynamicTable table = GetDynamic(context, context.TakeName(tokens), std::nullopt);
  const Declaration& declared = table.declared;
  const table::Definition definition = context.Transaction().FindTable(table.progress.table)->definition;
  std::vector<std::string> names;
  names.reserve(declared.columns.size());
  for (const std::string& column : declared.columns) names.push_back(SqlName(column));
  std::vector<std::string> lines = {
      "CREATE DYNAMIC TABLE " + SqlName(context, table.record.name) +
          (names.empty() ? "" : " (" + Join(names, ", ") + ")"),
      table.ScheduleClause(),
      declared.mode == dynamic::RefreshMode::kAuto ? "" : "REFRESH_MODE = " + NameOf(declared.mode),
      declared.cluster == compute::kDefaultCluster ? "" : "VCLUSTER " + SqlName(declared.cluster),
      SqlPartitioning(definition),
      definition.properties.empty() ? "" : "WITH " + SqlProperties(definition.properties),
      "AS " + declared.query};
  std::erase(lines, "");
  return CreateStatement(Join(lines, "\n"));
}

StatementResult DescribeDynamicTable(Tokens& tokens, Context& context) {
  const DynamicTable table = GetDynamic(context, context.TakeName(tokens), std::nullopt);
  const Listing row = DynamicTables(
      context.State(), [&](const catalog::Name& name) { return table::SameName(name, table.record.name); });
  std::vector<std::pair<std::string, std::string>> facts;
  row.Rows(context.Lake().Engine()).ForEach([&](duckdb::DataChunk& batch) {
    // After its two names.
    for (size_t i = 2; i < batch.ColumnCount(); ++i) {
      const duckdb::Value value = batch.GetValue(i, 0);
      if (!value.IsNull()) facts.emplace_back(row.Columns()[i].name, value.ToString());
    }
  });
  return Described(table.record, table.declared.creator, facts);
}

}  // namespace

StatementResult RenameDynamicTable(Tokens& tokens, Context& context, const catalog::Name& name) {
  DynamicTable table = GetDynamic(context, name, Privilege::kOwn);
  tokens.Expect("RENAME TO");
  CheckMayRename(context.Transaction(), table.record.name);
  const std::string new_name = tokens.Name();
  NeedToTakeName(context, {name.db, new_name});
  Rename(context.Transaction(), std::move(table), new_name);
  return {};
}

std::vector<Syntax> DynamicTableSyntax() {
  std::vector<Syntax> syntax;
  for (const std::string object : {"DYNAMIC TABLE", "MATERIALIZED VIEW"}) {
    for (Syntax& form : CreateForms(object, Right::kWrite, CreateDynamicTable)) {
      syntax.push_back({"EXPLAIN " + form.phrase, ExplainCreate, Right::kRead});
      form.commits_itself = true;
      syntax.push_back(std::move(form));
    }
    syntax.insert(syntax.end(), {{"REFRESH " + object, RefreshDynamicTable, Right::kWrite, true},
                                 {"ALTER " + object, AlterDynamicTable, Right::kWrite, true},
                                 {"DROP " + object, DropDynamicTable, Right::kWrite},
                                 {"SHOW " + object + "S", ShowDynamicTables, Right::kRead},
                                 {"SHOW CREATE " + object, ShowCreateDynamicTable, Right::kRead},
                                 {"DESC " + object, DescribeDynamicTable, Right::kRead},
                                 {"DESCRIBE " + object, DescribeDynamicTable, Right::kRead}});
  }
  return syntax;
}

}  // namespace moulin::sql
