#include "source/mirror/mirror_source.h"

#include <algorithm>

#include "catalog/sql_name.h"
#include "common/text/text.h"
#include "source/mirror/lake_tables.h"
#include "source/mirror/mirror_run.h"
#include "source/mirror/plan.h"
#include "source/mirror/status.h"
#include "volume/connection.h"

namespace moulin::mirror {
namespace {

using connector::Pipe;
using connector::PipeRun;
using std::chrono::steady_clock;

std::map<std::string, OpenUpstream>& Openers() {
  static std::map<std::string, OpenUpstream> openers;
  return openers;
}

/// Changes the stored state outside a run. The caller holds the pipe's lock.
void AmendState(const PipeRun& run, const std::function<void(Pipe&, MirrorState&)>& amend) {
  table::RunTransaction(run.lake, [&](table::Transaction& transaction) {
    std::optional<Pipe> pipe = connector::FindPipe(transaction, run.pipe);
    if (!pipe) throw InputError("the pipe has been dropped");
    const MirrorState before = MirrorState::Read(transaction.Snapshot(), run.pipe);
    MirrorState after = before;
    amend(*pipe, after);
    ++after.progress.version;
    ++pipe->state.checkpoints_moved;
    LakeTables(transaction, run.pipe, pipe->state.output.db).Reconcile(before.tables, after.tables);
    SavePipe(transaction, *pipe);
    MoveOnCommit(transaction, MovesOf(transaction.Snapshot(), run.pipe, after.progress, &after.tables));
  });
}

/// By its name in the lake or in the source.
MirroredTable& TableNamed(const Pipe& pipe, MirrorState& state, const std::string& name) {
  std::vector<std::string> names;
  for (MirroredTable& table : state.tables) {
    if (table.phase == TablePhase::kExcluded) continue;
    for (const std::string& own : {table.name, table.shape.FullName(), pipe.state.output.db + "." + table.name}) {
      if (EqualsIgnoreCase(own, name)) return table;
    }
    names.push_back(table.name);
  }
  throw InputError("pipe {} mirrors no table {}{}", pipe.Name(), name, DidYouMean(name, names));
}

class MirrorSource final : public connector::ChangeSource {
 public:
  std::unique_ptr<connector::BatchReader> Read(const PipeRun& run) override {
    started_at_ = steady_clock::now();
    const std::optional<Pipe> pipe = Resume(run);
    return pipe ? RunMirror(run, *pipe, session_) : nullptr;
  }

  Deadline NextRun(Deadline due, const std::function<void()>& /*wake*/) override {
    constexpr std::chrono::milliseconds kUsualInterval(200);
    const Deadline now = steady_clock::now();
    if (!session_.upstream) return due;
    const Deadline usual = std::max(std::exchange(started_at_, now) + kUsualInterval, now);
    if (!has_interval_) return std::max(std::min(due, usual), session_.rests_until);
    // A source waits with its shutdown until its log has been read.
    if (due > now + (kHeartbeat / 2)) session_.upstream->CloseLog();
    return due;
  }

  bool IsQuiet(const table::Lake& /*lake*/) override {
    started_at_ = steady_clock::now();
    return session_.upstream && session_.position == session_.state.progress.position &&
           started_at_ < session_.saved_at + kHeartbeat && session_.upstream->IsQuiet() &&
           std::ranges::none_of(session_.state.tables, &MirroredTable::IsCopied);
  }

  std::string Skip(const PipeRun& run, const std::optional<std::string>& place) override {
    std::string skipped;
    AmendState(run, [&](const Pipe& pipe, MirrorState& state) {
      if (!place) {
        throw InputError(
            "a mirror passes no change; to give up a table that is left out or dropped, run ALTER PIPE {} SKIP 'table'",
            AsSql(pipe.record.name));
      }
      MirroredTable& table = TableNamed(pipe, state, *place);
      if (table.phase < TablePhase::kLeftOut) {
        throw InputError("{} is being mirrored; to stop that, create the pipe again with it in EXCLUDE",
                         table.shape.FullName());
      }
      skipped = table.shape.FullName();
      const bool is_dropped = table.phase == TablePhase::kDropped;
      table = {.shape = table.shape, .surveyed_at = table.surveyed_at, .phase = TablePhase::kExcluded};
      if (is_dropped) state.tables.erase(state.tables.begin() + (&table - state.tables.data()));
    });
    return skipped;
  }

  void Resync(const PipeRun& run, const std::optional<std::string>& name) override {
    const bool starts_over = MustStartOver(run, !name);
    AmendState(run, [&](Pipe& pipe, MirrorState& state) {
      if (starts_over && name) {
        throw InputError("the source's log is lost for all tables, so run ALTER PIPE {} RESYNC",
                         AsSql(pipe.record.name));
      }
      const MirroredTable* only = name ? &TableNamed(pipe, state, *name) : nullptr;
      if (only != nullptr && only->phase == TablePhase::kDropped)
        throw InputError("the source has dropped {}", only->shape.FullName());
      for (MirroredTable& table : state.tables) {
        if (table.phase <= TablePhase::kLeftOut && (only == nullptr || only == &table)) {
          table.Enter(TablePhase::kWaiting, {"RESYNC asks for it"}, run.lake.Now());
          table.failed_copies = 0;
          if (only != nullptr) table.suspected_of.clear();
          for (ColumnShape& column : table.shape.columns) column.keeps_text = false;
        }
        // Another server has other ids.
        if (starts_over) table.shape.id = table.shown.id = table.surveyed_at = "";
      }
      if (starts_over) state.progress.position.clear();
      if (starts_over) pipe.state.blocks.clear();
    });
  }

 private:
  /// Readies the session, unless the pipe is gone.
  std::optional<Pipe> Resume(const PipeRun& run) {
    table::Transaction transaction(run.lake);
    std::optional<Pipe> pipe = connector::FindPipe(transaction, run.pipe);
    if (!pipe) return pipe;
    has_interval_ = pipe->Options().interval_given;
    const Properties settings = volume::GetConnection(transaction, ClauseOf(*pipe).connection).settings;
    if (session_.upstream && settings == settings_ &&
        MirrorProgress::Read(transaction.Snapshot(), run.pipe) == session_.state.progress) {
      return pipe;
    }
    session_ = {};
    settings_ = settings;
    session_.state = MirrorState::Read(transaction.Snapshot(), run.pipe);
    session_.position = session_.state.progress.position;
    session_.upstream = Open(*pipe, OptionsOf(transaction, *pipe));
    return pipe;
  }

  /// Whatever in the log has blocked the pipe, a copy of `all` tables gets past it.
  bool MustStartOver(const PipeRun& run, bool all) {
    const std::optional<Pipe> pipe = Resume(run);
    if (!pipe || session_.position.empty()) return false;
    if (session_.upstream->Inspect(session_.position).is_anothers) {
      throw InputError(
          "another lake reads the source under this pipe's name, as the original of a restored lake does; to mirror it "
          "here too, drop the pipe and create it again");
    }
    for (const connector::Block& block : pipe->state.blocks) {
      if (all || block.kind == connector::BlockKind::kLostLog) return true;
    }
    try {
      session_.upstream->Verify(session_.position);
    } catch (const connector::LostLogError&) {
      return true;
    }
    return false;
  }

  MirrorSession session_;
  Properties settings_;
  bool has_interval_ = false;
  Deadline started_at_;
};

/// A pipe keeps out what is renamed. One that replaces it must not let that in by an oversight.
void CheckKeepsOut(const MirrorState& state, const Selection& former, const Selection& chosen,
                   const std::vector<SurveyedTable>& tables, std::vector<Obstacle>& lacks) {
  const auto check = [&](const std::string& name, bool is_named) {
    if (is_named) return;
    lacks.push_back({Formatted("{} has been kept out, though EXCLUDE did not name it, and would now be copied", name),
                     Formatted("put {} in EXCLUDE; or to copy it, drop the pipe first", QuoteString(name))});
  };
  for (const MirroredTable& known : state.tables) {
    const TableShape& was = known.shape;
    const auto now = std::ranges::find_if(tables, [&](const SurveyedTable& table) {
      return table.shape.id == was.id || table.shape.FullName() == was.FullName();
    });
    if (now == tables.end() || chosen.Excludes(now->shape)) continue;
    const TableShape& shape = now->shape;
    // It is as its parent is.
    if (now->comes_with_kin ||
        std::ranges::any_of(now->kin, [&](const TableShape& kin) { return chosen.Excludes(kin); }))
      continue;
    if (known.phase == TablePhase::kExcluded) check(shape.FullName(), former.Excludes(shape) || was.Stored().empty());
    const auto is_newly_named = [&](const ColumnShape& column) {
      return chosen.Excludes(shape, column.name) && !former.Excludes(shape, column.name);
    };
    if (!known.suspected_of.empty()) check(shape.FullName(), std::ranges::any_of(shape.columns, is_newly_named));
    for (const ColumnShape& column : was.columns) {
      const ColumnShape* same = shape.id == was.id ? shape.Column(column.id) : shape.Column(column.name);
      if (!column.is_excluded || same == nullptr) continue;
      check(shape.FullName() + "." + same->name,
            former.Excludes(shape, same->name) || chosen.Excludes(shape, same->name));
    }
  }
}

void CheckSource(table::Transaction& transaction, const Pipe& pipe, const load::LoadHooks& /*hooks*/) {
  const UpstreamOptions options = OptionsOf(transaction, pipe);
  const std::unique_ptr<Upstream> upstream = Open(pipe, options);
  std::vector<Obstacle> lacks;
  const std::vector<SurveyedTable> tables = upstream->Check(lacks);
  const Selection& chosen = upstream->Chosen();
  // Without its rights, a user may not see the tables.
  std::vector<std::string> unmatched = lacks.empty() ? chosen.Unmatched(tables) : std::vector<std::string>();
  const auto replaced = transaction.Snapshot().FindObject(catalog::ObjectKind::kPipe, pipe.record.name);
  if (replaced && IsMirror(Pipe::From(*replaced))) {
    const Selection former(ClauseOf(Pipe::From(*replaced)), chosen.DefaultSchema(), false);
    CheckKeepsOut(MirrorState::Read(transaction.Snapshot(), replaced->id), former, chosen, tables, lacks);
    // These were spelled right, for something that has gone since.
    for (const std::string& entry : former.Unmatched(tables)) std::erase(unmatched, entry);
  }
  for (const std::string& entry : unmatched) {
    lacks.push_back(
        {entry + " names nothing that the pipe would take", "mend it, or end it with * if it is for what comes later"});
  }
  if (lacks.empty()) {
    PlanFor({transaction, pipe.record.id, pipe.record.name, pipe.state.output.db, chosen}, {}, {tables});
    return;
  }
  std::string message =
      Formatted("{} cannot be mirrored yet, and nothing has been changed in it:", ShownUrl(options.settings));
  for (const auto& [reason, remedy] : lacks) message += Formatted("\n- {}\n    {}", reason, remedy);
  throw InputError("{}", message);
}

void RemoveFromSource(table::Transaction& transaction, const Pipe& pipe) {
  LakeTables(transaction, pipe.record.id, pipe.state.output.db).Reconcile({}, {});
  transaction.AfterCommit([&lake = transaction.GetLake(), pipe, options = OptionsOf(transaction, pipe),
                           position = MirrorProgress::Read(transaction.Snapshot(), pipe.record.id).position] {
    // A run that is under way could make them again.
    const auto held = connector::TakePipeLock(lake, pipe.record.id, true);
    Open(pipe, options)->Remove(position);
  });
}

}  // namespace

bool RegisterMirror(const std::string& name, const std::string& product, OpenUpstream open,
                    std::vector<connector::SourceOption> options) {
  Openers()[name] = open;
  return connector::RegisterSource({
      .name = name,
      .noun = name,
      .purpose = Formatted("mirror a {} database", product),
      .options = std::move(options),
      .open = [](const Pipe& /*pipe*/) -> std::unique_ptr<connector::ChangeSource> {
        return std::make_unique<MirrorSource>();
      },
      .prepare = CheckSource,
      .finish = RemoveFromSource,
      .problems = ProblemsOf,
      .latency = LatencyOf,
      .name_of = [](const load::Origin& origin) { return MirrorClause::From(origin.address).connection; },
      .connection_of = [](const load::Origin& origin) { return MirrorClause::From(origin.address).connection; },
  });
}

bool IsMirror(const Pipe& pipe) { return Openers().contains(pipe.state.source_type); }

MirrorClause ClauseOf(const Pipe& pipe) { return MirrorClause::From(load::DecodeOrigin(pipe.state.origin).address); }

UpstreamOptions OptionsOf(table::Transaction& transaction, const Pipe& pipe) {
  const MirrorClause clause = ClauseOf(pipe);
  const volume::StorageConnection connection = volume::GetConnection(transaction, clause.connection);
  if (!EqualsIgnoreCase(connection.type, pipe.state.source_type)) {
    throw InputError("connection {} has TYPE {}, not {}", clause.connection, connection.type,
                     Upper(pipe.state.source_type));
  }
  return {connection.settings, clause, Formatted("moulin_{:016x}", pipe.record.id.value), pipe.state.options};
}

std::unique_ptr<Upstream> Open(const Pipe& pipe, const UpstreamOptions& options) {
  return Openers().at(pipe.state.source_type)(options);
}

}  // namespace moulin::mirror
