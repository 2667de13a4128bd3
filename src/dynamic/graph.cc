#include "dynamic/graph.h"

#include "common/error.h"
#include "common/text/text.h"
#include "dynamic/lifecycle.h"
#include "dynamic/model/standing.h"
#include "table/lake/role.h"

namespace moulin::dynamic {
namespace {

/// Puts dynamic tables in order, each after those that it reads.
class Walk {
 public:
  /// With `binds_all`, it does not trust what the last refreshes read.
  Walk(table::Transaction& transaction, const OpenSession& open_session, bool binds_all)
      : transaction_(transaction), open_session_(open_session), binds_all_(binds_all) {}

  /// Throws InputError if they read each other in a cycle.
  void Add(const DynamicTable& table) {
    if (std::ranges::count(order_, table.record.id, [](const DynamicTable& one) { return one.record.id; }) > 0) return;
    AddUpstreamOf(table.Name(), SourcesOf(table));
    order_.push_back(table);
  }

  /// `reader` is the name of the one that has these sources.
  void AddUpstreamOf(const std::string& reader, const std::vector<table::TablePtr>& sources) {
    path_.push_back(reader);
    for (const table::TablePtr& source : sources) {
      const auto upstream = DynamicTableOf(transaction_.Snapshot(), *source);
      if (!upstream) continue;
      const auto is_it = [&](const std::string& name) { return EqualsIgnoreCase(name, upstream->Name()); };
      if (const auto first = std::ranges::find_if(path_, is_it); first != path_.end()) {
        throw InputError(
            "dynamic tables cannot read each other in a cycle, as here: {} reads {}; change one of the queries",
            Join({first, path_.end()}, " reads "), upstream->Name());
      }
      Add(*upstream);
    }
    path_.pop_back();
  }

  const std::vector<DynamicTable>& Order() const { return order_; }

 private:
  std::vector<table::TablePtr> SourcesOf(const DynamicTable& table) const {
    std::vector<table::TablePtr> sources;
    if (!binds_all_ && NamesStillHold(transaction_.Snapshot(), table.progress)) {
      for (const SourceMark& mark : table.progress.sources) sources.push_back(transaction_.FindTable(mark.id));
      return sources;
    }
    try {
      std::ranges::transform(PlanOf(transaction_, open_session_, table.declared).sources, std::back_inserter(sources),
                             &Source::table);
    } catch (const InputError&) {
      // Its own refresh fails in the same way, and records that.
    }
    return sources;
  }

  table::Transaction& transaction_;
  const OpenSession& open_session_;
  bool binds_all_;
  std::vector<std::string> path_;
  std::vector<DynamicTable> order_;
};

DynamicTable Reread(catalog::Reader& snapshot, ObjectId id) {
  const auto record = snapshot.FindObject(id);
  if (!record) throw ConflictError("conflict: a dynamic table was dropped during the refresh; try again");
  return DynamicTable::From(*record);
}

void RecordFailure(const table::Lake& lake, ObjectId id, const RefreshRecord& failure) {
  table::RunTransaction(lake, [&](table::Transaction& transaction) {
    const auto record = transaction.GetObjects().Find(id);
    if (!record) return;
    DynamicTable table = DynamicTable::From(*record);
    // A server tries again and again.
    if (table.progress.error == failure.error) return;
    if (std::exchange(table.progress.error, failure.error).empty()) table.progress.failing_since = failure.started_at;
    transaction.GetObjects().Update(table.Encoded());
    transaction.OnCommit(
        [=](catalog::Writer& writer, table::CommitInfo& /*info*/) { AddRefresh(writer, table, failure); });
  });
}

/// Runs `work`, and records its failure as that of the dynamic table.
void OnBehalfOf(const table::Lake& lake, ObjectId id, const std::function<void()>& work) {
  const Millis start = lake.Now();
  try {
    work();
  } catch (const ConflictError&) {
    throw;
  } catch (const CancelledError&) {
    throw;
  } catch (const UnknownOutcomeError&) {
    throw;
  } catch (const std::exception& error) {
    RecordFailure(lake, id, {.started_at = start, .duration = lake.Now() - start, .error = FailureText(error)});
    throw;
  }
}

/// Brings dynamic tables to one moment.
class Round {
 public:
  Round(const table::Lake& lake, const OpenSession& open_session, const RefreshRequest& request,
        std::vector<DynamicTable> order)
      : lake_(lake),
        open_session_(open_session),
        request_(request),
        order_(std::move(order)),
        locks_(Locks()),
        moment_(lake) {}

  /// False if it stopped at one that is suspended.
  bool Run() {
    return std::ranges::all_of(order_, [&](const DynamicTable& table) {
      try {
        return Bring(Reread(moment_.Snapshot(), table.record.id));
      } catch (const InputError& error) {
        if (table.record.id == request_.table) throw;
        throw UpstreamError(table.record.name, error.what());
      }
    });
  }

  const LakeMoment& GetMoment() const { return moment_; }

 private:
  /// In the order of their ids, so that two rounds cannot wait for each other.
  std::map<ObjectId, std::unique_ptr<catalog::Lease>> Locks() const {
    std::map<ObjectId, std::unique_ptr<catalog::Lease>> locks;
    for (const DynamicTable& table : order_) locks[table.record.id];
    for (auto& [id, lock] : locks) lock = TakeRefreshLock(lake_, id);
    return locks;
  }

  bool Bring(const DynamicTable& table) {
    const ObjectId id = table.record.id;
    std::optional<RefreshRecord> record;
    bool is_held_up = false;
    OnBehalfOf(lake_, id, [&] {
      if (!HasWork(table)) return;
      is_held_up = table.declared.is_suspended && !request_.is_asked_for;
      if (is_held_up) return;
      const auto open = [&](table::Transaction& transaction) { return AsAtMoment(transaction.Snapshot(), table); };
      record = RunRefresh(lake_, open_session_, moment_,
                          {table.declared, open, {}, request_.is_full && id == request_.table});
    });
    if (is_held_up) return false;
    // Nothing may fail after the last commit, or the statement would seem not to have landed.
    if (id != request_.table)
      moment_.Add(record ? RowsAfter(table, *record) : lake_.Load(moment_.Snapshot(), table.progress.table));
    locks_.erase(id);
    if (request_.on_current) request_.on_current(table, record);
    return true;
  }

  bool HasWork(const DynamicTable& table) const {
    const RefreshProgress& progress = table.progress;
    const bool is_target = table.record.id == request_.table;
    const bool is_its_turn = is_target || request_.is_asked_for || table.declared.schedule == Schedule::kDownstream;
    if ((is_target && request_.is_full) || (progress.is_unstable && is_its_turn) || !progress.error.empty() ||
        progress.is_erased)
      return true;
    const auto now = lake_.Catalog().Snapshot();
    return !NamesStillHold(*now, progress) || std::ranges::any_of(progress.sources, [&](const SourceMark& mark) {
      return ChangedSince(*now, *moment_.Of(mark.id), mark).has_value();
    });
  }

  // A lock only saves work, as one whose holder seems dead is passed. These two make sure that no other round came
  // between.

  static DynamicTable AsAtMoment(catalog::Reader& snapshot, const DynamicTable& table) {
    DynamicTable now = Reread(snapshot, table.record.id);
    if (now.record.version != table.record.version) {
      throw ConflictError("conflict: {} was altered during its refresh; try again", table.Name());
    }
    return now;
  }

  table::TablePtr RowsAfter(const DynamicTable& table, const RefreshRecord& record) const {
    const auto snapshot = lake_.Catalog().Snapshot();
    const RefreshProgress progress = Reread(*snapshot, table.record.id).progress;
    table::TablePtr rows = lake_.Load(*snapshot, progress.table);
    if (progress.data_time != moment_.Time() || rows->record.last_txn != record.txn) {
      throw ConflictError("conflict: {} was refreshed by another process meanwhile; try again", table.Name());
    }
    return rows;
  }

  const table::Lake& lake_;
  const OpenSession& open_session_;
  const RefreshRequest& request_;
  std::vector<DynamicTable> order_;
  std::map<ObjectId, std::unique_ptr<catalog::Lease>> locks_;
  LakeMoment moment_;
};

/// Runs `round` again after a conflict, and tells it whether it has had one.
void WithRetries(const std::function<void(bool again)>& round) {
  constexpr int kMostRounds = 50;
  for (int rounds = 1;; ++rounds) {
    try {
      return round(rounds > 1);
    } catch (const ConflictError&) {
      if (rounds == kMostRounds) throw;
    }
  }
}

}  // namespace

std::unique_ptr<catalog::Lease> TakeRefreshLock(const table::Lake& lake, ObjectId table) {
  return lake.Catalog().TakeLock(Formatted("{:016x}.refresh", table.value));
}

void Refresh(const table::Lake& lake, const OpenSession& open_session, const RefreshRequest& request) {
  WithRetries([&](bool again) {
    std::vector<DynamicTable> order;
    OnBehalfOf(lake, request.table, [&] {
      table::Transaction transaction(lake);
      const auto record = transaction.GetObjects().Find(request.table);
      Walk walk(transaction, open_session, again);
      if (record) walk.Add(DynamicTable::From(*record));
      order = walk.Order();
    });
    Round(lake, open_session, request, std::move(order)).Run();
  });
}

RefreshRecord Create(const table::Lake& lake, const OpenSession& open_session, const Creation& creation) {
  const auto open = [&](table::Transaction& transaction) {
    table::Objects& objects = transaction.GetObjects();
    const auto old = objects.Find(catalog::ObjectKind::kDynamicTable, creation.name);
    if (old && !creation.replaces) throw InputError("dynamic table {} already exists", old->name.ToString());
    if (old) Drop(transaction, DynamicTable::From(*old));
    DynamicTable table{objects.Create(catalog::ObjectKind::kDynamicTable, transaction.FreeName(creation.name), ""),
                       creation.declared};
    if (old && creation.inherits_grants) MoveGrants(objects, old->id, table.record.id);
    return table;
  };
  RefreshRecord record;
  WithRetries([&](bool again) {
    std::vector<DynamicTable> upstream;
    {
      table::Transaction transaction(lake);
      const RefreshPlan plan = PlanOf(transaction, open_session, creation.declared);
      CheckMode(plan, creation.declared.mode);
      DefinitionFor(plan, creation.layout);
      std::vector<table::TablePtr> sources;
      std::ranges::transform(plan.sources, std::back_inserter(sources), &Source::table);
      Walk walk(transaction, open_session, again);
      walk.AddUpstreamOf(creation.name.ToString(), sources);
      // Whatever refuses the name does so before anything is refreshed.
      open(transaction);
      upstream = walk.Order();
    }
    const RefreshRequest request{.is_asked_for = true};
    Round round(lake, open_session, request, std::move(upstream));
    round.Run();
    record = RunRefresh(lake, open_session, round.GetMoment(), {creation.declared, open, creation.layout});
  });
  return record;
}

void CheckNoCycleThrough(table::Transaction& transaction, const OpenSession& open_session, const catalog::Name& view) {
  const auto old = transaction.Snapshot().FindObject(catalog::ObjectKind::kView, view);
  if (!old) return;
  Walk walk(transaction, open_session, true);
  for (const DynamicTable& table : AllDynamicTables(transaction.Snapshot())) {
    if (std::ranges::count(table.progress.views, old->id, &ViewMark::id) > 0) walk.Add(table);
  }
}

}  // namespace moulin::dynamic
