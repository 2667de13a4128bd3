#include "source/mirror/mirror_run.h"

#include <algorithm>

#include "common/threads/parallel.h"
#include "source/mirror/copying.h"
#include "source/mirror/lake_tables.h"
#include "source/mirror/plan.h"
#include "source/mirror/status.h"

namespace moulin::mirror {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using std::chrono::steady_clock;
using enum TablePhase;

/// A batch of a copy starts short, so that progress shows, and grows, so that files are large.
constexpr milliseconds kFirstCopyBatch{500};
constexpr seconds kLongestBatch{8};
constexpr Millis kLongestWait = 16 * kSecond;
/// Of times in a row that the source changes under a copy.
constexpr int kMostFalseStarts = 20;

/// What one commit does.
struct Step {
  MirrorProgress progress;
  /// Absent if they stay as they are.
  std::optional<std::vector<MirroredTable>> tables;
  std::map<size_t, CopiedRows> copied;
  std::map<size_t, TableChanges> changes;
  int64_t bytes = 0;
  /// Whether it reaches the survey's position, where tables are altered and copies shown.
  bool settles = false;
};

class MirrorRun final : public connector::BatchReader {
 public:
  MirrorRun(const connector::PipeRun& run, const connector::Pipe& pipe, MirrorSession& session)
      : run_(run),
        name_(pipe.record.name),
        database_(pipe.state.output.db),
        session_(session),
        upstream_(*session.upstream) {}

  ~MirrorRun() override {
    copier_.reset();
    if (!has_ended_well_) session_.upstream.reset();
  }

  bool Next() override {
    if (!std::exchange(session_.is_verified, true) && !session_.position.empty()) upstream_.Verify(session_.position);
    for (step_.reset(); !step_ && !is_done_;) {
      CheckCancelled();
      try {
        Advance();
      } catch (const SourceChangedError&) {
        if (++false_starts_ == kMostFalseStarts) throw;
        copier_.reset();
        Replan();
      }
    }
    has_ended_well_ = !step_;
    return step_.has_value();
  }

  connector::StagedChanges Stage(table::Transaction& transaction, connector::Pipe& /*pipe*/) override {
    if (MirrorProgress::Read(transaction.Snapshot(), run_.pipe) != session_.state.progress)
      throw ConflictError("conflict: another process has run the mirror meanwhile; try again");
    staged_ = step_->tables;
    if (!staged_ && (step_->settles || !step_->copied.empty())) staged_ = Tables();
    LakeTables lake(transaction, run_.pipe, database_);
    const int64_t rows = StageCopied(transaction, lake) + StageLog(transaction, lake);
    if (staged_) lake.Reconcile(Tables(), *staged_);
    step_->progress.version = session_.state.progress.version + (staged_ ? 1 : 0);
    connector::StagedChanges staged{
        MovesOf(transaction.Snapshot(), run_.pipe, step_->progress, staged_ ? &*staged_ : nullptr)};
    if (rows == 0) return staged;
    staged.job = {.input_bytes = step_->bytes, .rows = rows};
    staged.outcomes = {{.name = database_, .status = load::kLoaded, .rows_loaded = rows}};
    return staged;
  }

  void Committed() override {
    session_.state.progress = step_->progress;
    if (staged_ && run_.tell) TellChanges(Tables(), *staged_, run_);
    if (staged_) session_.state.tables = *std::exchange(staged_, std::nullopt);
    session_.saved_at = steady_clock::now();
    if (step_->settles) alterations_.clear();
    if (step_->settles) session_.is_settled = true;
    upstream_.Confirm(step_->progress.position);
    if (!step_->copied.empty()) ReportProgress();
  }

  void Refused(const std::string& reason) override {
    if (setbacks_.empty()) throw InputError("{}", reason);
    Rewind();
  }

 private:
  const std::vector<MirroredTable>& Tables() const { return session_.state.tables; }

  bool Any(const std::function<bool(const MirroredTable&)>& is) const { return std::ranges::any_of(Tables(), is); }

  /// Whether readers would see states that the source never had, were other tables to move on.
  bool AnyIsStale() const {
    return Any([](const MirroredTable& table) { return table.IsCopied() && table.table != ObjectId(); });
  }

  /// Whether all copies are of new tables and have not begun, so that the log can go on without them.
  bool CopiesCanWait() const {
    return !AnyIsStale() && !Any([](const MirroredTable& table) { return table.phase == kCopying; }) &&
           Any([](const MirroredTable& table) { return table.IsFollowed(); });
  }

  bool DefersCopies() const { return defers_ && CopiesCanWait(); }

  void Save(std::vector<MirroredTable> tables) { step_ = {session_.state.progress, std::move(tables)}; }

  void Replan() {
    target_.reset();
    session_.is_settled = false;
  }

  /// Gives up what has been read of the log since the last commit.
  void Rewind() {
    upstream_.CloseLog();
    session_.position = session_.state.progress.position;
    is_done_ = false;
    Replan();
  }

  void Advance() {
    if (!setbacks_.empty()) return SaveSetbacks();
    if (session_.position.empty()) return Establish();
    if (!target_) return Aim();
    const bool has_copies = Any([](const MirroredTable& table) { return table.phase <= kCopying; });
    if (copier_ && !has_copies) {
      copier_.reset();
      // Tables that come meanwhile wait for the next run, or a steady flow of them would hold back all.
      defers_ = !run_.asked_for || ++rounds_ >= kMostFalseStarts;
      return Replan();
    }
    if (has_copies && !DefersCopies()) return Copy();
    ReadLog();
  }

  void Establish() {
    session_.position = upstream_.Establish();
    step_ = Step{{session_.position, run_.lake.Now()}};
    Replan();
  }

  void SaveSetbacks() {
    std::vector<MirroredTable> tables = Tables();
    for (const auto& [place, setback] : std::exchange(setbacks_, {})) {
      MirroredTable& table = tables[place];
      if (const auto altered = alterations_.find(place); altered != alterations_.end() && altered->second.shape) {
        table.Enter(kWaiting, {}, run_.lake.Now());
        table.shape = *altered->second.shape;
        table.surveyed_at = surveyed_at_;
      }
      SetBack(table, setback, name_, run_.lake.Now());
    }
    Save(std::move(tables));
    defers_ = false;
    Replan();
  }

  bool NeedsSurvey() const {
    const bool may_retry = run_.asked_for || steady_clock::now() >= session_.next_look_at_left_outs;
    return !session_.is_settled || Any([&](const MirroredTable& table) {
      return table.IsCopied() || (table.phase == kLeftOut && may_retry) || (table.phase == kDropped && run_.asked_for);
    });
  }

  /// Decides how far the log is to be read, and what becomes of the tables on the way.
  void Aim() {
    aimed_at_ = run_.lake.Now();
    if (!NeedsSurvey()) {
      target_ = upstream_.Head(run_.asked_for);
      const Deadline start = steady_clock::now();
      const bool may_have_changed = upstream_.MayHaveChanged();
      session_.rests_until = start + std::min<Deadline::duration>(10 * (steady_clock::now() - start), seconds(10));
      if (!may_have_changed) return;
    }
    const Deadline start = steady_clock::now();
    session_.is_settled = false;
    std::vector<KnownTable> known;
    for (const MirroredTable& table : Tables()) {
      if (table.phase != kDropped && !table.shape.id.empty()) known.push_back({table.shape, table.surveyed_at});
    }
    Survey survey = upstream_.Look(known, session_.position);
    session_.next_look_at_left_outs =
        start + std::clamp<Deadline::duration>(100 * (steady_clock::now() - start), seconds(5), seconds(600));
    target_ = surveyed_at_ = survey.position;
    table::Transaction transaction(run_.lake);
    MirrorPlan plan =
        PlanFor({transaction, run_.pipe, name_, database_, upstream_.Chosen()}, Tables(), std::move(survey));
    alterations_ = std::move(plan.alterations);
    is_subscribed_ = false;
    if (plan.tables == Tables()) return;
    // A copy's snapshot has to be later than the survey that it goes by.
    copier_.reset();
    Save(std::move(plan.tables));
  }

  /// False if that changed the tables, which have to be looked at again.
  bool Subscribe(Millis wait) {
    if (std::exchange(is_subscribed_, true)) return true;
    const bool defers = DefersCopies();
    std::set<std::string> ids;
    for (const MirroredTable& table : Tables()) {
      if (table.phase <= kStreaming && !(table.phase == kWaiting && defers)) ids.insert(table.shape.id);
    }
    if (!upstream_.Subscribe(ids, wait)) return true;
    copier_.reset();
    Replan();
    return false;
  }

  void Copy() {
    const Millis wait = !run_.asked_for && CopiesCanWait() ? session_.wait : 0;
    // A reader that is silent for long would hold up the source's shutdown.
    upstream_.CloseLog();
    try {
      const ThreadBudget::Away waiting;
      if (!Subscribe(wait)) return;
      if (!copier_) copier_ = upstream_.Snapshot(CopyWorkers(run_.lake.Engine()), wait);
    } catch (const SourceBusyError&) {
      session_.copies_wait_until = steady_clock::now() + milliseconds(2 * wait * wait / kSecond);
      session_.wait = std::min(2 * wait, kLongestWait);
      defers_ = true;
      return Replan();
    }
    session_.wait = kFirstWait;
    upstream_.SpareWriters();
    CopiedBatch batch = CopySome(run_.lake.Engine(), *copier_, Tables(), steady_clock::now() + copy_batch_);
    copy_batch_ = std::min<milliseconds>(2 * copy_batch_, kLongestBatch);
    false_starts_ = 0;
    setbacks_ = std::move(batch.setbacks);
    std::erase_if(batch.tables, [&](const auto& entry) { return setbacks_.contains(entry.first); });
    if (!batch.tables.empty()) step_ = {.progress = session_.state.progress, .copied = std::move(batch.tables)};
  }

  void ReadLog() {
    try {
      if (!Subscribe(kFirstWait)) return;
    } catch (const SourceBusyError&) {
      // It only had tables to give up, which the next survey finds again.
    }
    const bool is_one_commit = !alterations_.empty() || AnyIsStale();
    const bool has_copies = Any([](const MirroredTable& table) { return table.phase == kCatchingUp; });
    const bool must_reach = is_one_commit || has_copies || run_.asked_for || !session_.is_settled;
    const auto definition_of = [&](size_t place) {
      table::Transaction transaction(run_.lake);
      const auto altered = alterations_.find(place);
      return LakeTables(transaction, run_.pipe, database_)
          .DefinitionFor(Tables()[place], altered == alterations_.end() ? nullptr : &altered->second);
    };
    Collector collector(run_.lake.Engine(), upstream_, Tables(), alterations_, definition_of,
                        is_one_commit ? Deadline::max() : steady_clock::now() + kLongestBatch);
    const LogReach reach = upstream_.ReadLog(session_.position, *target_, must_reach, collector);
    Collector::Result read = collector.Finish();
    setbacks_ = std::move(read.setbacks);
    if (!setbacks_.empty() || (is_one_commit && !reach.is_at_target)) return Rewind();

    session_.position = reach.position;
    is_done_ = reach.is_at_target || (!must_reach && read.last_commit == 0 && !reach.met_change);
    if (reach.met_change) Replan();
    const MirrorProgress& stored = session_.state.progress;
    const Millis as_of = reach.is_at_target ? aimed_at_ : std::max(stored.as_of, std::min(read.last_commit, aimed_at_));
    const bool settles = reach.is_at_target && (is_one_commit || has_copies);
    if (reach.is_at_target && !settles) session_.is_settled = true;
    // The source keeps its log from the stored position on, so that moves even if no table has changed.
    const auto pause = reach.position == stored.position ? kHeartbeat : seconds(1);
    if (read.changes.empty() && !settles && !run_.asked_for && steady_clock::now() < session_.saved_at + pause) return;
    step_ = {.progress = {reach.position, as_of},
             .changes = std::move(read.changes),
             .bytes = read.bytes,
             .settles = settles};
  }

  int64_t StageCopied(table::Transaction& transaction, LakeTables& lake) {
    int64_t rows = 0;
    for (const auto& [place, copied] : step_->copied) {
      MirroredTable& table = (*staged_)[place];
      table.copy = copied.copy;
      table.phase = copied.is_whole ? kCatchingUp : kCopying;
      transaction.Stage(lake.ShadowOf(table), copied.rows, kMirrorOperation);
      rows += copied.rows.Rows();
    }
    return rows;
  }

  int64_t StageLog(table::Transaction& transaction, LakeTables& lake) {
    const auto check = [&](size_t place, bool is_staged, const char* reason) {
      if (is_staged) return;
      setbacks_[place].reason = reason;
      throw load::BatchError("{}", reason);
    };
    for (const auto& [place, alteration] : alterations_) {
      if (!step_->settles || !alteration.shape) continue;
      (*staged_)[place].surveyed_at = surveyed_at_;
      check(place, lake.Alter((*staged_)[place], alteration, upstream_.Chosen()),
            "a new column's default does not fit its type");
      const auto own = step_->changes.find(place);
      for (const GoneRange& range : alteration.gone) {
        check(place, lake.Remove((*staged_)[place], range, own == step_->changes.end() ? TableChanges() : own->second),
              "a partition is gone that had just been written");
      }
    }
    int64_t rows = 0;
    for (const auto& [place, changes] : step_->changes) {
      const MirroredTable& table = Tables()[place];
      const bool is_gone = alterations_.contains(place) && !alterations_.at(place).shape;
      check(place,
            StageChanges(transaction, table.phase == kStreaming ? table.table : table.copy.shadow, changes) || is_gone,
            "the log changes a row that the copy lacks");
      rows += changes.rows.Rows();
    }
    if (step_->settles) Settle(lake);
    return rows;
  }

  void Settle(LakeTables& lake) {
    for (const auto& [place, alteration] : alterations_) {
      if (alteration.shape) continue;
      MirroredTable& table = (*staged_)[place];
      table.Enter(kDropped, {}, run_.lake.Now());
      if (alteration.is_absorbed) lake.Drop(table);
    }
    for (MirroredTable& table : *staged_) {
      if (table.phase == kCatchingUp) lake.Publish(table, upstream_.Chosen());
    }
    std::erase_if(*staged_,
                  [](const MirroredTable& table) { return table.phase == kDropped && table.table == ObjectId(); });
  }

  void ReportProgress() const {
    int64_t copied = 0;
    int64_t all = 0;
    for (const MirroredTable& table : Tables()) {
      copied += table.copy.rows;
      all += table.RowsToCopy();
    }
    if (run_.hooks.progress) run_.hooks.progress(copied, all);
  }

  const connector::PipeRun& run_;
  const catalog::Name name_;
  const std::string database_;
  MirrorSession& session_;
  Upstream& upstream_;

  /// Absent until the run has decided what to do.
  std::optional<std::string> target_;
  Millis aimed_at_ = 0;
  std::string surveyed_at_;
  Alterations alterations_;
  bool is_subscribed_ = true;
  bool is_done_ = false;
  bool has_ended_well_ = false;

  std::unique_ptr<Copier> copier_;
  milliseconds copy_batch_ = kFirstCopyBatch;
  /// Whether copies that can wait do.
  bool defers_ = !run_.asked_for && steady_clock::now() < session_.copies_wait_until;
  int rounds_ = 0;
  int false_starts_ = 0;
  Setbacks setbacks_;

  std::optional<Step> step_;
  /// The tables as the step leaves them, if it changes them.
  std::optional<std::vector<MirroredTable>> staged_;
};

}  // namespace

std::unique_ptr<connector::BatchReader> RunMirror(const connector::PipeRun& run, const connector::Pipe& pipe,
                                                  MirrorSession& session) {
  return std::make_unique<MirrorRun>(run, pipe, session);
}

}  // namespace moulin::mirror
