#include "dynamic/refresh.h"

#include "catalog/schema.h"
#include "common/error.h"
#include "common/os/free_memory.h"
#include "common/text/text.h"
#include "compute/cluster.h"
#include "dynamic/run/execution.h"
#include "dynamic/run/storage.h"
#include "dynamic/source_changes.h"
#include "table/cleanup/retention.h"
#include "table/read/erasures.h"

namespace moulin::dynamic {
namespace {

/// The ways to refresh, from the cheapest to the surest.
enum class Way : uint8_t { kFollow, kRebuild, kAsWritten };

std::string QueryOf(const Declaration& declared) {
  std::vector<std::string> names;
  std::ranges::transform(declared.columns, std::back_inserter(names), QuoteName);
  return Formatted("SELECT * FROM ({}\n) AS query{}", declared.query,
                   names.empty() ? "" : " (" + Join(names, ", ") + ")");
}

/// From how many changed rows on it is cheaper to run the query than to follow them.
int64_t MostRowsToFollow(const table::Lake& lake, const table::TablePtr& source) {
  constexpr int64_t kAlwaysFew = 1000;
  constexpr int64_t kPartOfTable = 5;
  return std::max(kAlwaysFew, table::EstimateRows(lake, table::CurrentView(source)) / kPartOfTable);
}

/// One try at a refresh, in a transaction of its own.
class Attempt {
 public:
  Attempt(const table::Lake& lake, const LakeMoment& moment, const RefreshJob& job, Way way, Piecing piecing,
          RefreshRecord record)
      : lake_(lake),
        moment_(moment),
        job_(job),
        way_(way),
        piecing_(piecing),
        record_(std::move(record)),
        transaction_(lake) {}

  RefreshRecord Run(QuerySession& session) {
    table_ = job_.open(transaction_);
    transaction_.ActAs(table_.record.id);
    const RefreshProgress before = table_.progress;
    session.Within(transaction_, [this](const table::TablePtr& table) { return Pin(table); }, [&] { Stage(session); });
    NoteFormerSources(before);
    Commit(before);
    return record_;
  }

  /// The way that is left after a failure, if that may have been the way's and not the query's.
  std::optional<Way> NextWay() const { return next_way_; }

 private:
  table::TablePtr Pin(const table::TablePtr& now) {
    table::TablePtr then = moment_.Of(now->record.id);
    const bool is_left_out = !moment_.IsDynamic(now->record.id) && DynamicTableOf(transaction_.Snapshot(), *now);
    if (is_left_out || then->definition.columns != now->definition.columns ||
        then->definition.key != now->definition.key) {
      throw ConflictError("conflict: {} was altered while {} was being refreshed; try again", now->Name(),
                          table_.Name());
    }
    return then;
  }

  void Stage(QuerySession& session) {
    const Declaration& declared = table_.declared;
    const RefreshPlan plan = PlanRefresh(session.DuckDb(), session.Bind(QueryOf(declared)));
    CheckMode(plan, declared.mode);
    RefreshProgress& progress = table_.progress;
    Execution execution{session, transaction_, plan, {}, TableFor(plan), progress.hidden_tables, piecing_};
    for (const Source& source : plan.sources) execution.sources[source.table->record.id] = Pin(source.table);

    const bool can_follow = plan.root && declared.mode != RefreshMode::kFull && way_ != Way::kAsWritten;
    const std::string whole_reason = WholeReason(plan, declared.mode);
    if (record_.reason.empty()) record_.reason = can_follow ? WhyNotFollow(execution) : whole_reason;
    auto changes = record_.reason.empty() ? ChangesOfSources(execution) : std::nullopt;
    table::RowCounts counts;
    if (changes) {
      next_way_ = Way::kRebuild;
      counts = execution.Follow(std::move(*changes));
      record_.reason = whole_reason;
    } else {
      for (const ObjectId hidden : std::exchange(execution.hidden_tables, {})) transaction_.DropTable(hidden, true);
      counts = can_follow && (!plan.kept.empty() || plan.root_is_kept) ? Rebuild(execution)
                                                                       : execution.RunAsWritten(QueryOf(declared));
    }
    next_way_.reset();
    record_.is_incremental = record_.reason.empty();
    record_.rows_removed = counts.removed;
    record_.rows_added = counts.added;

    progress = {.table = execution.table,
                .data_time = moment_.Time(),
                .fingerprint = can_follow ? plan.fingerprint : "",
                .hidden_tables = execution.hidden_tables,
                .whole_reason = whole_reason,
                .is_unstable = !plan.instability.empty()};
    for (const Source& source : plan.sources) {
      const table::Table& read = *execution.sources.at(source.table->record.id);
      progress.sources.push_back(
          {read.record.id, source.table->record.name, read.Base().current_schema_id, VersionOfRows(read)});
      std::ranges::transform(source.columns, std::back_inserter(progress.sources.back().columns), &iceberg::Field::id);
      NoteFreeNamesLike(source.table->record.name);
    }
    for (const catalog::ObjectRecord& view : plan.views) {
      progress.views.push_back({view.id, view.version});
      NoteFreeNamesLike(view.name);
    }
  }

  /// For an erasure, which cannot tell from today's plan what its past versions were made from.
  void NoteFormerSources(const RefreshProgress& before) {
    RefreshProgress& progress = table_.progress;
    if (progress.table != before.table) return;
    progress.former_sources = before.former_sources;
    progress.former_txn = before.former_txn;
    if (progress.views == before.views &&
        std::ranges::equal(progress.sources, before.sources, {}, &SourceMark::id, &SourceMark::id))
      return;
    for (const SourceMark& source : before.sources) progress.former_sources.insert(source.id);
    progress.former_txn = transaction_.FindTable(progress.table)->record.last_txn;
  }

  void NoteFreeNamesLike(const catalog::Name& found) {
    for (const std::string& database : table_.declared.search_path) {
      const catalog::Name name{database, found.name};
      if (!transaction_.FindTable(name) && !transaction_.GetObjects().Find(catalog::ObjectKind::kView, name))
        table_.progress.free_names.push_back(name);
    }
  }

  ObjectId TableFor(const RefreshPlan& plan) {
    if (const table::TablePtr table = transaction_.FindTable(table_.progress.table))
      return FitTable(transaction_, *table, plan);
    return transaction_.CreateTable(table_.record.name, DefinitionFor(plan, job_.layout))->record.id;
  }

  std::string WhyNotFollow(const Execution& execution) const {
    const RefreshProgress& progress = table_.progress;
    if (progress.table == ObjectId()) return "it is the first refresh";
    if (job_.is_full) return "the statement asked for FULL";
    if (progress.is_erased) return "an erasure has rewritten its sources";
    if (progress.fingerprint.empty()) return "the refresh before ran the query as it is written";
    if (progress.fingerprint != execution.plan.fingerprint || progress.table != execution.table) {
      return "a table or view that the query reads was replaced, or has other columns";
    }
    return "";
  }

  /// Absent, with the reason noted, if they cannot be told or are too many.
  std::optional<std::map<ObjectId, table::RowChanges>> ChangesOfSources(const Execution& execution) {
    std::map<ObjectId, table::RowChanges> all;
    for (const auto& [table, columns] : execution.plan.sources) {
      const ObjectId id = table->record.id;
      const table::TablePtr& source = execution.sources.at(id);
      const auto mark = std::ranges::find(table_.progress.sources, id, &SourceMark::id);
      const int64_t most = table_.declared.mode == RefreshMode::kAuto ? MostRowsToFollow(lake_, source) : INT64_MAX;
      catalog::Reader& snapshot = moment_.IsDynamic(id) ? transaction_.Snapshot() : moment_.Snapshot();
      auto changes = mark == table_.progress.sources.end()
                         ? std::nullopt
                         : SharedChangesSince(lake_, snapshot, source, mark->version, columns, most);
      if (!changes) {
        record_.reason = Formatted("the history of {} no longer reaches back to the refresh before", table->Name());
      } else if (changes->rows > most) {
        record_.reason = Formatted("a large change: {} rows of {}", changes->rows, table->Name());
      }
      if (!changes || changes->rows > most) return std::nullopt;
      all[id] = std::move(*changes);
    }
    return all;
  }

  table::RowCounts Rebuild(Execution& execution) {
    next_way_ = Way::kAsWritten;
    for (const PlanNode* node : execution.plan.kept) {
      execution.hidden_tables.push_back(
          transaction_.CreateHiddenTable(table_.record.name, DefinitionToKeep(*node))->record.id);
    }
    return execution.Rebuild();
  }

  void Commit(const RefreshProgress& before) {
    RefreshProgress& progress = table_.progress;
    progress.duration = record_.duration = lake_.Now() - record_.started_at;
    record_.sources = VersionsOf(progress);
    record_.txn = transaction_.FindTable(progress.table)->record.last_txn;
    transaction_.GetObjects().Update(table_.Encoded());
    transaction_.OnCommit([&](catalog::Writer& writer, table::CommitInfo& info) {
      const ObjectId self = table_.record.id;
      if (info.transactions.contains(progress.table)) record_.txn = info.transactions.at(progress.table);
      record_.duration = lake_.Now() - record_.started_at;
      AddRefresh(writer, table_, record_);
      const bool holds = !progress.fingerprint.empty();
      for (const SourceMark& old : before.sources) {
        if (!holds || std::ranges::count(progress.sources, old.id, &SourceMark::id) == 0)
          table::HoldVersions(writer, self, old.id, {});
      }
      for (const SourceMark& source : progress.sources) {
        // An erasure cannot know of a source that this refresh is the first to read.
        if (std::ranges::count(before.sources, source.id, &SourceMark::id) == 0 &&
            !table::ErasuresOf(writer, source.id, source.version.txn).empty())
          throw ConflictError("conflict: rows of {} were erased during the refresh; try again", source.name.ToString());
        if (holds) table::HoldVersions(writer, self, source.id, source.version.txn);
      }
      if (progress.table == before.table) return;
      writer.PutCheckpoint(self, Formatted("{}{}", catalog::kOwnedStart, before.table.value), "");
      writer.PutCheckpoint(self, Formatted("{}{}", catalog::kOwnedStart, progress.table.value), "true");
    });
    transaction_.Commit();
  }

  const table::Lake& lake_;
  const LakeMoment& moment_;
  const RefreshJob& job_;
  Way way_;
  Piecing piecing_;
  RefreshRecord record_;
  table::Transaction transaction_;
  DynamicTable table_;
  std::optional<Way> next_way_;
};

}  // namespace

table::TablePtr LakeMoment::Of(ObjectId table) const {
  if (const auto found = dynamic_.find(table); found != dynamic_.end()) return found->second;
  const auto record = snapshot_->FindTable(table);
  if (!record || record->dropped_at) throw ConflictError("conflict: a table was created during the refresh; try again");
  return lake_.Load(*record);
}

RefreshPlan PlanOf(table::Transaction& transaction, const OpenSession& open_session, const Declaration& declared) {
  const auto session = open_session(transaction.GetLake(), declared);
  RefreshPlan plan;
  session->Within(transaction, nullptr,
                  [&] { plan = PlanRefresh(session->DuckDb(), session->Bind(QueryOf(declared))); });
  return plan;
}

void CheckMode(const RefreshPlan& plan, RefreshMode mode) {
  if (mode == RefreshMode::kFull) return;
  if (!plan.instability.empty()) {
    throw InputError(
        "the query {}, so its result can change while the lake does not; take that out, or add REFRESH_MODE = FULL "
        "with a REFRESH INTERVAL",
        plan.instability);
  }
  if (mode == RefreshMode::kIncremental && !plan.whole_construct.empty()) {
    throw InputError(
        "the query has {}, which cannot be refreshed incrementally; take that out, or use REFRESH_MODE = AUTO",
        plan.whole_construct);
  }
}

std::string WholeReason(const RefreshPlan& plan, RefreshMode mode) {
  if (mode == RefreshMode::kFull) return "REFRESH_MODE = FULL";
  if (plan.whole_construct.empty()) return "";
  return Formatted("the query has {}{}", plan.whole_construct,
                   plan.root ? ", which runs whole over groups that are kept incrementally" : "");
}

std::string FailureText(const std::exception& error) {
  const std::string message = ValidUtf8(columnar::MessageOf(error));
  std::vector<std::string> lines = Split(message.substr(0, message.find("\n\nLINE ")), '\n');
  std::erase(lines, "");
  return Join(lines, " ");
}

RefreshRecord RunRefresh(const table::Lake& lake, const OpenSession& open_session, const LakeMoment& moment,
                         const RefreshJob& job) {
  const auto cluster = [&] {
    table::Transaction transaction(lake);
    return compute::GetCluster(transaction, job.declared.cluster);
  }();
  const table::Lake cluster_lake = lake.On(EngineOf(lake.Engine(), cluster));
  const ThreadBudget::Place place(cluster_lake.Engine().Budget());
  const FreeMemoryReturner returner(lake.Engine().Memory() / 4 * 3);
  RefreshRecord record{.started_at = lake.Now()};
  const Piecing usual{lake.Engine().Memory() / 4};
  Piecing piecing = usual;
  for (Way way = Way::kFollow;;) {
    Attempt attempt(cluster_lake, moment, job, way, piecing, record);
    // Following a change computes on pairs of rows that never met, and a hidden table on rows that the query may skip.
    // Either can fail where the query does not.
    const auto takes_next_way = [&](const Error& error) {
      const std::optional<Way> next = attempt.NextWay();
      if (!next) return false;
      way = *next;
      record.reason = Formatted("{} failed: {}", way == Way::kRebuild ? "following the change" : "keeping its groups",
                                FailureText(error));
      return true;
    };
    try {
      return attempt.Run(*open_session(cluster_lake, job.declared));
    } catch (const ConflictError&) {
      throw;
    } catch (const CancelledError&) {
      throw;
    } catch (const OutOfMemoryError& error) {
      constexpr int64_t kSmaller = 8;
      const bool has_failed = !attempt.NextWay() || piecing.bytes <= usual.bytes / kSmaller / kSmaller;
      if (has_failed && !takes_next_way(error)) throw;
      piecing = has_failed ? usual : Piecing{piecing.bytes / kSmaller, true};
    } catch (const UnavailableError&) {
      throw;
    } catch (const Error& error) {
      if (!takes_next_way(error)) throw;
    }
  }
}

}  // namespace moulin::dynamic
