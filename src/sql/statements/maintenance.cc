
#include <set>

#include "catalog/backend.h"
#include "common/format.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "optimize/tasks/task.h"
#include "optimize/tasks/vacuum.h"
#include "sql/duckdb/targets.h"
#include "sql/statements/statements.h"
#include "table/admin/lake_problems.h"
#include "table/cleanup/data_expiry.h"
#include "table/cleanup/orphans.h"
#include "table/commit/fold.h"
#include "table/commit/versions.h"
#include "table/compaction/bucket_growth.h"
#include "table/compaction/index_maintenance.h"
#include "table/compaction/log_compaction.h"
#include "table/compaction/manifest_rewrite.h"
#include "table/compaction/rewrite.h"
#include "table/compaction/sort_order.h"
#include "table/lake/dropped_table.h"
#include "table/outside/register.h"

namespace moulin::sql {
namespace {

/// A statement has done the work of these kinds of task, so their failures are no problem any more.
void NoteDone(const table::Lake& lake, ObjectId table, const std::set<table::MaintenanceKind>& kinds) {
  ForgetMaintenanceFailures(
      lake, table, [&](table::MaintenanceKind kind) { return kinds.contains(kind) || kind == optimize::kReading; });
}

StatementResult Optimize(Tokens& tokens, Context& context) {
  tokens.Accept("TABLE");
  const catalog::Name name = context.TakeName(tokens);
  const std::string kind =
      tokens.AtEnd() ? "MINOR" : ParseChoice("OPTIMIZE", tokens.Name(), {"MINOR", "MAJOR", "FULL"});
  BeginOwnCommits(tokens, context, "OPTIMIZE");
  const catalog::TableRecord record = RecordOf(context, name, Privilege::kOperate);
  const TxnId watermark = Fold(context.Lake(), record.id)->record.watermark;
  std::string note = "folded " + Counted(watermark.value - record.watermark.value, "transaction");
  if (kind != "MINOR") {
    const table::Lake& lake = context.Lake();
    const table::Usage usage = table::UsageOf(*lake.Catalog().Snapshot(), record.id);
    ChooseSortOrder(lake, record.id, usage);
    GrowBuckets(lake, record.id);
    const auto result =
        Rewrite(lake, record.id, kind == "FULL" ? table::RewriteKind::kFull : table::RewriteKind::kMajor);
    note += Formatted(", and rewrote {} as {}", Counted(result.files_removed, "file"), result.files_added);
    for (const table::Store store : {table::Store::kChange, table::Store::kBinlog}) {
      CompactLog(lake, record.id, store, true);
    }
    NoteDone(lake, record.id,
             {optimize::kRewrite, optimize::kSortOrder, optimize::kBuckets, optimize::kChangeCompaction,
              optimize::kBinlogCompaction});
  }
  const int64_t indexed = BuildIndexes(context.Lake(), record.id).files;
  if (indexed > 0) note += ", and wrote " + Counted(indexed, "index file");
  NoteDone(context.Lake(), record.id, {optimize::kIndex});
  return {.note = note};
}

StatementResult Cleaned(Context& context) {
  const table::Lake& lake = context.Lake();
  if (const auto jump = table::JumpOfClock(lake.Time())) context.State().Warn(jump->message);
  // A doubt ends only some time after the catalog has heard of it.
  if (lake.Catalog().GetClock().HasNews()) lake.Catalog().Commit([](catalog::Writer& /*writer*/) {});
  table::PurgeDroppedTables(lake);
  const int64_t deleted = table::DeleteGarbage(lake).count;
  NoteDone(lake, ObjectId(), {optimize::kDeletion});
  return {.note = "deleted " + Counted(deleted, "file")};
}

StatementResult Vacuum(Tokens& tokens, Context& context) {
  tokens.Accept("TABLE");
  const auto name = tokens.AtEnd() ? std::nullopt : std::optional(context.TakeName(tokens));
  BeginOwnCommits(tokens, context, "VACUUM");
  const table::Lake& lake = context.Lake();
  const std::exception_ptr failure = ForTables(context, "VACUUM", name, [&](ObjectId table) {
    ExpireData(lake, table);
    optimize::Vacuum(lake, table);
    optimize::CleanOrphans(lake, table);
    NoteDone(lake, table, {optimize::kCleanup, optimize::kDataExpiry, optimize::kOrphans});
  });
  if (!name) optimize::CleanAbandonedTables(lake, true);
  StatementResult outcome = Cleaned(context);
  outcome.failure = failure;
  return outcome;
}

/// A procedure's arguments, by position or as `name => value`. The first is the table.
class Arguments {
 public:
  Arguments(Tokens& tokens, Context& context, const std::string& procedure, const std::vector<std::string>& names,
            size_t required)
      : context_(context), values_(names.size()) {
    size_t next = 0;
    tokens.List([&] {
      if (tokens.SeesName() && (tokens.Peek(1).text == "=" || tokens.Peek(1).text == ":") &&
          tokens.Peek(2).text != ":") {
        next = std::ranges::find(names, KnownName("argument of " + procedure, tokens.Name(), names)) - names.begin();
        if (!tokens.Accept("= >") && !tokens.Accept(": =")) tokens.Expect("=");
      }
      if (next == names.size()) tokens.Fail(Formatted("')', as {} takes {}", procedure, Join(names, ", ")));
      const std::string expression = tokens.Expression();
      values_[next++] = context.Evaluate(expression);
    });
    for (size_t i = 0; i < required; ++i) {
      if (values_[i].IsNull())
        throw InputError("{} needs its argument '{}'; it takes {}", procedure, names[i], Join(names, ", "));
    }
  }

  catalog::Name Table() const { return LakeName(context_.DuckDb(), Text(0)); }
  bool Has(size_t index) const { return !values_[index].IsNull(); }
  std::string Text(size_t index) const { return values_[index].ToString(); }
  Millis Time(size_t index) const {
    Millis time = 0;
    context_.WithDuckDb([&] { time = TimeOf(context_.DuckDb(), values_[index]); });
    return time;
  }

 private:
  Context& context_;
  std::vector<duckdb::Value> values_;
};

StatementResult ExpireSnapshots(Tokens& tokens, Context& context) {
  const Arguments arguments(tokens, context, "expire_snapshots", {"table", "older_than", "retain_last"}, 1);
  BeginOwnCommits(tokens, context, "expire_snapshots");
  table::ExpiryRequest request;
  if (arguments.Has(1)) request.older_than = context.Lake().Time().Surely(arguments.Time(1));
  if (arguments.Has(2)) request.retain_last = ParseNumber("retain_last", arguments.Text(2), 1);
  optimize::Vacuum(context.Lake(), RecordOf(context, arguments.Table(), Privilege::kOperate).id, request);
  return Cleaned(context);
}

/// Gives transactions that were running when the files were found a moment to end. Returns whether they did.
bool DeleteSoon(const table::Lake& lake, const std::vector<std::string>& suspects) {
  DiscardIfOrphans(lake, suspects);
  const auto waits = [](const catalog::GarbageRecord& garbage) {
    return garbage.kind == catalog::GarbageKind::kSuspectedOrphan;
  };
  constexpr int kMostTries = 10;
  for (int tries = 0; tries < kMostTries; ++tries) {
    Sleep(std::chrono::milliseconds(20 * tries));
    DeleteGarbage(lake);
    if (std::ranges::none_of(lake.Catalog().Snapshot()->DueGarbage(0, INT64_MAX), waits)) return true;
  }
  return false;
}

StatementResult RemoveOrphanFiles(Tokens& tokens, Context& context) {
  const Arguments arguments(tokens, context, "remove_orphan_files", {"table", "older_than", "dry_run"}, 1);
  BeginOwnCommits(tokens, context, "remove_orphan_files");
  const bool dry_run = arguments.Has(2) && ParseBool("dry_run", arguments.Text(2));
  const table::Lake& lake = context.Lake();
  const ObjectId id = RecordOf(context, arguments.Table(), Privilege::kOperate).id;
  const table::TablePtr table = lake.Load(*lake.Catalog().Snapshot(), id);
  if (!table->settings.cleanup_enabled) {
    throw InputError("table {} has gc.enabled set to false; to remove its files, first set that to true",
                     table->Name());
  }
  const catalog::LakeTime time = lake.Time();
  const Millis older_than =
      arguments.Has(1) ? time.Surely(arguments.Time(1)) : time.Sure() - table->settings.orphan_age;
  std::vector<std::string> suspects = FindOrphans(lake, *table, older_than);
  std::ranges::move(FindAbandonedFiles(lake, older_than, table.get()), std::back_inserter(suspects));
  StatementResult outcome{Listing("orphan_file_location text")};
  if (!dry_run && !suspects.empty() && !DeleteSoon(lake, suspects)) {
    outcome.note =
        "a transaction that may commit them is still open, so a later cleanup deletes those that it does not";
  }
  for (const std::string& url : suspects) outcome.rows->Add({url});
  return outcome;
}

StatementResult RewriteManifests(Tokens& tokens, Context& context) {
  const Arguments arguments(tokens, context, "rewrite_manifests", {"table"}, 1);
  BeginOwnCommits(tokens, context, "rewrite_manifests");
  const ObjectId table = RecordOf(context, arguments.Table(), Privilege::kOperate).id;
  table::RewriteManifests(context.Lake(), table);
  NoteDone(context.Lake(), table, {optimize::kManifests});
  return {};
}

Syntax TagProcedure(const std::string& name, void (*change)(const table::Lake&, ObjectId, const std::string&)) {
  return {name,
          [name, change](Tokens& tokens, Context& context) {
            const Arguments arguments(tokens, context, name, {"table", "tag"}, 2);
            BeginOwnCommits(tokens, context, name);
            change(context.Lake(), RecordOf(context, arguments.Table(), Privilege::kOperate).id, arguments.Text(1));
            return StatementResult();
          },
          Right::kWrite, true};
}

StatementResult RollBack(Tokens& tokens, Context& context) {
  const Arguments arguments(tokens, context, "rollback_to_transaction", {"table", "transaction"}, 2);
  table::Transaction& transaction = context.Transaction();
  const table::TablePtr table = context.GetTable(arguments.Table(), Privilege::kOwn);
  const auto txn = ParseInteger(arguments.Text(1));
  table::RollBack(transaction,
                  txn ? ViewAtTransaction(transaction.GetLake(), table, transaction.Snapshot(), TxnId(*txn))
                      : ViewAtTag(table, arguments.Text(1)));
  return {};
}

StatementResult RegisterTable(Tokens& tokens, Context& context) {
  // Spark calls the second one metadata_file.
  const Arguments arguments(tokens, context, "register_table", {"table", "metadata_location", "metadata_file"}, 1);
  BeginOwnCommits(tokens, context, "register_table");
  if (arguments.Has(1) == arguments.Has(2))
    throw InputError("register_table takes a table's name and one metadata file");
  const table::Registered registered =
      table::RegisterTable(context.Lake(), arguments.Table(), arguments.Text(arguments.Has(1) ? 1 : 2),
                           [&](const std::string& url) { context.Rights().CheckUrl(context.Lake(), url); });
  std::string note = "registered " + Counted(std::ssize(registered.table->Base().snapshots), "snapshot");
  if (!registered.left_out.empty()) note += "; left out " + Join(registered.left_out, "; ");
  return {.note = note};
}

StatementResult RepairCatalog(Tokens& tokens, Context& context) {
  const bool drops_lost =
      !tokens.Accept("( )") &&
      ParseBool("drop_lost", Arguments(tokens, context, "repair_catalog", {"drop_lost"}, 1).Text(0));
  BeginOwnCommits(tokens, context, "repair_catalog");
  std::vector<catalog::RepairedRow> rows;
  catalog::Catalog& catalog = context.Lake().Catalog();
  catalog.Commit([&](catalog::Writer& writer) { rows = writer.Repair(catalog.GetBackend().GetDialect(), drops_lost); });
  constexpr std::array kOutcomes = {"mended", "dropped", "lost"};
  StatementResult outcome{Listing("damage text, outcome text")};
  for (const catalog::RepairedRow& row : rows) {
    outcome.rows->Add({row.damage.message, kOutcomes.at(static_cast<size_t>(row.outcome))});
    if (row.outcome != catalog::RepairedRow::Outcome::kLost) continue;
    outcome.failure = std::make_exception_ptr(CorruptError(
        "more than a bit has changed in the rows that are lost; restore the lake from a backup, or give them up: a "
        "table with DROP TABLE ... PURGE, and all else with CALL repair_catalog(drop_lost => true)"));
  }
  return outcome;
}

}  // namespace

std::exception_ptr ForTables(Context& context, const std::string& statement, const std::optional<catalog::Name>& name,
                             const std::function<void(ObjectId)>& work) {
  if (name) {
    work(RecordOf(context, *name, Privilege::kOperate).id);
    return nullptr;
  }
  context.NeedAdmin(statement + " of all tables");
  const std::vector<catalog::TableRecord> tables = context.Lake().Catalog().Snapshot()->Tables();
  std::vector<std::string> failures;
  bool is_damage = false;
  for (const catalog::TableRecord& table : tables) {
    const auto note = [&](const Error& error) { failures.push_back(table.name.ToString() + ": " + error.what()); };
    try {
      work(table.id);
    } catch (const table::DroppedTableError&) {
      continue;
    } catch (const catalog::BusyError&) {
      // Every other table would wait as long for the catalog.
      throw;
    } catch (const CorruptError& error) {
      is_damage = true;
      note(error);
    } catch (const UnavailableError& error) {
      note(error);
    }
  }
  if (failures.empty()) return nullptr;
  const std::string message =
      Formatted("{} did the other tables, but failed for {}", statement, Join(failures, "; and for "));
  return is_damage ? std::make_exception_ptr(CorruptError("{}", message))
                   : std::make_exception_ptr(UnavailableError("{}", message));
}

std::vector<Syntax> MaintenanceSyntax() {
  std::vector<Syntax> syntax = {{"OPTIMIZE", Optimize, Right::kWrite, true}, {"VACUUM", Vacuum, Right::kWrite, true}};
  for (const Syntax& procedure :
       {Syntax{"expire_snapshots", ExpireSnapshots, Right::kWrite, true},
        Syntax{"rewrite_manifests", RewriteManifests, Right::kWrite, true},
        Syntax{"remove_orphan_files", RemoveOrphanFiles, Right::kWrite, true},
        Syntax{"rollback_to_transaction", RollBack, Right::kWrite}, TagProcedure("create_tag", table::CreateTag),
        TagProcedure("drop_tag", table::DropTag), Syntax{"register_table", RegisterTable, Right::kAdmin, true},
        Syntax{"repair_catalog", RepairCatalog, Right::kAdmin, true}}) {
    // Spark's users qualify them.
    for (const std::string call : {"CALL ", "CALL system . ", "CALL moulin . system . "}) {
      syntax.push_back({call + procedure.phrase, procedure.run, procedure.right, procedure.commits_itself});
    }
  }
  return syntax;
}

}  // namespace moulin::sql
